import threading
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils import prune

import flatlib
from flatlib.measures.running import running
from tests.measures.zoo import ALL, Custom, case, mlp, square, state

MEASURES = {
    "features": lambda model, inputs, labels, **options: flatlib.head_features(model, inputs, **options).sum(),
    "trace": partial(flatlib.hessian_trace, products=8),
    "flatness": flatlib.relative_flatness,
    "eigenvalue": flatlib.top_eigenvalue,
    "sam": partial(flatlib.sam_sharpness, steps=2),
    "adaptive": partial(flatlib.adaptive_sharpness, steps=2),
}
EVERY = pytest.mark.parametrize("measure", MEASURES.values(), ids=MEASURES)


@EVERY
@pytest.mark.parametrize("name", ["cnn", "nested", "relu first", "listed twice", "keeps features", "frozen", "lstm"])
def test_a_model_is_measured_in_evaluation_mode_and_left_as_it_was(measure, name):
    model, inputs, labels = case(name)
    expected = measure(model.eval(), inputs, labels)
    list(model.train().modules())[-1].eval()
    first = next(model.parameters())
    first.grad = torch.ones_like(first)
    before, rows, numpy_state = state(model), inputs.clone(), np.random.get_state()[1].copy()  # noqa: NPY002
    assert measure(model, inputs, labels) == expected
    assert state(model) == before and torch.equal(inputs, rows)
    assert (np.random.get_state()[1] == numpy_state).all()  # noqa: NPY002


@EVERY
@pytest.mark.parametrize("failure", [KeyboardInterrupt, ZeroDivisionError])
def test_a_model_is_left_as_it_was_after_a_failure_midway(measure, failure):
    def fail(layer, args):
        torch.rand(1)
        if len(args[0]) > 8:
            raise failure

    model, inputs, labels = case("cnn")
    model[-1].register_forward_pre_hook(fail)
    before = state(model)
    with pytest.raises(failure):
        measure(model, inputs, labels)
    assert state(model) == before


def test_a_graph_built_before_measuring_can_still_be_used():
    model, inputs, labels = case("cnn")
    loss = F.cross_entropy(model(inputs), labels)
    expected = torch.autograd.grad(loss, model[1].weight, retain_graph=True)[0]
    flatlib.sam_sharpness(model, inputs, labels)
    loss.backward()
    assert torch.equal(model[1].weight.grad, expected)


@EVERY
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("name", ["deep", "cnn"])
def test_the_callers_gradient_mode_does_not_matter(measure, mode, name):
    expected = measure(*case(name))
    with mode():
        assert measure(*case(name)) == expected


@EVERY
def test_no_batch_is_larger_than_asked(measure):
    model, inputs, labels = case("cnn")
    expected, sizes = measure(model, inputs, labels), []
    model.register_forward_pre_hook(lambda model, args: sizes.append(len(args[0])))
    assert measure(model, inputs, labels, batch_size=5) == pytest.approx(expected, rel=1e-9)
    assert max(sizes) == 5


@EVERY
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_is_measured_in_float64(measure, dtype):
    model, inputs, labels = case("cnn")
    found = measure(model.to(dtype), inputs.to(dtype), labels)
    assert found == measure(model.double(), inputs.to(dtype).double(), labels)


@EVERY
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.float16, 0.05), (torch.bfloat16, 0.2)])
def test_a_forward_pass_that_fixes_its_type_runs_in_that_type(measure, dtype, tolerance):
    inner, inputs, labels = case("tanh")
    model = Custom(lambda m, x: m.inner(x.to(dtype)), inner=inner.to(dtype))
    assert measure(model, inputs, labels) == pytest.approx(measure(inner, inputs, labels), rel=tolerance)


@pytest.mark.parametrize("name", ["deep", "lstm"])
def test_inputs_and_labels_come_in_any_usual_form(name):
    model, _, labels = case(name)
    inputs = case("lstm")[1]
    expected = flatlib.relative_flatness(model, inputs, labels)
    frozen = inputs.numpy().copy()
    frozen.flags.writeable = False
    forms = [inputs.tolist(), list(inputs), inputs.to(torch.uint8), frozen, np.asfortranarray(frozen)]
    forms += [frozen[::-1].copy()[::-1]] + ([inputs.float().requires_grad_()] if name == "deep" else [])
    for form in forms:
        assert flatlib.relative_flatness(model, form, labels.numpy()[:, None].astype(float)) == expected


@EVERY
def test_wrapped_and_unusual_models(measure):
    model, inputs, labels = case("tanh")
    prune.l1_unstructured(model[0], "weight", 0.3)  # leaves a computed tensor on the layer
    model.lock, weight = threading.Lock(), model[0].weight  # neither can be deep-copied
    expected = measure(model, inputs, labels)
    boxed = Custom(lambda m, x: SimpleNamespace(logits=m.inner(x)), inner=model)
    for wrapped in (boxed, nn.DataParallel(model), torch.compile(model, backend="eager")):
        assert measure(wrapped, inputs, labels) == pytest.approx(expected, rel=1e-12)
    assert model[0].weight is weight


@pytest.mark.parametrize("measure", [flatlib.hessian_trace, flatlib.relative_flatness, flatlib.spectral_margin])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"inputs": torch.full((24, 4), torch.nan)}, "inputs holds NaN"),
        ({"inputs": [[float("inf")] * 4] * 24}, "inputs holds NaN or infinite"),
        ({"inputs": torch.zeros(0, 4), "labels": []}, "inputs must have a row"),
        ({"inputs": torch.zeros(24, 5)}, r"cannot run on inputs of shape \(24, 5\)"),
        ({"inputs": [["a"]]}, "inputs must hold real numbers"),
        ({"labels": [0] * 23}, "inputs has 24 rows, labels has 23"),
        ({"labels": [3] * 24}, "labels must be below 3"),
        ({"labels": [-100] * 24}, "labels must not be negative"),
        ({"labels": [0.5] * 24}, "labels must be whole"),
        ({"model": {"weight": torch.eye(4)}}, "model must be a torch.nn.Module"),
        ({"model": nn.ReLU()}, "model must have parameters"),
        ({"model": nn.LazyLinear(3)}, "initialised"),
        ({"model": nn.Linear(4, 1)}, "labels must be below 2"),
        ({"model": square(lambda m, x: (m.c(x), m.a(x)))}, 'under the key "logits", not this tuple'),
        ({"model": square(lambda m, x: m.a(x).view(-1, 2, 2))}, "Other outputs need loss="),
        ({"labels": None}, "labels are missing"),
        ({"labels": torch.ones(24, 3)}, "rows of probabilities that sum to 1"),
        ({"inputs": iter([])}, "can be read only once"),
        ({"dtype": torch.float16}, "dtype must be"),
        ({"parameters": ["head"]}, "such as 0, 2, 4, .*'head' selects none"),
        ({"parameters": []}, "at least one"),
        ({"loss": "mse"}, "loss must be a function"),
        ({"model": nn.Sequential(mlp(4, 3), nn.Softmax(1))}, "remove the softmax"),
        ({"model": square(lambda m, x: m.c(F.dropout(x)))}, "output is random"),
        ({"model": nn.Sequential(nn.BatchNorm1d(4, track_running_stats=False), mlp(4, 3))}, "rest of the batch"),
    ],
)
def test_bad_input_is_named(measure, change, message):
    with pytest.raises(ValueError, match=message):
        measure(**dict(zip(("model", "inputs", "labels"), case("deep"), strict=True)) | change)


def test_a_diverged_model_is_named():
    model, inputs, labels = case("deep")
    model[2].bias.data[0] = torch.nan
    with pytest.raises(ValueError, match="parameter 2.bias holds NaN"):
        flatlib.hessian_trace(model, inputs, labels)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_torchscript_is_refused():
    with pytest.raises(ValueError, match="TorchScript"):
        flatlib.head_features(torch.jit.script(ALL["deep"]()), torch.eye(4))


def test_probabilities_are_never_handed_to_a_measure_as_logits():
    model, inputs, labels = case(lambda: nn.Sequential(mlp(4, 3), nn.Softmax(1)))
    said = model(inputs[:9]).argmax(1)
    with running(model, inputs, labels, loss=lambda p, y: nn.functional.nll_loss(p.log(), y)) as run:
        assert torch.equal(run.ranking(run.rows.sample(9)).argmax(1), said)
        with pytest.raises(flatlib.UnsupportedModel, match="returns probabilities"):
            run.logits(run.rows.sample(9))
