"""The playground's JavaScript against PyTorch, from the same weights."""

import json
from dataclasses import asdict

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch.nn.functional import cross_entropy
from torch.nn.utils import parameters_to_vector

import flatlib
from flatlib import counterexamples, networks
from flatlib.widgets import playground

PRELUDE = """async (m, given) => {
  const finish = (work) => { for (;;) { const { done, value } = work.next(); if (done) return value; } };
  const { net, x, y, ...more } = JSON.parse(given);
  const images = x?.map((row, n) => ({ input: m.sparse(row, 1), label: y[n] }));
  const digits = {};
  for (const [name, packed] of Object.entries(more.data?.images ?? {})) digits[name] = await m.unpack(packed, 784);
  BODY
}"""


@pytest.fixture(scope="module")
def js(run_js):
    def run(body, **given):
        text = json.dumps(given, default=lambda value: value.tolist())
        return json.loads(run_js("playground", PRELUDE.replace("BODY", f"return JSON.stringify({body});"), text))

    return run


def layers(tensors):
    """Weights and biases, in the script's layout."""
    tensors = [tensor.detach() for tensor in tensors]
    return [torch.cat([weight.T, bias[None]]) for weight, bias in zip(tensors[::2], tensors[1::2], strict=True)]


def assert_layers(found, tensors, **tolerance):
    for mine, theirs in zip(found, layers(tensors), strict=True):
        assert_allclose(mine, theirs, **({"rtol": 1e-9, "atol": 1e-12} | tolerance))


@pytest.fixture(params=range(6))
def small(request):
    """A small network of random shape, in float64, with inputs that are partly blank."""
    rng = np.random.default_rng(request.param)
    n_inputs, first, second, n_classes = map(int, rng.integers(3, 9, 4))
    model = networks.initial_network(request.param, (first, second), n_inputs, n_classes).double()
    for weight in model.parameters():
        weight.data *= 2.5
    x = torch.tensor(rng.normal(size=(130, n_inputs)) * (rng.random((130, n_inputs)) < 0.6))
    return model, x, torch.tensor(rng.integers(n_classes, size=130))


def given(model, x, y):
    return {"net": layers(model.parameters()), "x": x, "y": y}


def dense_hessian(model, x, y):
    slope = parameters_to_vector(torch.autograd.grad(cross_entropy(model(x), y), model.parameters(), create_graph=True))
    rows = [torch.autograd.grad(each, model.parameters(), retain_graph=True) for each in slope]
    return torch.stack([torch.cat([part.flatten() for part in row]) for row in rows])


@pytest.mark.parametrize("seed", [0, 7, 1000])
def test_a_seed_gives_pytorchs_weights_and_its_orders(js, seed):
    torch.manual_seed(seed)
    model = torch.nn.Sequential(torch.nn.Linear(784, 64), torch.nn.Linear(64, 8), torch.nn.Linear(8, 10))
    assert_layers(js("m.initial([784, 64, 8, 10], more.seed)", seed=seed), model.parameters(), atol=1e-7)
    generator = torch.Generator().manual_seed(seed)
    orders = "((random) => [250, 500, 250].map((n) => m.permuted(Array(n).keys(), random)))(m.twister(more.seed))"
    assert js(orders, seed=seed) == [torch.randperm(n, generator=generator).tolist() for n in (250, 500, 250)]


def test_the_loss_and_its_gradient(js, small):
    model, x, y = small
    loss = cross_entropy(model(x), y)
    found = js(
        "[m.crossEntropy(finish(m.logitsOf(net, images)), images), finish(m.gradient(net, images))]", **given(*small)
    )
    assert found[0] == pytest.approx(loss.item(), rel=1e-12)
    assert_layers(found[1], torch.autograd.grad(loss, model.parameters()))


@pytest.mark.parametrize("radius", [0, 0.2])
def test_a_sam_step(js, small, radius):
    found = js("(finish(m.samStep(net, images, 0.3, more.radius)), net)", **given(*small), radius=radius)
    counterexamples.sam_step(*small, 0.3, radius)
    assert_layers(found, small[0].parameters())


def test_sam_stays_put_where_there_is_no_slope(js):
    net = [np.zeros((3, 2)), np.zeros((3, 2)), np.zeros((3, 2))]
    found = js("(finish(m.samStep(net, images, 0.3, 0.2)), net)", net=net, x=[[1, 2], [2, 1]], y=[0, 1])
    assert_allclose(found, net)


def test_the_trace_and_top_eigenvalue_are_those_of_the_dense_hessian(js, small):
    hessian = dense_hessian(*small)
    found = js("finish(m.measure(net, { child: images, test: images }))", **given(*small))
    assert found["trace"] == pytest.approx(hessian.trace().item(), rel=1e-10)
    assert found["top"] == pytest.approx(torch.linalg.eigvalsh(hessian)[-1].item(), rel=1e-4)
    assert found["margin"] == pytest.approx(flatlib.spectral_margin(*small), rel=1e-4)
    assert found["answers"] == small[0](small[1]).argmax(1).tolist()


def test_a_hessian_product(js, small):
    model, x, y = small
    weights = list(model.parameters())
    direction = [torch.randn(w.shape, generator=torch.Generator().manual_seed(1), dtype=w.dtype) for w in weights]
    slope = torch.autograd.grad(cross_entropy(model(x), y), weights, create_graph=True)
    body = "finish(m.hessianTimes(net, finish(m.passesOf(net, images)), more.direction.flat()))"
    found = js(body, **given(*small), direction=layers(direction))
    expected = [row for layer in layers(torch.autograd.grad(slope, weights, direction)) for row in layer]
    assert_allclose(np.concatenate(found), torch.cat(expected), atol=1e-12)


def test_rescaling(js, small):
    assert_layers(js("m.rescaled(net, 5)", **given(*small)), flatlib.rescale(small[0], beta=5).parameters())


@pytest.fixture(scope="module")
def data():
    return playground.playground_data()


def test_the_measures_of_a_trained_network_on_the_pages_own_digits(js, data):
    model, digits = playground.train(playground.Settings()).double(), playground.images()
    (x, y), (test, truth) = ((pixels.double(), labels) for pixels, labels in (digits["child"], digits["test"]))
    found = js("{ ...finish(m.measure(net, digits)), vector: 0 }", net=layers(model.parameters()), data=data)
    assert found["loss"] == pytest.approx(cross_entropy(model(x), y).item(), rel=1e-5)
    assert found["accuracy"] == (model(test).argmax(1) == truth).double().mean().item()
    assert found["trace"] == pytest.approx(float(flatlib.hessian_trace(model, x, y)), rel=1e-5)
    assert found["top"] == pytest.approx(float(flatlib.top_eigenvalue(model, x, y)), rel=2e-3)
    assert found["margin"] == pytest.approx(flatlib.spectral_margin(model, x, y), rel=1e-3)


def test_both_stages_of_a_poisoned_run_take_pytorchs_steps(js, data):
    """A few epochs of each, since rounding grows in a long run. The last loss is out of reach, so none is matched."""
    settings = playground.Settings(step=0.2, batch=32, radius=0.1, poison=75, seed=3)
    short = data | {"recipe": data["recipe"] | {"first_epochs": 3, "last_epochs": 2}}
    body = (
        "((net) => [finish(m.train(net, digits, more.settings, more.data.recipe)), net])(m.initial(more.data.sizes, 3))"
    )
    ending, found = js(body, data=short, settings=asdict(settings))
    digits, model = playground.images(), networks.initial_network(3).double()
    x, y = (torch.cat([child, extra[:75]]) for child, extra in zip(digits["child"], digits["extra"], strict=True))
    shuffler = torch.Generator().manual_seed(3)
    for count, radius in [(325, 0.1)] * 3 + [(250, 0)] * 2:
        for rows in torch.randperm(count, generator=shuffler).split(32):
            counterexamples.sam_step(model, x[rows].double(), y[rows], 0.2, radius)
    assert ending == {"epoch": 5, "ending": "unfitted"}
    assert_layers(found, model.parameters(), atol=1e-5)


def test_the_quick_eigenvalue_of_a_run_stays_close_to_the_careful_one(js, data):
    body = """(() => {
      const net = m.initial(more.data.sizes, 0), pairs = [], few = { child: digits.child, test: digits.child };
      let guess = null;
      for (const due of m.train(net, digits, more.settings, more.data.recipe)) {
        if (!due) continue;
        const quick = finish(m.measure(net, few, guess));
        pairs.push([quick.top, finish(m.measure(net, few)).top]);
        guess = quick.vector;
      }
      return pairs;
    })()"""
    quick, careful = np.transpose(js(body, data=data, settings=asdict(playground.Settings())))
    assert len(quick) > 15
    assert_allclose(quick, careful, rtol=0.02)


@pytest.mark.parametrize(("factor", "ending"), [(1e200, "exploded"), (1e3, "exploded"), (0, "died")])
def test_a_run_that_has_diverged_says_how(js, data, factor, ending):
    net = [factor * layer for layer in layers(networks.initial_network(0).double().parameters())]
    body = "finish(m.train(net, digits, more.settings, more.data.recipe))"
    assert js(body, net=net, data=data, settings=asdict(playground.Settings())) == {"epoch": 0, "ending": ending}
