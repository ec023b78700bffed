"""The live lattice of a language's statements."""

from collections.abc import Hashable, Iterable
from typing import Any

from ipywidgets import VBox

from ..weakness import Language, Task
from .live import choice, live_figure


def lattice_data(language: Language, presets: Iterable[Iterable[Hashable]], task: Task | None = None) -> dict[str, Any]:
    """What ``lattice.js`` draws. Presets that are not statements are left out, and at most six are kept."""
    names = list(language.programs)
    order = sorted(language.statements, key=lambda y: (len(y), [name not in y for name in names]))
    place = {y: index for index, y in enumerate(order)}
    marked = None
    if task:
        marked = {"inputs": sorted(place[y] for y in task.seen), "outputs": sorted(place[y] for y in task.outputs)}
    return {
        "states": sorted(language.states),  # type: ignore[type-var]
        "programs": {str(name): list(holds) for name, holds in language.programs.items()},
        "statements": [[str(name) for name in names if name in y] for y in order],
        "presets": [place[y] for y in map(frozenset, presets) if y in place][:6] or [0],
        "task": marked,
    }


def statements_figure(language: Language, presets: Iterable[Iterable[Hashable]]) -> VBox:
    """Every statement about a number, with the extension of the one that the reader picks."""
    return _figure(
        lattice_data(language, presets),
        "Every description that fits some number. A line adds one word. Click a box, choose from the list, or give the "
        "figure the focus and use the arrow keys.",
        "A lattice of statements about a number, with the extension of the chosen statement highlighted.",
        "lattice",
    )


def task_figure(task: Task) -> VBox:
    """The same lattice with a task's right and wrong answers marked, and a button for each correct policy."""
    weakest_first = sorted(task.policies, key=task.language.weakness, reverse=True)
    return _figure(
        lattice_data(task.language, weakest_first, task),
        "A correct policy turns every ticked statement blue and none of the crossed ones. The buttons are correct "
        "policies, the weakest first. Try some other boxes too.",
        "The lattice with the task's right and wrong answers marked, and a policy's extension highlighted.",
        "task",
    )


def _figure(data: dict[str, Any], caption: str, alt: str, prefix: str) -> VBox:
    options = ["{" + ", ".join(statement) + "}" for statement in data["statements"]]
    picker = choice("Statement", options, data["presets"][0])
    return live_figure("lattice", data, {"statement": picker}, caption=caption, alt=alt, prefix=prefix)
