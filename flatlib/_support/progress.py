"""The one progress bar. It vanishes when the work ends."""

import io
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from tqdm import tqdm

from .checks import Tick

DELAY = 3.0  # seconds that a job which is often quick may take before its bar appears
Show = Callable[[str, float, float], None]  # is told what is being done, how much is done, and out of how much


@contextmanager
def bar(*, shown: bool = True, patient: bool = False) -> Iterator[Show]:
    """A bar on standard error or, in a notebook, among the cell's outputs. It starts again if the count goes back."""
    counts = "" if patient else " {n_fmt}/{total_fmt}"  # a quick job's stages are not worth counting
    looks = {"leave": False, "miniters": 0, "bar_format": "{l_bar}{bar}|" + counts + " {elapsed}<{remaining}"}
    if not shown:
        looks["disable"] = True  # otherwise TQDM_DISABLE decides
    if in_notebook():
        looks |= {"file": _Output(), "position": 0}  # each has its own output, so none needs to move the cursor
    current: Any = None

    def show(label: str, done: float, total: float) -> None:
        nonlocal current
        if current is None or done < current.n:
            stack.close()
            current = stack.enter_context(tqdm(desc=label, initial=done, total=total, delay=DELAY * patient, **looks))
        current.set_description(label, refresh=False)
        current.update(done - current.n)

    with ExitStack() as stack:
        yield show


def stage(show: Show, label: str, place: int, n_stages: int) -> Tick:
    """Start one of several equal stages of a bar, and return its callback."""
    show(label, place, n_stages)
    return lambda done, total: show(label, place + min(done / total, 0.999), n_stages)


def in_notebook() -> bool:
    return "ipykernel" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


class _Output(io.StringIO):
    """One output that each write replaces. Standard error would leave every state of the bar in the notebook."""

    encoding = "utf-8"
    handle: Any = None

    def write(self, text: str) -> int:
        from IPython.display import display

        line = text.strip()
        content = {"text/plain": line} if line else {"text/html": ""}
        if self.handle:
            self.handle.update(content, raw=True)
        elif line:
            self.handle = display(content, raw=True, display_id=True)
        return len(text)
