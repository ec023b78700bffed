"""Each number in a verdict stands in the section that the verdict links to, on the built pages."""

import os
import re
from functools import cache

import pytest
from docutils.nodes import make_id

from flatlib.claims import CLAIMS
from tests.book.reading import soup
from tools.chapters import all_chapters, executed, recorded

NUMBER = re.compile(r"(?<![\w.])−?\d+(?:,\d{3})*(?:\.\d+)?%?")


def numbers(text):
    return set(NUMBER.findall(text))


@cache
def article(path):
    """What a reader sees of a page without opening its code."""
    page = soup(path).article
    for node in page.select(".cell_input, script, style, svg, .section-number"):
        node.extract()
    return page


def section(page, label):
    """The text under the heading that holds ``label``."""
    node = page.find(id=make_id(label))
    return node and (node if node.name == "section" else node.find_parent("section")).get_text(" ")


@pytest.fixture(scope="module")
def built(site_folder):
    """The pages of the site, or of a preview, and what their runs recorded."""
    paths = {chapter: site_folder / "chapters" / f"{chapter.name}.html" for chapter in all_chapters()}
    paths = {chapter: path for chapter, path in paths.items() if path.exists() and not chapter.reads_records()}
    book = {each.name: {key: e["value"] for key, e in recorded(executed(each)).items()} for each in paths}
    return [article(path) for path in paths.values()], book


@pytest.mark.parametrize("claim", CLAIMS.values(), ids=CLAIMS)
def test_a_claims_numbers_stand_in_its_sections(claim, built):
    pages, book = built
    sections = {label: next(filter(None, (section(page, label) for page in pages)), None) for label in claim.evidence}
    if "BOOK_SITE" in os.environ and not all(sections.values()):
        pytest.skip("not in this preview")
    assert sections
    assert not [label for label, text in sections.items() if not text]
    for label, words in claim.found(book).items():
        assert not numbers(words) - numbers(sections[label]), f"{label} lacks numbers from: {words}"
    assert not numbers(claim.caveat), "a caveat's numbers belong in the evidence"


def test_the_verdicts_show_this_builds_numbers_and_link_to_their_sections(site_folder, built):
    if "BOOK_SITE" in os.environ:
        pytest.skip("a preview reads the baselines")
    for name in ("index", "verdicts"):
        assert "in this build" in article(site_folder / "chapters" / f"{name}.html").text
    rows = article(site_folder / "chapters" / "verdicts.html").select(".flat-verdicts tbody tr")
    assert len(rows) == len(CLAIMS)
    shown = {row.td.text.split(": ", bool(row.td.em))[-1].replace("’", "'"): row.select("td") for row in rows}
    for claim in CLAIMS.values():
        _, evidence, verdict = shown[claim.text]
        assert numbers(evidence.text) == numbers(" ".join(claim.found(built[1]).values()))
        assert [link["href"].partition("#")[2] for link in evidence.select("a")] == list(map(make_id, claim.evidence))
        assert verdict.strong.text.lower() == claim.grade(built[1])
        assert ("close call" in verdict.text) == claim.close_call


def test_a_verdicts_link_leads_to_its_number(open_page):
    if "BOOK_SITE" in os.environ:
        pytest.skip("a preview has no links between pages")
    page = open_page("verdicts")
    row = page.locator("tr", has_text=CLAIMS["score-follows-accuracy"].text)
    quoted = NUMBER.findall(row.inner_text())[:2]
    row.get_by_role("link").first.click()
    page.wait_for_url("**/stats.html#statistics-correlations")
    assert set(quoted) <= numbers(page.locator("section:has(> #statistics-correlations)").inner_text())
