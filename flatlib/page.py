"""What a chapter puts on its page: sentences, figures, tables, checks and recorded results."""

import inspect
import io
import json
import math
import re
import zlib
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from html import escape
from typing import TYPE_CHECKING, Any, TypeVar, cast

import matplotlib as mpl
import numpy as np
from IPython.display import display
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from . import plots
from ._support import resources
from ._support.numerals import number as number
from ._support.numerals import signs
from ._support.progress import bar

if TYPE_CHECKING:
    import pandas as pd

_Item = TypeVar("_Item")
_BACKGROUND = "var(--pst-color-background, var(--jp-layout-color0, white))"
_CAPTION = "font-size:0.9em;text-align:left;margin:0.5em 0;color:inherit"


class SettingError(ValueError):
    """A chapter cannot run with the reader's settings. A notebook shows the reason alone, with no traceback."""

    def _render_traceback_(self) -> list[str]:
        return [f"This chapter cannot run with these settings. {self}"]


def setup() -> None:
    """Apply the book's figure style and keep threads within the machine's limits. Every chapter calls it first."""
    mpl.rcParams.update(plots.STYLE)
    resources.limit_threads()


def require(holds: ArrayLike, reason: str) -> None:
    """Stop with ``reason``, which names a setting and what it must be, unless ``holds`` is true throughout."""
    if not np.asarray(holds).all():
        raise SettingError(reason)


def require_count(least: int, most: int, /, **settings: object) -> None:
    """Stop, naming the setting, unless each of ``settings`` is a whole number from ``least`` to ``most``."""
    for name, value in settings.items():
        holds = isinstance(value, int | np.integer) and least <= value <= most
        require(holds, f"{name} must be a whole number from {least:,} to {most:,}, not {value!r}.")


def progress(items: Iterable[_Item], label: str) -> Iterator[_Item]:
    """Go through a slow loop's ``items`` under a progress bar, which leaves nothing on the page."""
    waiting = list(items)
    with bar() as show:
        for done, item in enumerate(waiting):
            show(label, done, len(waiting))
            yield item


def check(sentence: str, holds: ArrayLike) -> None:
    """Back a sentence of the text with a test. ``holds`` is a truth value, or at least one that must all be true.

    If it fails, the notebook quotes the sentence and goes on. The book's build and its regression run stop.
    """
    values = np.asarray(holds)
    if values.size and values.dtype != bool:
        raise ValueError(f"the check of {sentence!r} needs truth values, not {values.dtype}")
    passed = bool(values.size and values.all())
    words = f"With these settings, the text no longer holds where it says: “{sentence}”"
    notice = f'<p role="note" style="border-left:4px solid {plots.ORANGE};padding-left:0.7em">{escape(words)}</p>'
    shown = {"text/html": ""} if passed else {"text/plain": words, "text/html": notice}
    display(shown, metadata={"flatlib_check": {"sentence": sentence, "holds": passed}}, raw=True)


def say(text: str) -> None:
    """Show a short line of Markdown that quotes a computed result."""
    prose = text if "`" in text else signs(text)  # code keeps its hyphens
    _display(text, "text/markdown", _dedented(prose))


def show(*panels: Axes | Figure, caption: str, alt: str) -> None:
    """Show panels as one captioned figure that follows the reader's theme. ``caption`` and ``alt`` are plain text."""
    pictures = "".join(_svg(panel) for panel in panels)
    _display(
        alt,
        "text/html",
        f'<figure class="flat-figure" style="margin:0.5em 0"><div role="img" aria-label="{escape(alt)}" '
        f'style="display:flex;flex-wrap:wrap;gap:12px;justify-content:center;align-items:flex-start">{pictures}</div>'
        f'<figcaption style="{_CAPTION}">{escape(caption)}</figcaption></figure>',
    )


def table(frame: "pd.DataFrame", caption: str, formats: str | Mapping[str, str | Callable[[Any], str]] = "") -> None:
    """Show a table whose cells and headings stay text.

    ``formats`` is one format such as ``"{:.2f}"`` for all floats, or one for each named column. An index that only
    counts rows is left out.
    """
    named = {} if isinstance(formats, str) else dict(formats)
    floats = dict.fromkeys(
        frame.select_dtypes("floating"), formats if isinstance(formats, str) and formats else "{:.3g}"
    )
    escaped = frame.rename_axis(index=_escaped(frame.index.names), columns=_escaped(frame.columns.names))
    styled = escaped.style.format({**floats, **named}, na_rep="–", escape="html")  # type: ignore[arg-type]
    for axis in ("index", "columns"):
        styled.format_index(escape="html", axis=axis)
    if frame.index.names == [None] and frame.index.dtype.kind == "i":
        styled.hide(axis="index")
    for position, (_, column) in enumerate(frame.items()):  # numbers and tiny words go right, and the rest left
        side = "right" if all(re.match(r"[-+−<≤≥(\[ ]*\d|.{0,4}$", str(cell)) for cell in column.dropna()) else "left"
        styled.set_table_styles([{"selector": f".col{position}", "props": f"text-align:{side}"}], overwrite=False)
    styled.set_table_styles([{"selector": ".row_heading, .index_name", "props": "text-align:left"}], overwrite=False)
    html = re.sub(r"(?<=>)[-+−\d.,%() /to]+(?=</td>)", lambda cell: signs(cell[0]), styled.to_html())
    _display(
        frame.to_string(),
        "text/html",
        '<figure class="flat-table tex2jax_ignore mathjax_ignore" style="margin:0.5em 0">'
        f'<div style="overflow-x:auto" tabindex="0" role="group" aria-label="Table">{html}</div>'
        f'<figcaption style="{_CAPTION}">{escape(caption)}</figcaption></figure>',
    )


def record(tolerance: float = 0.0, /, **results: object) -> None:
    """Record results, unseen, for the regression run, the opening page and the verdicts.

    A result is a number, a string, a truth value, or a list or dict of these. Each number in it may differ from its
    stored baseline by ``tolerance``. Everything else must be equal, so record a decision as a truth value or a name.
    """
    _record(results, tolerance)


def record_p(decades: float, /, **pvalues: object) -> None:
    """Record p-values, which are compared on a log scale: each may move by ``decades`` powers of ten."""
    _record(pvalues, decades, scale="log")


def record_close_calls(**decisions: object) -> None:
    """Record decisions that another processor's rounding can turn. The regression run lets them differ."""
    _record(decisions, 0, close_call=True)


def _record(results: Mapping[str, object], tolerance: float, **comparison: str | bool) -> None:
    if not 0 <= tolerance < math.inf:
        raise ValueError(f"tolerance must be finite and not negative, not {tolerance}")
    recorded = {}
    for name, value in results.items():
        try:
            plain = json.loads(json.dumps(value, default=lambda array: array.tolist(), allow_nan=False))
        except (ValueError, TypeError, AttributeError) as error:
            raise ValueError(f"{name} cannot be recorded: {error}") from error
        recorded[name] = {"value": plain, "tolerance": float(tolerance), **comparison}
    display({"text/html": ""}, metadata={"flatlib": recorded}, raw=True)


def _escaped(names: Iterable[Hashable]) -> list[str | None]:
    return [None if name is None else escape(str(name)) for name in names]


def _dedented(text: str) -> str:
    """Drop the indentation that the source code gave a text, and keep that of nested lists."""
    first, _, rest = text.partition("\n")
    if re.match(r"([-*+]|\d+[.)]) ", first) and re.match(r" {2,5}([-*+]|\d+[.)]) ", rest):
        return text.strip()  # the second line is an item within the first
    return inspect.cleandoc(text).strip()


def _display(plain: str, kind: str, rich: str) -> None:
    display({"text/plain": plain, kind: rich}, raw=True)


def _svg(panel: Axes | Figure) -> str:
    figure = cast(Figure, panel.figure)
    buffer = io.StringIO()
    figure.savefig(buffer, format="svg", transparent=True, dpi=150, metadata=dict.fromkeys(["Date", "Creator"]))
    svg = buffer.getvalue()
    svg = re.sub(r"(?s)<style.*?</style>|<metadata>.*?</metadata>", "", svg[svg.index("<svg") :])  # styles would leak
    svg = svg.replace(plots.INK, "currentColor").replace(plots.PAPER, _BACKGROUND)
    svg = re.sub(r'\bid="|href="#|url\(#', rf"\g<0>f{zlib.crc32(svg.encode()):x}-", svg)  # ids are shared by a page
    width = 96 * figure.get_figwidth()  # a panel gives a little, so that two fill a row
    size = f"flex:1 1 {0.85 * width:.0f}px;min-width:0;max-width:{1.12 * width:.0f}px;height:auto"
    return svg.replace("<svg", f'<svg style="{size};stroke-linejoin:round"', 1)
