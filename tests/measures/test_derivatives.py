"""A model gets its true curvature, found here by differences of its loss, or a refusal with the cause and the cure."""

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn.utils.parametrizations import spectral_norm, weight_norm
from torch.utils.checkpoint import checkpoint

import flatlib
from flatlib import hessian_trace
from flatlib.measures.comparators import train_loss
from tests.measures.zoo import Custom, case, differenced_trace, mlp

X, Y = case("one layer", rows=12)[1:]
TOKENS = torch.randint(1, 7, (12, 5), generator=torch.Generator().manual_seed(0))
TOKENS[1::2, 2:] = 0
CURVATURES = [hessian_trace, flatlib.top_eigenvalue, flatlib.hessian_spectrum]


def net(rule, body=lambda: nn.Linear(4, 4), outputs=3):
    return case(lambda: Custom(rule, body=body(), head=nn.Linear(4, outputs)))[0]


def plain(m, x):
    return m.head(m.body(x).tanh())


def swish(once):
    class Swish(torch.autograd.Function):
        @staticmethod
        def forward(ctx, z):
            ctx.save_for_backward(z)
            return z * z.sigmoid()

        def backward(ctx, grad):
            (z,) = ctx.saved_tensors
            return grad * z.sigmoid() * (1 + z * (1 - z.sigmoid()))

        backward = staticmethod(torch.autograd.function.once_differentiable(backward) if once else backward)

    return lambda m, x: m.head(Swish.apply(m.body(x)))


def straight_through(m, x):
    h = m.body(x)
    return m.head(h + (h.sign() - h).detach())


UNSOUND = {
    "no_grad": (lambda m, x: m.head(torch.no_grad()(m.body)(x).tanh()), "No gradient reaches body.weight"),
    "reentrant": (lambda m, x: m.head(checkpoint(m.body, x, use_reentrant=True).tanh()), "No gradient reaches body"),
    "half detached": (lambda m, x: m.head((h := m.body(x)) * h.detach()), "true gradient"),
    "straight through": (straight_through, "true gradient"),
    "once differentiable": (swish(once=True), "true second derivative.*SwishBackward"),
}


@pytest.mark.filterwarnings("ignore:None of the inputs")
@pytest.mark.parametrize("name", UNSOUND)
def test_a_false_derivative_is_refused_and_the_cure_works(name):
    rule, cause = UNSOUND[name]
    for measure in CURVATURES + [flatlib.sam_sharpness, flatlib.adaptive_sharpness] * (name != "once differentiable"):
        with pytest.raises(flatlib.UnsupportedModel, match=f"{cause}.*pass parameters="):
            measure(net(rule), X, Y, dtype=torch.float32)
    truth = differenced_trace(net(rule), lambda m: F.cross_entropy(m(X.double()), Y), "head")
    assert hessian_trace(net(rule), X, Y, parameters=["head"]) == pytest.approx(truth, rel=1e-5)


def test_a_false_derivative_in_the_loss_is_refused():
    def focal(logits, labels):
        losses = F.cross_entropy(logits, labels, reduction="none")
        return (losses * (1 - (-losses).exp()).detach()).mean()

    for batch_size in (None, 5):
        with pytest.raises(ValueError, match="model or the loss"):
            hessian_trace(net(plain), X, Y, loss=focal, batch_size=batch_size)


def checkpointed(m, x):
    return m.head(checkpoint(m.body, x, use_reentrant=False).tanh())


def pooled(m, x):
    return m.head(m.body(x).mean(1).tanh())


SOUND = {
    "hardsigmoid": (lambda: net(lambda m, x: m.head(F.hardsigmoid(m.body(x), inplace=True))), X),
    "hardswish": (lambda: net(lambda m, x: m.head(F.hardswish(m.body(x)))), X),
    "weight norm under a checkpoint": (lambda: net(checkpointed, lambda: weight_norm(nn.Linear(4, 4))), X),
    "spectral norm": (lambda: net(plain, lambda: spectral_norm(nn.Linear(4, 4))), X),
    "a true hand-written backward": (lambda: net(swish(once=False)), X),
    "an unused parameter": (lambda: net(lambda m, x: m.head(x)), X),
    "sparse embedding": (lambda: net(pooled, lambda: nn.Embedding(7, 4, sparse=True)), TOKENS),
    "padding row": (lambda: net(pooled, lambda: nn.Embedding(7, 4, 0, scale_grad_by_freq=True)), TOKENS),
    "bag of means": (lambda: net(plain, lambda: nn.EmbeddingBag(7, 4, padding_idx=0)), TOKENS),
    "bag of maxima": (lambda: net(plain, lambda: nn.EmbeddingBag(7, 4, mode="max")), TOKENS),
}


@pytest.mark.parametrize("name", SOUND)
def test_awkward_layers_get_their_true_trace(name):
    build, inputs = SOUND[name]
    truth = differenced_trace(build(), lambda m: F.cross_entropy(m(inputs.double() if inputs is X else inputs), Y))
    assert hessian_trace(build(), inputs, Y) == pytest.approx(truth, rel=1e-4)


@pytest.mark.parametrize(
    "box",
    [lambda z, h: {"logits": z, "h": h}, lambda z, h: (z, h), lambda z, h: [h, z], lambda z, h: (z.softmax(1), z)],
)
def test_logits_are_found_among_other_outputs(box):
    boxed = net(lambda m, x: box(m.head(h := m.body(x).tanh()), h))
    for measure in (hessian_trace, flatlib.relative_flatness):
        assert measure(boxed, X, Y) == measure(net(plain), X, Y)
        assert measure(boxed, X, Y, loss=F.cross_entropy) == pytest.approx(measure(net(plain), X, Y), rel=1e-10)


BINARY, SOFT = (Y[:, None] > 0).double(), X[:, :3].double().softmax(1)


@pytest.mark.parametrize("activation", [nn.ReLU, nn.Tanh])
@pytest.mark.parametrize(
    ("outputs", "targets", "loss", "needed"),
    [
        (1, BINARY, F.binary_cross_entropy_with_logits, False),
        (3, SOFT, F.cross_entropy, False),
        (3, Y, nn.CrossEntropyLoss(label_smoothing=0.2), True),
        (4, X.double().view(12, 2, 2), lambda z, t: F.mse_loss(z.view(-1, 2, 2), t), True),
    ],
    ids=["one logit", "soft labels", "smoothing", "regression"],
)
def test_other_targets_and_losses(activation, outputs, targets, loss, needed):
    model = case(lambda: mlp(4, 5, outputs, activation=activation))[0]
    truth = differenced_trace(model, lambda m: loss(m(X.double()), targets))
    for options in [{"loss": loss}] + [{}] * (not needed):
        assert hessian_trace(model, X, targets, batch_size=5, **options) == pytest.approx(truth, rel=1e-4)


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (lambda z, y: F.cross_entropy(F.dropout(z), y), "another value each time"),
        (nn.CrossEntropyLoss(reduction="none"), "a tensor of one number"),
        (F.binary_cross_entropy_with_logits, "loss cannot be computed"),
    ],
)
@pytest.mark.parametrize("batch_size", [None, 5])
def test_a_loss_that_is_no_fixed_number_is_refused(loss, message, batch_size):
    with pytest.raises(ValueError, match=message):
        hessian_trace(net(plain), X, Y, loss=loss, batch_size=batch_size)


def hidden_from_one_row(order):
    """The last row alone gets no gradient through the body, or a true gradient and no curvature."""

    def rule(m, x):
        h = m.body(x)
        at = h.detach()
        false = at.tanh() + (order == 2) * (1 - at.tanh() ** 2) * (h - at)
        return m.head(torch.where(x[:, :1] == 0.125, false, h.tanh()))

    return rule


@pytest.mark.parametrize("dtype", [None, torch.float32])
@pytest.mark.parametrize("options", [{}, {"loss": F.cross_entropy}])
@pytest.mark.parametrize(("order", "fault"), [(1, "true gradient"), (2, "true second derivative")])
def test_a_false_derivative_in_the_last_of_many_rows_is_refused(order, fault, options, dtype):
    _, inputs, labels = case("one layer", rows=400)
    model = net(hidden_from_one_row(order))
    assert hessian_trace(model, inputs, labels, dtype=dtype, **options) > 0
    inputs[-1, 0] = 0.125
    with pytest.raises(ValueError, match=fault):
        hessian_trace(model, inputs, labels, dtype=dtype, **options)


def test_an_operation_that_only_the_last_row_brings_is_checked_twice_in_float32():
    def rule(m, x):
        weight = m.body.weight
        if (x == 0.125).any():  # the same weights, through an operation whose second derivative PyTorch gets wrong
            weight = torch.ops.aten._weight_norm_interface(weight, weight.norm(dim=1, keepdim=True))[0]
        return m.head(F.linear(x, weight).tanh())

    _, inputs, labels = case("one layer", rows=400)
    assert hessian_trace(net(rule), inputs, labels, dtype=torch.float32) > 0
    inputs[-1, 0] = 0.125
    with pytest.raises(ValueError, match="true second derivative"):
        hessian_trace(net(rule), inputs, labels, dtype=torch.float32)


@pytest.mark.parametrize("dtype", [None, torch.float32])
@pytest.mark.parametrize("rows", [4, 5, 7])
def test_a_fault_on_a_lone_row_has_a_cure_that_leaves_no_row_alone(rows, dtype):
    model = net(lambda m, x: m.head((m.body(x).detach() if len(x) == 1 else m.body(x)).tanh()))
    with pytest.raises(flatlib.UnsupportedModel, match="lone row.*batch_size=3"):
        hessian_trace(model, X[:rows], Y[:rows], batch_size=1, dtype=dtype)
    found = hessian_trace(model, X[:rows], Y[:rows], batch_size=3, dtype=dtype)
    assert found == pytest.approx(hessian_trace(net(plain), X[:rows], Y[:rows]), rel=1e-5)


def test_derivatives_that_cannot_be_checked_are_not_used():
    def only_float32(m, x):
        assert str(x.dtype) == "torch.float32", "float32 only"
        return plain(m, x)

    assert train_loss(net(only_float32), X, Y) == pytest.approx(train_loss(net(plain), X, Y))
    with pytest.raises(flatlib.UnsupportedModel, match="cannot be checked.*float32 only"):
        hessian_trace(net(only_float32), X, Y)


@pytest.mark.parametrize("name", ["deep", "tanh"])
def test_parameters_are_chosen_by_module_by_name_or_by_being_trainable(name):
    model = case(name)[0]
    model[0].requires_grad_(False)
    for chosen, names in [("2", "2"), (["4.bias", "0"], ("4.bias", "0")), ("trainable", ("2", "4", "6", "8"))]:
        truth = differenced_trace(model, lambda m: F.cross_entropy(m(X.double()), Y), names)
        assert hessian_trace(model, X, Y, parameters=chosen) == pytest.approx(truth, rel=1e-4, abs=5e-6)


def test_float32_is_used_when_asked_for_and_changes_little():
    model, inputs, labels = case("cnn")
    types = []
    model[1].register_forward_pre_hook(lambda layer, args: types.append((len(args[0]), args[0].dtype)))
    found = flatlib.measure_model(model, inputs, labels, dtype=torch.float32)
    assert {dtype for rows, dtype in types if rows == len(inputs)} == {torch.float32}
    assert found == pytest.approx(flatlib.measure_model(model, inputs, labels), rel=5e-3, abs=1e-4)


def test_the_function_measured_is_the_one_trained_and_not_a_fast_path():
    def body():
        layer = nn.TransformerEncoderLayer(4, 2, 4, 0.0, batch_first=True)
        return nn.ModuleList([nn.Embedding(7, 4), nn.TransformerEncoder(layer, 1)])

    model = net(lambda m, x: m.head(m.body[1](m.body[0](x), src_key_padding_mask=x == 0).mean(1)), body)
    logits = model(TOKENS)
    assert train_loss(model, TOKENS, Y) == pytest.approx(F.cross_entropy(logits, Y).item(), rel=1e-5)
    torch.testing.assert_close(model.head(torch.tensor(flatlib.head_features(model, TOKENS)).float()), logits)


@pytest.mark.parametrize("dtype", [None, torch.float32])
def test_the_callers_autocast_and_a_cast_inside_the_model_change_nothing(dtype):
    expected = flatlib.measure_model(net(plain), X, Y, dtype=dtype)
    with torch.autocast("cpu", torch.bfloat16):
        assert flatlib.measure_model(net(plain), X, Y, dtype=dtype) == expected
    casting = net(lambda m, x: m.head(m.body(x.float()).tanh().half().float()))
    assert hessian_trace(casting, X, Y, dtype=dtype) == expected["hessian_trace"]


@pytest.mark.slow
def test_a_compiled_part_is_run_as_written():
    def refuse(*args):
        raise AssertionError("compiled")

    model = net(plain)
    model.body = torch.compile(model.body, backend=refuse)
    assert hessian_trace(model, X, Y) == hessian_trace(net(plain), X, Y)


def test_cudnn_is_off_while_a_recurrent_model_is_measured():
    model, inputs, labels = case("lstm")
    seen = set()
    model.register_forward_pre_hook(lambda *_: seen.add(torch.backends.cudnn.enabled))
    flatlib.top_eigenvalue(model, inputs, labels)
    assert seen == {False} and torch.backends.cudnn.enabled


@settings(max_examples=30, derandomize=True, deadline=None)
@given(
    st.sampled_from([nn.ReLU, nn.GELU, nn.Tanh, nn.Hardswish, nn.ELU, nn.PReLU]),
    st.sampled_from([nn.Identity, nn.BatchNorm2d, lambda width: nn.GroupNorm(2, width)]),
    st.sampled_from([1e-3, 1, 30]),
    st.sampled_from([0, 1e-3, 1, 255]),
    st.integers(0, 99),
)
@pytest.mark.filterwarnings("error")
def test_ordinary_networks_are_never_refused_even_on_their_kinks(activation, norm, gain, scale, seed):
    torch.manual_seed(seed)
    layers = [nn.Conv2d(1, 4, 3), norm(4), activation(), nn.MaxPool2d(2), nn.Conv2d(4, 4, 2), activation()]
    model = nn.Sequential(*layers, nn.Flatten(), nn.Linear(16, 3))
    for layer in (model[0], model[4], model[-1]):
        layer.weight.data *= gain
        nn.init.zeros_(layer.bias)
    images = scale * (torch.rand(6, 1, 8, 8) > 0.8).float()  # mostly blank, as digits are
    assert torch.tensor(hessian_trace(model, images, Y[:6], products=4)).isfinite()


@pytest.mark.slow
def test_mobilenet_is_measured():
    from torchvision.models import mobilenet_v3_small

    model, images = case(lambda: mobilenet_v3_small(num_classes=3))[0], X.repeat(1, 192).view(12, 3, 16, 16)
    name = "features.1.block.1.fc2.bias"  # just before a Hardsigmoid
    for norm in (module for module in model.modules() if isinstance(module, nn.BatchNorm2d)):
        norm.momentum = 1
    model(images)
    truth = differenced_trace(model, lambda m: F.cross_entropy(m(images.double()), Y), name, step=1e-5)
    assert hessian_trace(model, images, Y, parameters=name) == pytest.approx(truth, rel=0.01)
