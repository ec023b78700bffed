import numpy as np
import pytest
import torch
from scipy.stats import sem
from torch import nn

from flatlib import hessian_trace, top_eigenvalue
from flatlib.measures import curvature
from tests.measures.zoo import CHAINS, OTHERS, TOKENS, case, dense_hessian, differenced_hessian, in_double, mlp


@pytest.mark.parametrize("name", OTHERS | TOKENS)
def test_other_models_get_an_estimate_and_an_eigenvalue_that_match_finite_differences(name):
    trace, hessian = hessian_trace(*case(name)), differenced_hessian(*case(name))
    assert isinstance(trace, float) and trace.standard_error > 0
    assert abs(trace - hessian.trace().item()) < 4 * trace.standard_error + 1e-6
    assert top_eigenvalue(*case(name)) == pytest.approx(torch.linalg.eigvalsh(hessian)[-1].item(), rel=1e-5)


def test_a_relu_after_the_head_is_not_taken_for_a_chain():
    problem = case(lambda: nn.Sequential(mlp(4, 5, 3), nn.ReLU()))
    trace = hessian_trace(*problem)
    assert abs(trace - dense_hessian(*problem).trace().item()) < 4 * trace.standard_error


@pytest.mark.parametrize("memory", [curvature.SKETCH_VALUES, 0], ids=["with directions", "too large for any"])
def test_the_estimate_is_unbiased_and_its_standard_error_is_its_spread(memory, monkeypatch):
    monkeypatch.setattr(curvature, "SKETCH_VALUES", memory)
    problem = case("tanh")
    traces = [hessian_trace(*problem, products=20, seed=seed) for seed in range(80)]
    spread = np.std(traces, ddof=1)
    assert abs(np.mean(traces) - dense_hessian(*problem).trace().item()) < 3 * spread / np.sqrt(len(traces))
    assert np.sqrt(np.mean([t.standard_error**2 for t in traces])) == pytest.approx(spread, rel=0.25)


@pytest.mark.parametrize("measure", [hessian_trace, top_eigenvalue])
@pytest.mark.parametrize("name", ["deep", "cnn"])
def test_repeated_shuffled_chunked_or_duplicated_rows_give_the_same_number(measure, name):
    model, inputs, labels = case(name)
    value, order = measure(model, inputs, labels), np.random.default_rng(0).permutation(len(inputs))
    assert measure(model, inputs, labels) == value
    assert measure(model, inputs[order], labels[order]) == pytest.approx(value, rel=1e-10)
    assert measure(model, inputs, labels, batch_size=7) == pytest.approx(value, rel=1e-10)
    assert measure(model, inputs.repeat(3, 1), labels.repeat(3)) == pytest.approx(value, rel=1e-10)


def test_the_budget_is_fixed_and_reported():
    calls = []
    hessian_trace(*case("cnn"), products=10, batch_size=12, progress=lambda *call: calls.append(call))
    assert calls == [(done, 20) for done in range(1, 21)]


@pytest.mark.parametrize("name", CHAINS)
def test_top_eigenvalue_matches_the_dense_hessian(name):
    expected = torch.linalg.eigvalsh(dense_hessian(*case(name)))[-1].item()
    assert top_eigenvalue(*case(name)) == pytest.approx(expected, rel=1e-5)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("name", ["deep", "cnn"])
def test_trace_and_eigenvalue_agree_with_curvlinops(name):
    from curvlinops import HessianLinearOperator

    model, inputs, labels = case(name)
    double, rows = in_double(model, inputs)
    operator = HessianLinearOperator(double, nn.CrossEntropyLoss(), list(double.parameters()), [(rows, labels)])
    hessian = operator @ torch.eye(operator.shape[0], dtype=torch.float64)
    assert hessian_trace(model, inputs, labels, products=4 * len(hessian)) == pytest.approx(hessian.trace().item())
    assert top_eigenvalue(model, inputs, labels) == pytest.approx(torch.linalg.eigvalsh(hessian)[-1].item())


def test_top_eigenvalue_is_the_largest_and_not_the_largest_in_size():
    class Hill(nn.Module):
        def __init__(self):
            super().__init__()
            self.w = nn.Parameter(torch.zeros(2))

        def forward(self, x):
            return x * (10 * self.w[0] ** 2 - self.w[1] ** 2)

    assert top_eigenvalue(Hill(), [[1.0, 0.0]], [0]) == pytest.approx(1)  # the other is -10


def test_top_eigenvalue_of_a_tiny_or_zero_hessian():
    model, inputs, labels = case(lambda: nn.Linear(4, 3, bias=False))
    expected = torch.linalg.eigvalsh(dense_hessian(model, 1e-10 * inputs, labels))[-1].item()
    assert top_eigenvalue(model, 1e-10 * inputs, labels) == pytest.approx(expected, rel=1e-5, abs=0)
    assert top_eigenvalue(model, 0 * inputs, labels) == 0


@pytest.mark.parametrize("products", [4, 8, 16, 20, 40])
def test_an_error_bar_covers_the_truth_or_there_is_none(products):
    problem = case("tanh", rows=6)
    truth = dense_hessian(*problem).trace().item()
    traces = [hessian_trace(*problem, products=products, seed=seed) for seed in range(30)]
    assert np.mean([abs(trace - truth) < 2.3 * trace.standard_error for trace in traces]) >= 0.85
    assert all(np.isinf(trace.standard_error) == (products < 20) for trace in traces)


def test_four_products_give_the_whole_of_a_tiny_indefinite_hessian():
    model = nn.Linear(2, 1, bias=False)
    trace = hessian_trace(model, torch.eye(2), [[1.0], [-3.0]], loss=lambda z, t: (t * z**2).mean(), products=4)
    assert trace == pytest.approx(-2, abs=1e-12) and trace.standard_error < 1e-9


@pytest.mark.parametrize("argument", [{"products": 3}, {"seed": -1}, {"seed": None}, {"batch_size": 0}])
def test_bad_settings_are_named(argument):
    with pytest.raises(ValueError, match=next(iter(argument))):
        hessian_trace(*case("tanh"), **argument)


def test_the_standard_error_is_that_of_the_random_vectors_alone(monkeypatch):
    along, seen = curvature.Hessian.along, []
    monkeypatch.setattr(curvature.Hessian, "along", lambda *given: seen.append(along(*given)) or seen[0])
    trace = hessian_trace(*case("tanh"), products=24)
    assert len(seen[0]) == 6 + 12 and trace.standard_error == pytest.approx(sem(seen[0][6:]))
