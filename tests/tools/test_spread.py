"""Comparing on a log scale, close calls, and tolerances held to the spread under other rounding."""

import numpy as np
import pytest

from flatlib import data, toy
from tools.baselines import differences
from tools.nudge import nudge
from tools.spread import faults, summarise


def entry(value, tolerance=0, **terms):
    return {"x": {"value": value, "tolerance": tolerance, **terms}}


@pytest.mark.parametrize(("q", "passes"), [(0.009, True), (0.0002, True), (0.011, False), (0.191, False), (0, False)])
def test_a_p_value_is_compared_on_a_log_scale(q, passes):
    assert (not differences(entry([q], 1, scale="log"), entry([0.001], 1, scale="log"))) == passes


def test_only_a_named_close_call_may_turn():
    assert not differences(entry({"a": True}, close_call=True), entry({"a": False}, close_call=True))
    assert differences(entry({"a": True}, close_call=True), entry({"a": False}))
    assert differences(entry({"b": True}, close_call=True), entry({"a": True}, close_call=True))


def test_the_spread_is_the_widest_range_and_names_turned_decisions():
    runs = [entry({"a": a, "b": b, "c": c}) for a, b, c in [(1, 5, True), (2, 5, True), (1.5, 2, False)]]
    assert summarise(runs) == {"range": {"x": 3}, "turned": ["x"]}
    assert summarise([entry(q, scale="log") for q in (0.1, 0.001)]) == {"range": {"x": 2}, "turned": []}


@pytest.mark.parametrize(("tolerance", "sound"), [(0.01, False), (0.02, True), (0.2, False)])
def test_a_tolerance_may_be_neither_tighter_nor_far_looser_than_the_spread(tolerance, sound):
    assert (not list(faults(entry(0.3, tolerance), {"range": {"x": 0.01}, "turned": [], "failed": []}))) == sound


def test_a_turned_decision_or_sentence_is_a_fault():
    spread = {"range": {}, "turned": ["x"], "failed": ["It rises"]}
    assert len(list(faults(entry(True), spread))) == 2
    assert len(list(faults(entry(True, close_call=True), spread))) == 1


def test_a_nudge_moves_pixels_in_their_last_bit_only(monkeypatch):
    monkeypatch.setattr(data, "_scaled", data._scaled)  # so that they are put back
    monkeypatch.setattr(data, "_vectors", data._vectors)
    monkeypatch.setattr(toy, "_squared_length", toy._squared_length)
    before, loss = data.split().child_inputs, toy.Surface().loss([0.3, 2])
    letters = data.split("letters").child_inputs
    nudge(3)
    after = data.split().child_inputs
    assert set(np.unique(after.view(np.int32) - before.view(np.int32))) == {-1, 0, 1}
    assert set(np.unique(data.split("letters").child_inputs.view(np.int32) - letters.view(np.int32))) == {-1, 0, 1}
    assert not after[before == 0].any()
    assert 0 < abs(toy.Surface().loss([0.3, 2]) - loss) < 1e-14


@pytest.mark.parametrize(("p", "sound"), [(0.001, True), (0.01, False), (0.3, False), (0.9, True)])
def test_no_tolerance_lets_a_p_value_cross_the_level(p, sound):
    spread = {"range": {"x": 0.5}, "turned": [], "failed": []}
    assert (not list(faults(entry(p, 1, scale="log"), spread))) == sound
