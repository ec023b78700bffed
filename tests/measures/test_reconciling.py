"""What is measured is the model as the caller runs and trains it, and the caller's own is never touched."""

import copy
import functools
import pickle
from collections import namedtuple
from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import flatlib
from flatlib.measures.comparators import train_loss
from tests.measures.test_batches import MEASURES
from tests.measures.zoo import Custom, case, differenced_trace, square

X, Y = case("one layer")[1:]


class Update(nn.Linear):
    """A low-rank update, which its subclasses hide in evaluation mode."""

    def __init__(self):
        super().__init__(4, 4)
        self.down, self.up = nn.Parameter(torch.randn(1, 4)), nn.Parameter(torch.randn(4, 1))
        self.drop, self.folded, self.state = nn.Dropout(), False, SimpleNamespace(cache={}, calls=[])

    def forward(self, x):
        return super().forward(x) + (0 if self.folded else self.drop(x) @ self.down.T @ self.up.T)


class Folding(Update):
    def train(self, mode=True):
        if self.folded == mode:
            self.weight.data += (-1 if mode else 1) * self.up.data @ self.down.data
            self.folded = not mode
        return super().train(mode)


class Caching(Update):
    kept = staticmethod(torch.detach)

    def forward(self, x):
        self.state.calls.append(len(x))
        if self.training:
            return super().forward(x)
        return F.linear(x, self.state.cache.setdefault(0, self.kept(self.weight + self.up @ self.down)), self.bias)


class CachingItsGraph(Caching):
    kept = staticmethod(torch.clone)


def net(body):
    return case(lambda: nn.Sequential(body(), nn.Tanh(), nn.Linear(4, 3)))[0]


@pytest.mark.parametrize("body", [Folding, Caching, CachingItsGraph])
@pytest.mark.parametrize("used", [False, True], ids=["fresh", "already evaluated"])
def test_weights_that_evaluation_hides_are_measured_and_the_model_is_untouched(body, used):
    model = net(body)
    if used:
        model.eval()(X)
    before = pickle.dumps([vars(model[0].state)["calls"], list(model[0].state.cache), model[0].folded])
    weights, outputs = copy.deepcopy(model.state_dict()), (model(X) if used else None)
    model[0].state.calls[1:] = []
    truth = differenced_trace(net(Update), lambda m: F.cross_entropy(m(X.double()), Y))
    assert flatlib.hessian_trace(model, X, Y) == pytest.approx(truth, rel=1e-5)
    for name in ("sam", "pac-bayes", "landscape"):
        assert MEASURES[name](model, X, Y) == pytest.approx(MEASURES[name](net(Update), X, Y), rel=1e-4)
    assert pickle.dumps([model[0].state.calls, list(model[0].state.cache), model[0].folded]) == before
    assert all(map(torch.equal, weights.values(), model.state_dict().values())) and model.training != used
    assert not used or torch.equal(model(X), outputs)


def test_weights_that_only_add_noise_in_training_are_refused_and_the_cure_works():
    model = case(lambda: square(lambda m, x: m.c(m.a(x).tanh() + (m.b(torch.randn_like(x)) if m.training else 0))))[0]
    with pytest.raises(flatlib.UnsupportedModel, match="uses b.bias, b.weight only in training.*parameters="):
        flatlib.pac_bayes_sharpness(model, X, Y)
    truth = differenced_trace(model, lambda m: F.cross_entropy(m(X.double()), Y))
    assert flatlib.hessian_trace(model, X, Y, parameters=["a", "c"]) == pytest.approx(truth, rel=1e-5)


@functools.lru_cache
def ramp(length):
    return torch.arange(length).float()[:, None] / 10


class Sharing(nn.Linear):
    cache = {}

    def forward(self, x):
        return super().forward(x + 0 * ramp(len(x)) + self.cache.setdefault(len(x), torch.zeros(len(x), 1)))


def test_a_cache_outside_the_model_keeps_nothing_of_the_measuring():
    model = case(lambda: Sharing(4, 3))[0]
    assert train_loss(model, X, Y, batch_size=9) == pytest.approx(F.cross_entropy(model(X), Y).item())
    assert all(model(X[:rows]).dtype == torch.float32 for rows in (2, 4, 8))


def test_a_recurrent_state_beside_the_logits_is_no_rival_and_an_idle_weight_no_fault():
    def rule(m, x):
        steps, state = m.rnn(x[:, :, None])
        return m.head(steps[:, -1]) + m.idle(x[:, :1]), state

    model = case(lambda: Custom(rule, rnn=nn.GRU(1, 3, batch_first=True), head=nn.Linear(3, 3), idle=nn.Linear(1, 1)))[
        0
    ]
    assert train_loss(model, X, Y) == pytest.approx(F.cross_entropy(model(X)[0], Y).item())
    centred = Custom(lambda m, x: m.inner(x)[0].log_softmax(1), inner=model)
    assert flatlib.hessian_trace(centred, X, Y, parameters="inner.idle") == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("size", [1, 2, 5])
def test_batch_statistics_are_refused_at_any_batch_size(size):
    layers = nn.Unflatten(1, (1, 4)), nn.BatchNorm1d(1, track_running_stats=False), nn.Flatten(), nn.Linear(4, 3)
    with pytest.raises(ValueError, match="rest of the batch"):
        train_loss(nn.Sequential(*layers), list(zip(X.split(size), Y.split(size), strict=True)))


def test_a_head_that_only_training_adds_is_no_reason_to_refuse():
    def rule(m, x):
        hidden = m.body(x).tanh()
        return (m.aux(hidden), m.head(hidden)) if m.training else m.head(hidden)

    model = case(lambda: Custom(rule, body=nn.Linear(4, 4), head=nn.Linear(4, 3), aux=nn.Linear(4, 3)))[0]
    truth = differenced_trace(model, lambda m: F.cross_entropy(m(X.double()), Y))
    assert flatlib.hessian_trace(model, X, Y) == pytest.approx(truth, rel=1e-5)


def test_a_cast_that_changes_the_function_is_refused_even_if_only_the_last_row_meets_it():
    model, inputs, labels = case(lambda: square(lambda m, x: m.c((x * 1e-8).half().float() * 1e8)), rows=300)
    inputs[:-1] = 0
    assert train_loss(model, inputs[:-1], labels[:-1]) > 0
    with pytest.raises(flatlib.UnsupportedModel, match="other outputs.*casts"):
        train_loss(model, inputs, labels)


def test_a_model_that_reads_its_type_is_run_in_that_type():
    model = case(lambda: square(lambda m, x: m.c(x * (3 if x.element_size() == 4 else 1))))[0]
    assert train_loss(model, X, Y) == pytest.approx(F.cross_entropy(model(X), Y).item())


@pytest.mark.parametrize(
    "squash",
    [
        lambda z: z.softmax(1) + 1e-7,
        lambda z: z.softmax(1).clamp(1e-3, 0.5),
        lambda z: 0.9 * z.softmax(1) + 0.02,
        lambda z: (z.softmax(1) + (2 * z).softmax(1)) / 2,
        lambda z: z.softmax(1).half().float(),
        lambda z: z.exp() / (z.exp().sum(1, keepdim=True) + 0.01),
    ],
)
def test_near_probabilities_are_refused_and_the_cure_works(squash):
    model = case(lambda: square(lambda m, x: squash(m.c(x))))[0]
    with pytest.raises(ValueError, match="returns probabilities") as caught:
        train_loss(model, X, Y)
    cure = eval(str(caught.value).split("loss=")[1])
    assert train_loss(model, X, Y, loss=cure) == pytest.approx(F.nll_loss(model(X).log(), Y).item(), rel=1e-3)
    with pytest.raises(ValueError, match="returns probabilities"):
        flatlib.head_features(model, X, layer="logits", loss=cure)


def test_a_single_probability_predicts_by_its_half():
    models = [case(lambda: nn.Sequential(nn.Linear(4, 1), nn.Sigmoid()), seed=seed)[0] for seed in (1, 2)]
    with pytest.raises(ValueError, match="returns probabilities") as caught:
        train_loss(models[0], X, Y.sign())
    cured = train_loss(models[0], X, Y.sign(), loss=eval(str(caught.value).split("loss=")[1]))
    assert cured == pytest.approx(train_loss(models[0][0], X, Y.sign()))
    problem = X, (Y > 0).float()[:, None], None, X
    table = flatlib.compare_models(models, *problem, measures="agreement", loss=F.binary_cross_entropy)
    assert table.agreement[0] == ((models[0](X) > 0.5) == (models[1](X) > 0.5)).double().mean().item() < 1


@pytest.mark.parametrize(
    "box",
    [lambda a, z: (a, z), lambda a, z: {"aux": a, "out": z}, lambda a, z: (a, z + a), lambda a, z: [z / 2, z]],
)
def test_two_outputs_of_one_shape_are_refused_and_the_cure_works(box):
    model = case(lambda: square(lambda m, x: box(m.a(x)[:, :3], m.c(x))))[0]
    with pytest.raises(ValueError, match="row of logits") as caught:
        train_loss(model, X, Y)
    cure = eval(str(caught.value).split("as in loss=")[1].split(", with")[0])
    assert train_loss(model, X, Y, loss=cure, batch_size=5) == pytest.approx(cure(model(X), Y).item())


def test_a_name_settles_which_output_is_the_logits_and_features_never_pass_for_them():
    pair = namedtuple("Pair", "aux_logits logits")
    model = case(lambda: square(lambda m, x: pair(m.a(x)[:, :3], m.c(x))))[0]
    assert train_loss(model, X, Y) == pytest.approx(F.cross_entropy(model(X).logits, Y).item())
    with pytest.raises(ValueError, match="returns probabilities"):
        train_loss(case(lambda: square(lambda m, x: (m.c(h := m.a(x)).softmax(1), h)))[0], X, Y)
