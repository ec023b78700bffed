"""The book's figure style, and the plots that more than one place draws."""

import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from numpy.typing import ArrayLike

from .catalogue import PAPER_COMPARATORS, TABLE

if TYPE_CHECKING:
    import pandas as pd

# Stand-ins that `page.show` swaps for the reader's text and background colours.
INK = "#222223"
PAPER = "#fffffe"
# Mid-tones after Okabe and Ito's palette, which show on light and on dark backgrounds.
BLUE = "#2b83c6"
ORANGE = "#d55e00"
GREEN = "#009e73"
PINK = "#c46ba0"
GOLD = "#c99400"
SKY = "#45a9d6"
GREY = "#8a8a8a"

COLOURS = dict(zip(("joint_bank", *PAPER_COMPARATORS), (BLUE, ORANGE, GOLD, GREEN, PINK), strict=True))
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

STYLE: dict[Any, Any] = {
    **dict.fromkeys(["text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"], INK),
    **dict.fromkeys(["axes.spines.top", "axes.spines.right", "legend.frameon"], False),
    "axes.prop_cycle": cycler(color=[BLUE, ORANGE, GREEN, PINK, GOLD, SKY, GREY]),
    "axes.facecolor": "none",
    "axes.linewidth": 0.6,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "font.size": 9.5,
    "legend.fontsize": 9,
    "lines.linewidth": 1.8,
    "lines.markersize": 4.5,
    "svg.hashsalt": "flatlib",
}


def label(name: str) -> str:
    """A study's column or dataset in words. Any other name is returned as it is.

    >>> label("joint_bank"), label("fashion"), label("Mine")
    ('Joint bank score', 'Fashion-MNIST', 'Mine')
    """
    return TABLE[name].label if name in TABLE else (_OTHER_NAMES | COHORTS).get(name, name)


class _Shown(Figure):
    """A figure that a notebook shows even when pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=120)
        return buffer.getvalue()


def panel(
    title: str = "", x: str = "", y: str = "", *, size: tuple[float, float] = (3.6, 2.8), **settings: Any
) -> Axes:
    """Axes on a figure of their own, so that panels sit side by side on a desk and stack on a phone.

    ``x`` and ``y`` label the axes, ``size`` is in inches, and ``settings`` go to ``Axes.set``.
    """
    axes = _Shown(figsize=size, layout="constrained").add_subplot()
    axes.set(title=title, xlabel=x, ylabel=y, **settings)
    return axes


@contextmanager
def styled(title: str = "", x: str = "", y: str = "", **settings: Any) -> Iterator[Axes]:
    """A :func:`panel` to draw on in the book's style, which is put back afterwards. The title stays text."""
    with rc_context(STYLE):
        axes = panel("", x, y, **settings)
        axes.set_title(title, parse_math=False)
        yield axes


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


def forest(
    axes: Axes,
    names: Sequence[str],
    centre: ArrayLike,
    low: ArrayLike,
    high: ArrayLike,
    colours: str | Sequence[str] = BLUE,
) -> Axes:
    """Draw a row for each name: its estimate as a dot on its interval, against a line at zero. Names stay text."""
    rows = np.arange(len(names))
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.hlines(rows, low, high, colors=colours)
    axes.scatter(centre, rows, color=colours, s=30, zorder=3)
    axes.set_yticks(rows, names, parse_math=False)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    return axes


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
