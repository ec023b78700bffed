"""The book's colours, names and panels, and the plots that more than one chapter draws."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from ._support.style import *  # noqa: F403 (chapters take the colours and panels from here)
from ._support.style import BLUE, COLOURS, GREY, INK, ORANGE, panel
from .catalogue import TABLE

if TYPE_CHECKING:
    import pandas as pd

# The five measures of the paper's study. Each has a name in words, a colour, and the sign that predicts accuracy.
MEASURES = {column: (TABLE[column].label, colour, TABLE[column].sign) for column, colour in COLOURS.items()}
NAMES = {column: TABLE[column].label for column in MEASURES}
SIGNS = {column: TABLE[column].sign for column in MEASURES}
_OTHER_NAMES = {
    "probe_confidence": "Probe confidence",
    "holdout_accuracy": "160 true labels",
    "test_accuracy": "Test accuracy",
    "batch_size": "Batch size",
    "learning_rate": "Learning rate",
    "sam_radius": "SAM radius",
    "seed": "Seed",
    "mnist1d": "MNIST-1D",
    "landsat": "Landsat",
    "letters": "Letters",
    "dna": "DNA",
}
COHORTS = {"mnist": "MNIST", "fashion": "Fashion-MNIST", "random": "Random labels"}
DATASETS = ("mnist", "fashion")  # the cohorts with true labels


def label(name: str) -> str:
    """A study's column or dataset in words. Any other name is returned as it is.

    >>> label("joint_bank"), label("fashion"), label("Mine")
    ('Joint bank score', 'Fashion-MNIST', 'Mine')
    """
    return TABLE[name].label if name in TABLE else (_OTHER_NAMES | COHORTS).get(name, name)


def pair(x: str = "", y: str = "", **settings: Any) -> dict[str, Axes]:
    """A :func:`panel` for each of the two datasets, titled with its name.

    >>> list(pair("Score", "Accuracy"))
    ['mnist', 'fashion']
    """
    return {dataset: panel(COHORTS[dataset], x, y, **settings) for dataset in DATASETS}


def images(
    pixels: Iterable[ArrayLike],
    captions: Sequence[str],
    title: str = "",
    *,
    columns: int = 5,
    colours: Sequence[str] | None = None,
) -> Figure:
    """A panel of 28 by 28 images with a caption, and optionally a frame colour, for each."""
    rows = max(1, -(-len(captions) // columns))
    height = 3.6 / columns + 0.17 * max((caption.count("\n") + 1 for caption in captions), default=0)
    figure = Figure(figsize=(3.6, rows * height + 0.3 + 0.17 * title.count("\n")), layout="constrained")
    figure.suptitle(title, x=0.01, ha="left", size=10, weight="bold")
    for index, (image, caption) in enumerate(zip(pixels, captions, strict=True)):
        axes = figure.add_subplot(rows, columns, index + 1, xticks=[], yticks=[])
        axes.imshow(np.asarray(image).reshape(28, 28), cmap="gray", interpolation="none")
        axes.set_xlabel(caption, size=8.5, labelpad=3)
        axes.spines[:].set(visible=colours is not None, linewidth=3, color=INK if colours is None else colours[index])
    return figure


def answers(pixels: Iterable[ArrayLike], said: ArrayLike, truth: ArrayLike, title: str = "") -> Figure:
    """A panel of :func:`images`, each with the class that a network gave it. Mistakes have an orange frame."""
    pairs = list(zip(np.asarray(said).tolist(), np.asarray(truth).tolist(), strict=True))
    captions = [f"{a}" if a == b else f"{a}, not {b}" for a, b in pairs]
    return images(pixels, captions, title, colours=[GREY if a == b else ORANGE for a, b in pairs])


def scorecard(
    values: "pd.DataFrame", title: str = "", *, middle: float = 0.0, reach: float = 1.0, bold: ArrayLike = False
) -> Axes:
    """A grid of values in hundredths: blue above ``middle`` and orange below, fully so at a distance of ``reach``.

    ``bold`` frames cells, as a truth value for each. A missing value is a dash. Names go through :func:`label`.
    """
    n_rows, n_columns = values.shape
    axes = panel(size=(1.55 + 0.27 * n_columns + 0.3 * (n_columns < 8), 1.5 + 0.23 * n_rows))
    axes.figure.suptitle(title, x=0.01, ha="left", size=10, weight="bold", parse_math=False)
    marked = np.broadcast_to(bold, values.shape)
    for (row, column), value in np.ndenumerate(values.to_numpy(dtype=float)):
        words = "–" if np.isnan(value) else str(round(100 * value)).replace("-", "−")
        depth = np.nan_to_num(np.clip((value - middle) / reach, -1, 1))
        colour = to_rgba(BLUE if depth > 0 else ORANGE, 0.6 * abs(depth))
        weight, edge = ("bold", 1) if marked[row, column] else ("normal", 0)
        axes.bar(column, 0.9, 0.92, row - 0.45, color=colour, edgecolor=INK, linewidth=edge, clip_on=False)
        axes.text(column, row, words, ha="center", va="center_baseline", size=8, weight=weight)
    axes.set(xlim=(-0.5, n_columns - 0.5), ylim=(n_rows - 0.5, -0.5))
    axes.set_xticks(range(n_columns), map(label, values.columns), rotation=90, parse_math=False)
    axes.set_yticks(range(n_rows), map(label, values.index), parse_math=False)
    axes.tick_params(length=0, labeltop=True, labelbottom=False, labelsize=8.5)
    axes.spines[:].set_visible(False)
    return axes
