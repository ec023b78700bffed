"""Fixtures for the tests that open built pages in Chromium. Every test in this folder is marked ``book``.

``open_page(name, width=1280, height=900, theme="light", touch=False)``
    A Playwright page showing that chapter or appendix page, with its maths and live figures drawn. The site is served
    on loopback under a URL prefix. The test fails if the page logs an error or makes an outside request. A figure made
    by ``live_figure("toy", ...)`` is ``page.locator(".flat-toy")``, and its controls are found by role and label:
    ``page.get_by_role("slider", name="Noise").press("End")``; likewise "checkbox", "combobox" and "button".

``run_js(figure, function, argument=None)``
    Load that figure's JavaScript module and return ``function(module, argument)``. It needs no built page:
    ``run_js("toy", "(m, points) => points.map((p) => m.loss(p))", [[0, 0], [1, 2]])``.

``edited(name, replace={old: new}, **parameters)``
    Run a chapter as a reader would after changing its parameters or its code. The result has ``results`` (what it
    recorded), ``failed`` (the sentences that no longer hold), ``text`` (all that it displayed) and ``refusal`` (the
    message of a ``page.require`` that stopped it, or ""). Any other exception, or a warning, fails the test.

The pages come from ``_build/html``, or from the folder named by ``BOOK_SITE``:

    python -m tools.book preview toy
    BOOK_SITE=_build/preview/toy pytest tests/book/test_toy_figure.py

Without Chromium or a built site these tests are skipped, unless ``CI`` is set: then they fail.
"""

import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from flatlib.widgets.live import script
from tools import browser as browsing
from tools.chapters import ROOT, BookError, Chapter, code_cells, execute, failed_checks, recorded
from tools.pages import every_page

expect.set_options(timeout=30_000)  # other tests share the cores


def pytest_collection_modifyitems(items):
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.book)


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="module")
def browser():
    if not browsing.chromium_path():
        unavailable("Chromium was not found: put it on PATH, or set CHROMIUM to it")
    with browsing.chromium() as chromium:
        yield chromium


@pytest.fixture(scope="session")
def site_folder():
    folder = ROOT / os.environ.get("BOOK_SITE", "_build/html")
    if not (folder / "index.html").is_file():
        unavailable(f"there is no site in {folder}: run `make book`")
    return folder


@pytest.fixture(scope="module")
def site(site_folder):
    if not (site_folder / "_static" / "vendor").is_dir():
        unavailable("the site was built without npm, so its pages need the network")
    with browsing.served(site_folder) as address:
        yield address


@pytest.fixture(params=every_page())
def file(request, site_folder):
    """The HTML file of each page in turn."""
    path = site_folder / f"{request.param}.html"
    if "BOOK_SITE" in os.environ and not path.exists():
        pytest.skip("not in this preview")
    return path


@pytest.fixture
def open_page(browser, site, site_folder):
    pages, problems = [], []

    def visit(name, *, width=browsing.DESK, theme="light", **screen):
        path = browsing.page_path(site_folder, name)
        pages.append(browsing.visit(browser, site, path, problems, width=width, theme=theme, **screen))
        assert not problems
        return pages[-1]

    yield visit
    for page in pages:
        page.close()
    assert not problems


@pytest.fixture(scope="module")
def run_js(browser):
    page = browser.new_page()

    def run(figure, function, argument=None):
        call = f"""async ([source, argument]) => {{
          const module = await import(URL.createObjectURL(new Blob([source], {{ type: "text/javascript" }})));
          return ({function})(module, argument);
        }}"""
        return page.evaluate(call, [script(figure), argument])

    yield run
    page.close()


@pytest.fixture(scope="session")
def edited():
    def run(name, replace=None, **parameters):
        notebook = Chapter(name).read()
        for old, new in (replace or {}).items():
            cell = next(cell for cell in code_cells(notebook) if old in cell.source)
            cell.source = cell.source.replace(old, new, 1)
        try:
            done = execute(name, notebook, parameters)
        except BookError as error:
            _, refused, reason = str(error).partition("This chapter cannot run with these settings. ")
            if not refused:
                raise
            return SimpleNamespace(results={}, failed=[], text="", refusal=reason.strip())
        outputs = [output for cell in code_cells(done) for output in cell.outputs]
        shown = [output.get("text") or "\n".join(map(str, output.data.values())) for output in outputs]
        results = {key: entry["value"] for key, entry in recorded(done).items()}
        return SimpleNamespace(results=results, failed=failed_checks(done), text="\n".join(shown), refusal="")

    return run
