"""Progress bars that vanish when the work ends."""

import io
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from tqdm import tqdm

if TYPE_CHECKING:
    from IPython.display import DisplayHandle


def bar(label: str, total: int, *, shown: bool = True, delay: float = 0) -> tqdm:
    """A bar that appears after ``delay`` seconds, on standard error or, in a notebook, among the cell's outputs."""
    in_cell = _in_notebook()
    return tqdm(
        desc=label,
        total=total,
        delay=delay,
        disable=not shown,
        file=_Output() if in_cell else None,
        position=0 if in_cell else None,  # each has its own output, so none needs to move the cursor
        leave=False,
        miniters=0,
        bar_format="{l_bar}{bar}| {elapsed}<{remaining}",
    )


@contextmanager
def in_notebook(label: str) -> Iterator[Callable[[str, int, int], None]]:
    """A callback for the stage, the work done and its total. It shows a bar from its first call, in a notebook only."""
    bars: list[tqdm] = []

    def report(stage: str, done: int, total: int) -> None:
        if not bars:
            bars.append(bar(f"{label}, {stage}", total, shown=_in_notebook()))
        bars[0].set_description(f"{label}, {stage}", refresh=False)
        bars[0].n = done
        bars[0].refresh()

    try:
        yield report
    finally:
        for shown in bars:
            shown.close()


def _in_notebook() -> bool:
    return "ipykernel" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


class _Output(io.StringIO):
    """One output that each write replaces. Standard error would leave every state of the bar in the notebook."""

    encoding = "utf-8"
    handle: "DisplayHandle | None" = None

    def write(self, text: str) -> int:
        from IPython.display import display

        line = text.strip()
        content = {"text/plain": line} if line else {"text/html": ""}
        if self.handle:
            self.handle.update(content, raw=True)
        elif line:
            self.handle = display(content, raw=True, display_id=True)
        return len(text)
