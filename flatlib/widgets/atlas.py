"""The live scorecard of every measure in every test, with the stored networks behind each cell."""

from typing import Any

import pandas as pd
from ipywidgets import VBox

from .. import page, plots, trials
from ..catalogue import JUDGED, TABLE
from .live import choice, live_figure, toggle

_KEYS = ["condition", "dataset", "resample"]


def atlas_figure() -> VBox:
    """The cards of :func:`flatlib.trials.scorecard`, beside the networks of the cell that the reader picks."""
    cohorts = dict(list(trials.networks().groupby(_KEYS)))
    places = {key: place for place, key in enumerate(cohorts)}
    tests = [(card, trial) for card, columns in trials.CARDS.items() for trial in columns]
    titles = [f"Seed, {trial.name}" if card in ("Seeds", "Other data") else trial.name for card, trial in tests]
    data = {
        "cohorts": [_cohort(rows) for rows in cohorts.values()],
        "measures": [
            {"name": row.label, "sign": row.sign, "family": row.family} for row in map(TABLE.__getitem__, JUDGED)
        ],
        "tests": [
            {"card": card, "name": trial.name, "title": title, "story": trial.story, "groups": list(trial.groups)}
            | {
                "ownData": bool(trial.dataset),
                "datasets": [_column(trial, dataset, places) for dataset in plots.DATASETS],
            }
            for (card, trial), title in zip(tests, titles, strict=True)
        ],
    }
    controls = {
        "test": choice("What varies", titles),
        "measure": choice("Measure", [plots.label(measure) for measure in JUDGED]),
        "dataset": choice("Dataset", [plots.label(dataset) for dataset in plots.DATASETS]),
        "ranks": toggle("Show ranks"),
    }
    return live_figure(
        "atlas",
        data,
        controls,
        caption="Pick a cell to see its networks. Each number is a rank correlation with test accuracy, in hundredths, "
        "signed so that positive (blue) means that the measure was right. A faint cell may be luck, and telling two "
        "kinds of network apart earns about 75. Correlations are taken within each resample, or sample of training "
        "images, and averaged. In the cloud each resample is shifted to a common centre, the line follows the mean, "
        "and hollow marks lie beyond the axes.",
        alt="A scorecard of ten measures against tests of what varies, and a scatter plot of test accuracy against "
        "the measure for the chosen cell.",
    )


def _cohort(rows: pd.DataFrame) -> dict[str, Any]:
    """One condition's networks on one resample. Each column is one string, which is shorter than a list."""
    taken = rows[["test_accuracy", *JUDGED, trials.LOGITS]].dropna(axis="columns")
    columns = {name: " ".join(map("{:.4g}".format, values)).replace(" 0.", " .") for name, values in taken.items()}
    return {"resample": rows["resample"].iloc[0], **columns}


def _column(trial: trials.Trial, dataset: str, places: dict[Any, int]) -> dict[str, Any]:
    """Each measure's cell in one trial. A cell lists each group's cohorts, by their places."""
    results = [trials.judge(trial, dataset, measure) for measure in JUDGED]
    cells = [_cell(result, places) if result else None for result in results]
    return {"name": plots.label(trial.dataset or dataset), "cells": cells}


def _cell(result: trials.Result, places: dict[Any, int]) -> dict[str, Any]:
    cohorts = result.networks.drop_duplicates(_KEYS).set_index(_KEYS).group
    notes = {
        "The features saturate, so the score is taken on the logits.": result.column == trials.LOGITS,
        "This sharpness was taken on a smaller set.": result.in_reserve,
    }
    return {
        "mean": round(result.mean, 6),
        "shown": [page.number(value, "+.2f") for value in (result.mean, result.each.min(), result.each.max())],
        "column": result.column,
        "groups": [[places[key] for key in part.index] for _, part in cohorts.groupby(cohorts, sort=False)],
        "note": " ".join(note for note, applies in notes.items() if applies),
    }
