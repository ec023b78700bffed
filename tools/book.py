"""Run the chapters and build the book: ``python -m tools.book COMMAND``."""

import argparse
import ast
import json
import sys
from collections.abc import Callable

import matplotlib.font_manager  # noqa: F401 (it builds the font cache here: in a chapter, its notice would be an error)
import nbformat

from flatlib._support import resources

from . import chapters, sizes, spread
from .baselines import write_baseline
from .chapters import ROOT, BookError, Chapter
from .costs import table as cost_table


def run(name: str, settings: list[str]) -> None:
    """Run one chapter alone through papermill, with any KEY=VALUE settings, and print what it records."""
    chapter = Chapter(name)
    if settings:  # kept apart, so that only default runs reach the site and the baselines
        notebook = chapters.execute(name, chapter.read(), dict(map(parse_setting, settings)))
        path = ROOT / "_build" / "runs" / f"{name}.ipynb"
        path.parent.mkdir(parents=True, exist_ok=True)
        nbformat.write(notebook, path)
    else:
        notebook = chapters.executed(chapter, force=True, alone=True)
        path = chapter.kept
    for key, entry in chapters.recorded(notebook).items():
        print(f"{key} = {json.dumps(entry['value'])}")
    for sentence in chapters.failed_checks(notebook):
        print(f"With these settings, the text no longer holds where it says: {sentence}")
    print(f"The executed notebook is {path}")


def parse_setting(setting: str) -> tuple[str, object]:
    """Split KEY=VALUE. The value is a Python literal if it reads as one, and otherwise text."""
    key, equals, text = setting.partition("=")
    if not (key and equals):
        raise BookError(f"a parameter is written KEY=VALUE, not {setting!r}")
    try:
        return key, ast.literal_eval({"true": "True", "false": "False"}.get(text, text))
    except (ValueError, SyntaxError):
        return key, text


def baselines(names: list[str]) -> None:
    """Store the results that the named chapters, or all of them, record."""
    for chapter in sorted(_chosen(names), key=Chapter.reads_records):
        write_baseline(chapter)
        print(chapter.baseline)


def rounding(names: list[str], runs: int) -> None:
    """Measure how far the chapters' results move under other rounding, and store that beside the tests."""
    for chapter in _chosen(names):
        print(*spread.measure(chapter, runs), sep="\n")


def style() -> None:
    """Print how much prose and code each chapter has, and how much of it is computed or hidden."""
    print(sizes.table(chapters.all_chapters()))


def _chosen(names: list[str]) -> list[Chapter]:
    return [Chapter(name) for name in names] or chapters.all_chapters()


def build() -> None:
    """Run the chapters that are out of date and build the site."""
    from . import pages

    print(f"The book is in {pages.build()}. Read it with `make serve`")


def preview(names: list[str]) -> None:
    """Build only the named pages."""
    from . import pages

    print(pages.preview(*names))


def shots(name: str) -> None:
    """Preview a page, then save screenshots of it: light, dark and at phone width."""
    from . import browser, pages

    files, problems = browser.screenshots(pages.preview(name), name, ROOT / "_build" / "shots" / name)
    print(*files, sep="\n")
    if problems:
        raise BookError("\n".join(["the page has problems", *problems]))


def costs() -> None:
    """Print each chapter's wall time, wait for a first figure and peak memory, as a Markdown table."""
    print(cost_table(chapters.all_chapters()))


def _check_limits() -> None:
    try:
        resources.usable_cores()
    except ValueError as error:
        raise BookError(error) from None


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.book", description="Run the chapters and build the book.")
    commands = parser.add_subparsers(required=True)

    def add(command: Callable[..., None]) -> argparse.ArgumentParser:
        sub = commands.add_parser(command.__name__, help=command.__doc__, description=command.__doc__)
        sub.set_defaults(command=command)
        return sub

    add(build)
    one = add(run)
    one.add_argument("name")
    one.add_argument("settings", nargs="*", default=[], metavar="KEY=VALUE")
    add(baselines).add_argument("names", nargs="*", default=[])
    nudged = add(rounding)
    nudged.add_argument("names", nargs="*", default=[])
    nudged.add_argument("--runs", type=int, default=spread.RUNS, help="default: %(default)s")
    add(style)
    add(preview).add_argument("names", nargs="+")
    add(shots).add_argument("name")
    add(costs)
    options = vars(parser.parse_args(arguments))
    try:
        _check_limits()
        options.pop("command")(**options)
    except BookError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
