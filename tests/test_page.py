import re
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
import torch
from bs4 import BeautifulSoup
from markdown_it import MarkdownIt

from flatlib import page, plots


@pytest.fixture
def shown(monkeypatch):
    """The outputs that a cell would have, each as its MIME bundle plus its metadata."""
    outputs = []
    monkeypatch.setattr(page, "display", lambda data, raw, metadata=None: outputs.append({**data, "meta": metadata}))
    return outputs


def html(output):
    return BeautifulSoup(output["text/html"], "html.parser")


def test_say_drops_the_indentation_that_would_make_a_code_block(shown):
    page.say("""One $x$.

        Two.""")
    assert shown[0]["text/markdown"] == "One $x$.\n\nTwo."


@pytest.mark.parametrize(
    "text",
    [
        "- a\n  - b\n- c",
        "- a\n  - b",
        "1. a\n   1. b",
        "Found:\n\n- a\n    - b\n- c",
        "Found:\n\n        - a\n          - b\n        - c",
        "\n    - a\n      - b\n    ",
    ],
)
def test_say_keeps_a_nested_list(shown, text):
    page.say(text)
    rendered = BeautifulSoup(MarkdownIt().render(shown[0]["text/markdown"]), "html.parser")
    assert [item.text for item in rendered.select("li li")] == ["b"] and not rendered.select("pre")


def test_show_draws_each_panel_in_the_readers_colours(shown):
    with mpl.rc_context(plots.STYLE):
        left, right = plots.panel("Left", "x", "y"), plots.panel("Right", "x", "y")
        left.scatter([0], [0], color=plots.PAPER, edgecolor=plots.INK)
        page.show(left, right, caption="a < b", alt='Two "panels"')
    text = shown[0]["text/html"]
    figure = ElementTree.fromstring(text)
    assert len(figure.findall("div/{http://www.w3.org/2000/svg}svg")) == 2
    assert figure.find("div").get("aria-label") == 'Two "panels"'
    assert figure.find("figcaption").text == "a < b"
    ids = re.findall(r' id="(.+?)"', text)
    assert len(ids) == len(set(ids)) and set(re.findall(r'(?:href="|url\()#([^")]+)', text)) <= set(ids)
    assert "currentColor" in text and "--pst-color-background" in text
    assert plots.INK not in text and plots.PAPER not in text and "<style" not in text


@pytest.mark.parametrize("name", ["<b>x</b>", "$x^$", "=1+1", "{x}"])
def test_names_and_cells_of_a_table_stay_text(shown, name):
    page.table(pd.DataFrame({name: [name]}, index=pd.Index([name], name=name)), caption=name)
    table = html(shown[0])
    assert [cell.text for cell in table.select("th, td, figcaption") if cell.text.strip()] == [name] * 5
    assert not table.select("b")
    assert "mathjax_ignore" in table.figure["class"]


def test_the_names_of_every_level_stay_text_and_the_frame_is_unchanged(shown):
    index = pd.MultiIndex.from_tuples([("a", "b", "c")], names=["<b>row", None, 3])
    frame = pd.DataFrame([[1]], index, pd.Index(["d"], name="<b>column"))
    page.table(frame, "Caption")
    assert [cell.text for cell in html(shown[0]).select(".index_name") if cell.text.strip()] == [
        "<b>column",
        "<b>row",
        "3",
    ]
    assert (frame.index.names, frame.columns.names) == (["<b>row", None, 3], ["<b>column"])


def test_table_formats_numbers_and_leaves_out_a_counting_index(shown):
    frame = pd.DataFrame({"word": ["a", "b"], "share": [0.123456, np.nan], "loss": [1.23456, 2.0], "count": [1, 2000]})
    page.table(frame, "Named", {"share": "{:.1%}"})
    page.table(frame, "Shared", "{:.2f}")
    named, shared = ([cell.text for cell in html(output).select("tbody th, tbody td")] for output in shown)
    assert named == ["a", "12.3%", "1.23", "1", "b", "–", "2", "2000"]
    assert shared == ["a", "0.12", "1.23", "1", "b", "–", "2.00", "2000"]


def test_table_aligns_numbers_right_and_words_left(shown):
    page.table(pd.DataFrame({"word": ["apple", "2"], "number": [-1.5, np.nan], "text": ["+0.3", "[0, 1]"]}), "Caption")
    rules = re.findall(r"\.col(\d) \{\s*text-align: (\w+)", shown[0]["text/html"])
    assert dict(rules) == {"0": "left", "1": "right", "2": "right"}


def test_record_stores_plain_values_with_their_tolerance(shown):
    page.record(0.5, mean=np.float32(1.5), counts=np.arange(2), holds={"a": np.True_})
    assert shown[0]["meta"]["flatlib"] == {
        "mean": {"value": 1.5, "tolerance": 0.5},
        "counts": {"value": [0, 1], "tolerance": 0.5},
        "holds": {"value": {"a": True}, "tolerance": 0.5},
    }


@pytest.mark.parametrize("value", [np.nan, [np.inf], object()])
def test_record_names_a_result_that_it_cannot_store(shown, value):
    with pytest.raises(ValueError, match="spread"):
        page.record(fine=1, spread=value)


@pytest.mark.parametrize("tolerance", [-1, np.nan, np.inf])
def test_record_refuses_a_tolerance_that_would_check_nothing(shown, tolerance):
    with pytest.raises(ValueError, match="tolerance"):
        page.record(tolerance, mean=1)


def test_p_values_and_close_calls_are_recorded_with_their_kind_of_comparison(shown):
    page.record_p(0.5, q=0.01)
    page.record_close_calls(first="margin")
    assert [output["meta"]["flatlib"] for output in shown] == [
        {"q": {"value": 0.01, "tolerance": 0.5, "scale": "log"}},
        {"first": {"value": "margin", "tolerance": 0, "close_call": True}},
    ]


@pytest.mark.parametrize(
    ("holds", "passes"),
    [(True, True), (np.ones((2, 2), bool), True), (False, False), ([True, False], False), ([], False)],
)
def test_a_check_is_silent_or_quotes_its_sentence(shown, holds, passes):
    page.check("a <b> c", holds)
    assert shown[0]["meta"]["flatlib_check"] == {"sentence": "a <b> c", "holds": passes}
    assert ("“a <b> c”" in html(shown[0]).text) != passes


def test_a_check_refuses_a_number_which_would_nearly_always_pass(shown):
    with pytest.raises(ValueError, match="truth values"):
        page.check("It rises", -0.3)


@pytest.mark.parametrize("value", [0, 11, 2.5, "3"])
def test_a_setting_out_of_range_is_named_without_a_traceback(value):
    page.require_count(1, 10, fine=10)
    with pytest.raises(page.SettingError) as refusal:
        page.require_count(1, 10, fine=1, size=value)
    (line,) = refusal.value._render_traceback_()
    assert line.endswith(f"size must be a whole number from 1 to 10, not {value!r}.")


def test_no_zero_keeps_a_sign(shown):
    page.table(pd.DataFrame({"x": [-0.001, -0.05], "y": ["-0.0 to 1.2", "a-0"]}), "Caption", "{:.2f}")
    page.say("From -0.00 (-0.05) to +0% in 2020-01.")
    assert [cell.text for cell in html(shown[0]).select("td")] == ["0.00", "0.0 to 1.2", "−0.05", "a-0"]
    assert shown[1]["text/markdown"] == "From 0.00 (−0.05) to 0% in 2020-01."


def test_a_requirement_may_be_a_tensor():
    page.require(torch.ones(2) > 0, "unseen")
    with pytest.raises(page.SettingError, match="too small"):
        page.require(torch.tensor(0.0) > 0, "too small")


def test_a_scorecard_writes_hundredths_and_colours_them_by_side():
    values = pd.DataFrame({"joint_bank": [0.9, np.nan], "$mine$": [-0.26, 0.5]}, ["mnist", "other"])
    axes = plots.scorecard(values, middle=0.5, reach=0.5, bold=values > 0.8)
    assert [text.get_text() for text in axes.texts] == ["90", "−26", "–", "50"]
    assert [text.get_weight() for text in axes.texts] == ["bold", "normal", "normal", "normal"]
    assert [cell.get_linewidth() for cell in axes.patches] == [1, 0, 0, 0]
    colours = [cell.get_facecolor() for cell in axes.patches]
    assert [mpl.colors.to_hex(colour) for colour in colours[:2]] == [plots.BLUE, plots.ORANGE]
    assert [colour[3] for colour in colours] == pytest.approx([0.48, 0.6, 0, 0])
    assert [name.get_text() for name in axes.get_xticklabels()] == ["Joint bank score", "$mine$"]
