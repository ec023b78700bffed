"""The playground's chapter, after a reader's edits."""

import pytest


def test_another_seed_runs_and_names_what_it_overturns(edited):
    run = edited("playground", seed=2, n_seeds=1)
    assert run.results["challenge_met"]
    assert "about half the ordinary trace, and is better again" in run.failed


@pytest.mark.parametrize("setting", [{"seed": -1}, {"n_seeds": 0}])
def test_what_cannot_run_is_explained(edited, setting):
    assert f"{next(iter(setting))} must be a whole number" in edited("playground", **setting).refusal
