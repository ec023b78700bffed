"""The tests that the stored networks set a measure, and each measure's correlation with accuracy in each.

A *trial* compares the networks of one or more conditions, as :func:`flatlib.records.networks` names them.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache

import pandas as pd

from . import plots, records
from .catalogue import JUDGED, TABLE, choose
from .records import CHANGES
from .stats import spearman

LOGITS = "joint_bank_at_logits"
_SEED = "A network for each seed"


@dataclass(frozen=True)
class Trial:
    """One column of a scorecard.

    Attributes
    ----------
    name, story
        Its heading, and a sentence that says what varies.
    groups
        The conditions that it compares, each under its name in a legend.
    reserve
        Groups that stand in for a measure that was not taken on those.
    dataset
        Its own dataset, if it is not run on the two image sets.
    """

    name: str
    story: str
    groups: Mapping[str, str]
    reserve: Mapping[str, str] = field(default_factory=dict)
    dataset: str = ""


@dataclass(frozen=True)
class Result:
    """How one measure fares in one trial.

    Attributes
    ----------
    networks
        The rows of :func:`networks` that are judged, with the name of each one's ``group``.
    column
        The column that is read: the measure's own, or the score on the logits where the features saturate.
    each
        For each resample, Spearman's correlation with test accuracy, signed so that positive is right.
    in_reserve
        Whether the trial's reserve stood in.
    """

    networks: pd.DataFrame
    column: str
    each: pd.Series
    in_reserve: bool

    @property
    def mean(self) -> float:
        """The mean correlation over the resamples."""
        return float(self.each.mean(skipna=False))


def _among(name: str, story: str, *conditions: str) -> Trial:
    return Trial(name, story, {condition: condition for condition in conditions})


def _recipe(kind: str, story: str, name: str = "") -> Trial:
    return _among(name or kind, f"Ordinary networks face {story}.", "Ordinary", kind)


def _seeds(condition: str, name: str = "") -> Trial:
    heading, phrase = ("CNN", "a CNN") if condition == "CNN with Adam" else (condition, condition.lower())
    return Trial(name or heading, f"Only the seed varies, with {phrase}.", {_SEED: condition})


def _task(dataset: str) -> Trial:
    story = "Only the seed varies. This task has its own data, so the choice of dataset does not apply."
    return Trial(plots.label(dataset), story, {_SEED: "Unchanged"}, dataset=dataset)


def _grid(name: str, table: str, seeds: int) -> Trial:
    story = f"Batch size, learning rate and SAM radius vary, with {seeds} seeds each."
    return Trial(
        name, story, {f"SAM {radius}" if radius else "Plain SGD": f"{table} {radius}" for radius in (0, 0.05, 0.2)}
    )


CARDS = {
    "Main": (
        Trial("Seed", "Only the seed varies, as in the paper.", {_SEED: "Protocol"}, {_SEED: "Unchanged"}),
        _grid("Setting", "settings", 4),
        Trial(
            "Width",
            "The feature layer has 8 to 128 units.",
            {"8 features": "Unchanged"} | {str(n): f"{n} features" for n in (16, 32, 128)},
        ),
        Trial(
            "Data",
            "Networks learn from 250 to 4,000 images.",
            {"250 images": "Unchanged", "1,000": "1,000 images", "4,000": "4,000 images"},
        ),
        _recipe("Flat, bad", "ones that were poisoned with wrong labels and made flat by SAM", "Poison"),
        _recipe("Capped", "poisoned ones built to fool the margin"),
        _recipe("Schooled", "the pupils of one bad teacher, built to fool agreement"),
        _seeds("128 features", "Seed, wide"),
    ),
    "Seeds": tuple(_seeds(condition) for condition in CHANGES if condition != "128 features"),
    "Other data": tuple(map(_task, ("mnist1d", "landsat", "letters", "dna"))),
    "Changes": (
        _among("Label noise", "Some networks have a fifth of their labels wrong.", "Unchanged", "Label noise"),
        _among("CNN", "The usual network faces a CNN trained with Adam.", "Unchanged", "CNN with Adam"),
        _among("Weight decay", "Some have weight decay, which hardly moves accuracy.", "Unchanged", "Weight decay"),
        _among("Stopping", "Training stops at no errors, or at a loss of 0.01.", "Protocol", "Stop at 0.01"),
        Trial(
            "Small widths",
            "The feature layer has 4 to 16 units.",
            {"4 features": "Width 4", "8": "Protocol", "12": "Width 12", "16": "Width 16"},
        ),
        _grid("First sweep", "sam", 20),
    ),
    "Recipes": (
        _recipe("Sharp, bad", "sharp ones that were poisoned with wrong labels"),
        _recipe("Flat, good", "flat ones that had twice the true labels"),
        _recipe("Sharp, good", "sharp ones that had twice the true labels"),
        _among("The duel", "Sharp, good networks face flat, bad ones.", "Sharp, good", "Flat, bad"),
        _recipe("Blind twin", "their twins, spoilt only for images that no measure sees"),
        _recipe(
            "Lopsided twin", "their rescaled twins, which a sound measure scores alike, so look for pairs", "Lopsided"
        ),
        _among(
            "Held norm", "SAM seeks flat or sharp ground while the norm is held.", "Held", "Held, flat", "Held, sharp"
        ),
        _among("Larger norm", "The norm is held at one of two lengths.", "Held", "Held, large"),
    ),
}


def networks() -> pd.DataFrame:
    """Every network of :func:`flatlib.records.networks`. A measure that was not taken is NaN."""
    return _networks().copy()


def judge(trial: Trial, dataset: str, measure: str) -> Result | None:
    """A measure's result on the resamples that all the trial's groups share, or None if it was never taken there.

    >>> round(judge(CARDS["Main"][0], "mnist", "joint_bank").mean, 2)
    0.37
    """
    (measure,) = choose(measure, JUDGED)
    if dataset not in plots.DATASETS:
        raise ValueError(f"dataset must be one of {', '.join(plots.DATASETS)}, not {dataset!r}")
    for groups in filter(None, (trial.groups, trial.reserve)):
        rows = _compared(tuple(groups.items()), trial.dataset or dataset)
        if rows[measure].isna().any():
            continue
        saturated = measure == "joint_bank" and (rows.joint_bank == 1).groupby(rows.group).mean().max() > 0.5
        column = LOGITS if saturated else measure
        each = {key: spearman(part[column], part.test_accuracy) for key, part in rows.groupby("resample")}
        return Result(rows.copy(), column, TABLE[measure].sign * pd.Series(each), groups is trial.reserve)
    return None


def scorecard(dataset: str, card: str = "Main") -> pd.DataFrame:
    """Mean correlations, with a row for each measure and a column for each trial of one of the ``CARDS``.

    Positive is right. NaN means that the measure was never taken, which is so only on the card of changes.

    >>> scorecard("fashion").loc["hessian_trace", ["Seed"]].round(2).to_dict()
    {'Seed': -0.09}
    """
    if card not in CARDS:
        raise ValueError(f"card must be one of {', '.join(CARDS)}, not {card!r}")
    results = {trial.name: [judge(trial, dataset, measure) for measure in JUDGED] for trial in CARDS[card]}
    means = {name: [result.mean if result else None for result in column] for name, column in results.items()}
    return pd.DataFrame(means, index=JUDGED, dtype=float)


@cache
def _compared(groups: tuple[tuple[str, str], ...], dataset: str) -> pd.DataFrame:
    table = _networks().query("dataset == @dataset")
    rows = pd.concat(table[table.condition == condition].assign(group=name) for name, condition in groups)
    return rows[rows.groupby("resample").group.transform("nunique") == len(groups)]


@cache
def _networks() -> pd.DataFrame:
    names = ("resamples", "sensitivity", "elsewhere", "counterexamples", "settings", "sam")
    columns = ["condition", "dataset", "resample", "seed", "test_accuracy", *JUDGED, LOGITS]
    return pd.concat([records.networks(name).filter(columns) for name in names], ignore_index=True)[columns]
