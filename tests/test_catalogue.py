import re
from pathlib import Path

import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import flatlib
from flatlib import catalogue, plots
from tests.measures.zoo import case, in_double, mlp


def test_a_function_and_a_row_make_a_measure(monkeypatch):
    def depth(model):
        return sum(isinstance(module, nn.Linear) for module in model.modules())

    monkeypatch.setitem(catalogue.TABLE, "depth", catalogue.Measure("depth", "Layers", -1, depth))
    table = flatlib.compare_models([mlp(4, 3), mlp(4, 5, 3)], *case("deep")[1:], measures=["depth"])
    assert list(table["depth"]) == [1, 2] and plots.label("depth") == "Layers"
    assert flatlib.measure_model(*case("one layer"))["depth"] == 1


def test_the_measure_that_the_architecture_page_adds_is_right(monkeypatch):
    page = (Path(__file__).parents[1] / "docs" / "architecture.md").read_text(encoding="utf-8")
    (example,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    names = {}
    exec(example, names)
    row = catalogue.Measure("gradient_norm", "Gradient norm", -1, names["gradient_norm"])
    monkeypatch.setitem(catalogue.TABLE, row.name, row)
    model, inputs, labels = case("tanh")
    loader = DataLoader(TensorDataset(inputs, labels), batch_size=10)
    found = flatlib.measure_model(model, loader, measures=[row.name], parameters="0.weight")
    double, rows = in_double(model, inputs)
    (slope,) = torch.autograd.grad(nn.functional.cross_entropy(double(rows), labels), double[0].weight)
    assert found == {row.name: pytest.approx(slope.norm().item())}


def test_a_long_name_is_printed_apart_from_its_value(monkeypatch):
    name = "a_measure_with_a_long_name"
    monkeypatch.setitem(catalogue.TABLE, name, catalogue.Measure(name, "Long", 1, lambda model: 7))
    assert repr(flatlib.measure_model(*case("one layer"), measures=[name])).split() == [name, "7"]


def test_a_variant_keeps_its_settings_whatever_the_options(monkeypatch):
    row = catalogue.Measure("one_step", "One step", -1, "flatlib:sam_sharpness", settings={"steps": 1})
    monkeypatch.setitem(catalogue.TABLE, row.name, row)
    problem = case("tanh")
    found = flatlib.measure_model(*problem, measures=["one_step", "sam_sharpness"], steps=3)
    assert found["one_step"] == flatlib.sam_sharpness(*problem, steps=1) < found["sam_sharpness"]


def test_agreement_is_the_share_of_predictions_that_the_other_models_make_too():
    models = [case("tanh", seed=seed)[0] for seed in range(4)]
    _, inputs, labels = case("tanh", rows=60)
    for model in models:
        model[-1].bias.data -= model(inputs).mean(0).detach()
    table = flatlib.compare_models(models, inputs[:9], labels[:9], inputs[9:20], inputs[20:], measures="agreement")
    said = [model(inputs[9:]).argmax(1).numpy() for model in models]
    expected = [sum((ours == theirs).mean() for theirs in said if theirs is not ours) / 3 for ours in said]
    assert list(table["agreement"]) == pytest.approx(expected) and table["agreement"].nunique() > 1
    alone = flatlib.compare_models(models[:1], inputs, labels, None, inputs, measures="agreement")
    assert alone["agreement"].isna().all() and "two models" in alone.at[0, "notes"]


def test_budgets_reach_the_measures_that_take_them():
    problem = case("cnn")
    found = flatlib.measure_model(*problem, products=12, steps=1, draws=2, seed=5)
    assert found["hessian_trace"] == flatlib.hessian_trace(*problem, products=12, seed=5)
    assert found["sam_sharpness"] == flatlib.sam_sharpness(*problem, steps=1)
    assert found["pac_bayes_sharpness"] == flatlib.pac_bayes_sharpness(*problem, draws=2, seed=5)
    with pytest.raises(TypeError, match="unknown option 'product'"):
        flatlib.measure_model(*problem, product=12)
