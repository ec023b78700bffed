"""The score at other layers, and whether the advice that comes with a saturated one works as it is written."""

import re

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from flatlib import SaturationWarning, compare_models, head_features, sample_bank, score_bank, score_model
from tests.measures.zoo import case, mlp

BANK = sample_bank(32, 3, n_paths=20, orders=(1, 2, 4))
pytestmark = pytest.mark.filterwarnings("error")


def problem(*hidden, mistakes=0, seed=0):
    """A model with 30 child inputs, of which it gets some wrong, 8 anchors and 32 probes."""
    model, inputs, _ = case(lambda: mlp(4, *hidden, 3, activation=nn.Tanh), rows=70, seed=seed)
    model[0].weight.data *= 4
    model[-1].bias.data -= model(inputs).mean(0).detach()
    labels = model(inputs[:30]).argmax(1)
    labels[:mistakes] = (labels[:mistakes] + 1) % 3
    return model, inputs[:30], labels, inputs[30:38], inputs[38:]


@pytest.mark.parametrize("layer", ["logits", "1"])
def test_a_layer_is_scored_as_its_features_are_by_highs(layer):
    model, child, labels, anchors, probes = problem(6, 5)
    rows = torch.cat([child, anchors, probes]).double()
    logits = model.double()(rows).detach()
    features = logits[:, 1:] - logits[:, :1] if layer == "logits" else model[:2](rows).detach()
    expected = score_bank(features[:38], logits[:38].argmax(1), features[38:], BANK, solver="highs")
    loaders = DataLoader(TensorDataset(child, labels), 7, shuffle=True), None, TensorDataset(anchors)
    found = score_model(model, *loaders, DataLoader(probes, 5), layer=layer, bank=BANK)
    assert 0 < found.score < 1 and np.array_equal(found.verdicts, expected.verdicts)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("width", "mistakes"), [(128, 0), (128, 8), (3, 8)])
def test_the_advice_works_at_the_first_try(width, mistakes, seed):
    given = problem(width, mistakes=mistakes, seed=seed)
    with pytest.warns(SaturationWarning) as caught:
        assert score_model(*given, bank=BANK).score in (0, 1)
    advice = re.search(r"Pass (.*), which scores about", str(caught[0].message))[1]
    assert ("drop_mistakes" in advice) == bool(mistakes) and ("logits" in advice) == (width > 3)
    arguments = eval(f"dict({advice.replace(' and ', ', ')})", {"sample_bank": sample_bank})
    assert 0 < score_model(*given, **{"bank": BANK} | arguments).score < 1


def test_other_orders_are_advised_when_the_bank_is_at_fault():
    given = problem(3)
    with pytest.warns(SaturationWarning) as caught:
        assert score_model(*given, bank=sample_bank(32, 3, n_paths=8, orders=[30])).score == 0
    bank = eval(re.search(r"bank=(.*), which", str(caught[0].message))[1], {"sample_bank": sample_bank})
    assert 0 < score_model(*given, bank=bank).score < 1


def test_compared_models_drop_the_same_mistakes():
    model, child, labels, *rest = problem(5, mistakes=3)
    other = problem(5)[0]
    other[-1].bias.data[0] += 0.5
    right = (model(child).argmax(1) == labels) & (other(child).argmax(1) == labels)
    assert 0 < right.sum() < 27
    table = compare_models([model, other], child, labels, *rest, measures="joint_bank", bank=BANK, drop_mistakes=True)
    assert list(table.joint_bank) == [
        score_model(each, child[right], labels[right], *rest, bank=BANK).score for each in (model, other)
    ]


def test_directions_that_are_only_float32_rounding_do_not_count():
    model, child, labels, anchors, probes = problem(3)
    wide = nn.Sequential(*model[:2], nn.Linear(3, 60), nn.Linear(60, 3))
    wide[2].bias.data += 3000
    wide[3].bias.data -= wide(child).mean(0).detach()
    labels = wide(child).argmax(1)
    true = score_bank(head_features(wide, child), labels, head_features(wide, probes), BANK)
    rounded = score_bank(wide[:3](child), labels, wide[:3](probes), BANK)
    assert true.feature_rank == rounded.feature_rank == 3 and rounded.score == pytest.approx(true.score, abs=0.02)


def test_a_mask_and_a_bank_follow_the_rows_of_a_shuffled_loader_or_refuse_it():
    model, child, labels, anchors, probes = problem(5, mistakes=3)
    options = {"bank": BANK, "drop_mistakes": torch.arange(30) < 3}
    expected = score_model(model, child[3:], labels[3:], anchors, probes, bank=BANK).verdicts
    loaders = [DataLoader(rows, 7, shuffle=True) for rows in (TensorDataset(child, labels), anchors, probes)]
    assert np.array_equal(score_model(model, loaders[0], None, *loaders[1:], **options).verdicts, expected)
    wrapped = [type("Own", (), {"__iter__": lambda _, each=each: iter(each)})() for each in loaders]
    with pytest.raises(ValueError, match="child_inputs must keep one order, to which drop_mistakes refers"):
        score_model(model, wrapped[0], None, anchors, probes, **options)
    with pytest.raises(ValueError, match="probe_inputs must keep one order"):
        score_model(model, child, labels, anchors, wrapped[2], **options)
    table = compare_models(
        [model], wrapped[0], None, wrapped[1], probes, bank=BANK, drop_mistakes=True, measures="joint_bank"
    )
    assert table.joint_bank[0] == expected.mean()


@pytest.mark.parametrize("width", [1, 40])
def test_float32_gives_the_score_of_float64_and_reads_again_only_for_rounding(width):
    """One feature leaves the two centred logits a direction of rounding."""
    given, types = problem(width), set()
    given[0].register_forward_pre_hook(lambda model, args: types.add(args[0].dtype))
    found = score_model(*given, layer="logits", bank=BANK, dtype=torch.float32)
    assert (torch.float64 in types) == (width == 1) and found.feature_rank == min(width, 2)
    assert np.array_equal(found.verdicts, score_model(*given, layer="logits", bank=BANK).verdicts)
