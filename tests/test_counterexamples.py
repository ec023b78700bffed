"""The recipes and the twins, against autograd and the study's own trainer."""

import copy

import numpy as np
import pandas as pd
import pytest
import torch
from torch.nn.functional import cross_entropy
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from flatlib import counterexamples, data, networks
from flatlib.counterexamples import Recipe
from tools import counterexamples as runner


@pytest.fixture(scope="module")
def child():
    return tuple(map(torch.tensor, data.training_rows("mnist", 0, 40)))


@pytest.mark.parametrize("radius", [0.0, 0.2, -0.05])
def test_a_step_uses_the_gradient_at_the_probe(child, radius):
    model = networks.initial_network(0).double()
    x, y = child[0].double(), child[1]

    def gradient(at):
        moved = copy.deepcopy(model)
        vector_to_parameters(at, moved.parameters())
        return parameters_to_vector(torch.autograd.grad(cross_entropy(moved(x), y), list(moved.parameters())))

    start = parameters_to_vector(model.parameters()).detach()
    wanted = start - 0.1 * gradient(start + radius * gradient(start) / gradient(start).norm())
    counterexamples.sam_step(model, x, y, 0.1, radius)
    assert torch.allclose(parameters_to_vector(model.parameters()), wanted, atol=1e-12)


def test_the_seed_draws_the_batches_as_well_as_the_start(child, monkeypatch):
    monkeypatch.setattr(counterexamples, "initial_network", lambda seed: networks.initial_network(0))
    one, again, other = (counterexamples.train(child, Recipe(batch_size=8), seed=k)[0].weight for k in (1, 1, 2))
    assert torch.equal(one, again) and not torch.allclose(one, other, atol=1e-4)


def test_the_first_stage_is_the_studys_trainer(child):
    training = networks.Training(sam_radius=0.1, stop=0.05, check_every=1, max_epochs=1500)
    (theirs,) = networks.train_cohort(*child, [3], training)
    ours = counterexamples.train(child, Recipe(radius=0.1, loss=0.05), seed=3)
    assert (ours[0].weight - theirs.model[0].weight).norm() < 0.02 * ours[0].weight.norm()


@pytest.mark.parametrize("settings", [{}, {"n_extra": 10, "extra_labels": "wrong"}, {"norm": 9}, {"cap": 1.6}])
def test_training_ends_at_the_loss_and_keeps_its_constraint(child, settings):
    recipe = Recipe(loss=0.03, **settings)
    model = counterexamples.train(child, recipe, extra=counterexamples.extra_images("mnist", 0, recipe))
    assert cross_entropy(model(child[0]), child[1]).item() == pytest.approx(0.03, rel=1e-4)
    if recipe.norm:
        assert parameters_to_vector(model.parameters()).norm().item() == pytest.approx(9, rel=0.01)
    if recipe.cap:
        assert torch.linalg.matrix_norm(model[0].weight, 2).item() == pytest.approx(1.6, rel=1e-3)


@pytest.mark.parametrize("settings", [{"first_epochs": 1, "last_epochs": 0}, {"learning_rate": 1e30, "cap": 2}])
def test_a_network_that_misses_the_loss_is_refused(child, settings):
    with pytest.raises(ValueError, match=r"too far from 0\.01"):
        counterexamples.train(child, Recipe(**{"first_epochs": 5, "last_epochs": 5} | settings))


@pytest.mark.parametrize("resample", range(4))
def test_extra_images_are_new_and_wrong_labels_are_all_wrong(resample):
    images, true = counterexamples.extra_images("mnist", resample, Recipe(n_extra=2000))
    same, wrong = counterexamples.extra_images("mnist", resample, Recipe(n_extra=2000, extra_labels="wrong"))
    assert torch.equal(images, same)
    assert (true != wrong).all()
    used = {row.tobytes() for row in data.training_rows("mnist", 0, data.resample_rows(3, 250)[1])[0]}
    assert not used & {row.tobytes() for row in images.numpy()}


@pytest.mark.parametrize("seed", range(3))
def test_a_blind_twin_has_the_same_landscape_and_another_function(child, seed):
    model, x = networks.initial_network(seed).double(), child[0].double()
    twin = counterexamples.blind_twin(model, x, seed=seed)
    step = torch.randn(50_850, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)
    for each in (model, twin):
        vector_to_parameters(parameters_to_vector(each.parameters()) + step, each.parameters())
    assert torch.allclose(model(x), twin(x), atol=1e-8)
    new = torch.tensor(data.training_rows("mnist", 40, 50)[0]).double()
    assert (model(new) - twin(new)).abs().max() > 1


def test_a_lopsided_twin_has_the_same_function_and_other_weights(child):
    model = networks.initial_network(0)
    twin = counterexamples.lopsided_twin(model, factor=3)
    assert torch.allclose(model(child[0]), twin(child[0]), atol=1e-6)
    ratios = twin[0].weight.norm(dim=1) / model[0].weight.norm(dim=1)
    assert ratios.tolist() == pytest.approx([3, 1] * 32)


@pytest.mark.parametrize(
    "settings", [{"extra_labels": "odd"}, {"n_extra": 2001}, {"loss": 0}, {"radius": np.nan}, {"last_epochs": -1}]
)
def test_a_bad_recipe_is_refused_by_name(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        Recipe(**settings)


def test_a_recipe_acts_on_every_spelling_that_it_accepts(child):
    loose = Recipe(extra_labels="Wrong", n_extra=2e1, first_epochs=1e3, last_epochs=1e3, batch_size=64.0, loss=0.05)
    _, labels = counterexamples.extra_images("mnist", 0, loose)
    _, true = counterexamples.extra_images("mnist", 0, Recipe(n_extra=20))
    assert (labels != true).all()
    model = counterexamples.train(child, loose)
    assert cross_entropy(model(child[0]), child[1]).item() == pytest.approx(0.05, rel=1e-4)


def test_the_stored_table_has_every_cohort_of_its_design_and_its_first_rows_come_again():
    stored = data.results("counterexamples")
    sizes = stored.groupby(["kind", "dataset", "resample"]).size()
    assert set(stored.kind) == {*counterexamples.recipes("mnist"), "blind", "lopsided"}
    assert sizes.tolist() == [10] * 6 * stored.kind.nunique()
    again = runner.cohort("mnist", 1, "ordinary", 2).reset_index(drop=True)
    then = again[["dataset", "resample", "kind", "seed"]].merge(stored)
    columns = ["hessian_trace", "parameter_norm", "test_accuracy"]
    pd.testing.assert_frame_equal(again[columns], then[columns], rtol=0.05)
