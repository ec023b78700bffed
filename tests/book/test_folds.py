"""Solutions, checks, printed output and tables of verdicts, on a one-chapter book built with the real tools."""

import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tools import vendor
from tools.browser import DESK, PHONE
from tools.chapters import ROOT

CHAPTER = """# %% [markdown]
# # A small book

# %% tags=["parameters"]
n = 2

# %%
from flatlib import page

print("A first line.", flush=True)
print("A second line, which is far too long for the screen of any phone unless it wraps round.")

# %% [markdown]
# ::::{dropdown} The lemmas
# :::{div} flat-verdicts
# | Claim | What we found | Verdict |
# |---|---|---|
# | Doubling a whole number gives an even number | Twice two is four, which is even | Reproduced |
# | Every even number is a square | Two is not the square of a whole number | Not reproduced |
# :::
# ::::
#
# **Exercise.** Double the number.

# %% [markdown] tags=["solution"]
# The answer in words: two is even.

# %% tags=["solution"]
print("Doubled:", 2 * n)

# %% [markdown]
# After the solution.

# %% tags=["checks"]
page.check("two is even", n % 2 == 0)

# %% tags=["checks"]
page.check("Twice two is four", 2 * n == 4)

# %% tags=["hide-input"]
page.record(n=n)
"""


@pytest.fixture(scope="module")
def site_folder(tmp_path_factory):
    book = tmp_path_factory.mktemp("book")
    shutil.copytree(ROOT / "tools", book / "tools")
    if scripts := vendor.fetch():
        shutil.copytree(scripts, book / scripts.relative_to(ROOT))
    shutil.copy(ROOT / "_config.yml", book)
    (book / "_toc.yml").write_text("format: jb-book\nroot: chapters/index\n")
    (book / "chapters").mkdir()
    (book / "chapters" / "references.bib").touch()
    (book / "chapters" / "index.py").write_text(CHAPTER)
    subprocess.run([sys.executable, "-m", "tools.book", "build"], cwd=book, check=True)
    return book / "_build" / "html"


def test_one_click_opens_a_solutions_words_code_and_output(open_page):
    page = open_page("index", whole=True)
    parts = [page.get_by_text("The answer in words"), *page.locator(".tag_solution pre").all()]
    assert [part.is_visible() for part in parts] == [False] * 3
    expect(page.get_by_text("After the solution")).to_be_visible()
    page.get_by_text("Show the solution").click()
    assert [part.is_visible() for part in parts] == [True] * 3


def test_the_checks_share_a_fold_of_their_own(open_page):
    page = open_page("index", whole=True)
    assert "page.check" not in page.locator("article").inner_text()
    page.get_by_text("Show the checks").click()
    shown = page.locator("article").inner_text()
    assert (shown.count("page.check"), shown.count("page.record")) == (2, 0)
    expect(page.get_by_text("Hide the checks")).to_be_visible()


def test_printed_lines_form_one_quiet_block_that_wraps_on_a_phone(open_page):
    printed = open_page("index", whole=True, width=PHONE).locator(".output.stream pre").first
    assert len(printed.inner_text().strip().splitlines()) == 2
    assert printed.evaluate("(block) => block.scrollWidth <= block.clientWidth")
    expect(printed).to_have_css("background-color", "rgba(0, 0, 0, 0)")


@pytest.mark.parametrize(("width", "columns"), [(DESK, 3), (PHONE, 1)])
def test_verdicts_in_a_dropdown_are_rows_on_a_desk_and_cards_on_a_phone(open_page, width, columns):
    page = open_page("index", whole=True, width=width)
    expect(page.locator(".flat-verdicts")).to_be_hidden()
    page.get_by_text("The lemmas").click()
    boxes = [cell.bounding_box() for cell in page.locator(".flat-verdicts td").all()]
    assert len({box["x"] for box in boxes}) == columns
    assert max(box["x"] + box["width"] for box in boxes) <= width
    expect(page.locator(".sd-dropdown")).to_have_css("box-shadow", "none")
