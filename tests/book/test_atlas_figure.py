import json

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from flatlib import plots, trials
from flatlib.catalogue import JUDGED
from flatlib.widgets.atlas import atlas_figure

PICTURE = "(canvas) => canvas.toDataURL()"
CLOUDS = """(m, { cohorts, tests }) => tests.map((test) => test.datasets.map(({ cells }) => cells.map((cell) => {
  if (!cell) return null;
  const networks = m.networksOf(cohorts, cell);
  const [x, y] = ["x", "y"].map((key) => m.percentiles(networks, (n) => n[key]).map((place) => place - 50));
  const inner = (u, v) => u.reduce((sum, value, index) => sum + value * v[index], 0);
  return [networks.length, inner(x, y) / Math.sqrt(inner(x, x) * inner(y, y))];
})))"""


@pytest.fixture(scope="module")
def shipped():
    return atlas_figure().children[0].data


def number(text):
    return np.nan if text == "–" else float(text.replace("−", "-").replace(",", ""))


def cell(figure, measure, test):
    return figure.get_by_role("button", name=f"{measure}, {test}:")


def expect_chosen(figure, measure, test):
    expect(cell(figure, measure, test)).to_have_attribute("aria-pressed", "true")
    for control, label in {"Measure": measure, "What varies": test}.items():
        expect(figure.get_by_role("combobox", name=control).locator("option:checked")).to_have_text(label)


def test_the_data_are_small(shipped):
    assert len(json.dumps(shipped)) < 700_000


def test_every_cloud_holds_its_networks_and_slopes_as_its_number_says(shipped, run_js):
    every = [trial for card in trials.CARDS.values() for trial in card]
    for trial, datasets in zip(every, run_js("atlas", CLOUDS, shipped), strict=True):
        for dataset, clouds in zip(plots.DATASETS, datasets, strict=True):
            for measure, about, cloud in zip(JUDGED, shipped["measures"], clouds, strict=True):
                result = trials.judge(trial, dataset, measure)
                expected = result and [len(result.networks), pytest.approx(about["sign"] * result.mean, abs=0.03)]
                assert cloud == expected, (trial.name, dataset, measure)


def test_aligning_removes_the_offsets_of_resamples_and_keeps_the_gaps_between_groups(run_js):
    sizes = {(0, 0): 3, (0, 1): 1, (1, 0): 1, (1, 1): 3}
    networks = [{"resample": r, "group": g, "x": 100 * r + 10 * g} for (r, g), n in sizes.items() for _ in range(n)]
    found = run_js("atlas", "(m, networks) => m.aligned(networks, (n) => n.x)", networks)
    assert found == [50 + 10 * network["group"] for network in networks]


def test_the_line_through_two_clusters_that_overlap_is_nearly_level(run_js):
    points = [[x, 100 * high] for x, high in enumerate([0, 1, 0, 1, 0, 1, 0, 1, 0, 1])]
    assert run_js("atlas", "(m, points) => m.trend(points, 2)", points) == [[2, 40], [7, 60]]


def test_every_card_shows_pythons_numbers(open_page):
    figure = open_page("verdicts").locator(".flat-atlas")
    for dataset in plots.DATASETS:
        figure.get_by_role("combobox", name="Dataset").select_option(label=plots.label(dataset))
        for card in trials.CARDS:
            figure.get_by_role("button", name=card, exact=True).click()
            rows, columns = (figure.locator(f"th[scope={scope}]").all_inner_texts() for scope in ("row", "col"))
            values = [number(text) / 100 for text in figure.locator(".flat-cell").all_inner_texts()]
            shown = pd.DataFrame(np.reshape(values, (len(rows), -1)), rows, columns)
            expected = trials.scorecard(dataset, card).rename(plots.label)
            pd.testing.assert_frame_equal(shown, expected, atol=0.00501, rtol=0)


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_a_click_shows_that_cells_cloud_and_says_how_to_read_it(open_page, theme):
    figure, pictures = open_page("verdicts", theme=theme).locator(".flat-atlas"), set()
    main = {trial.name: trial for trial in trials.CARDS["Main"]}
    picks = [
        ("hessian_trace", "Poison", "falls to the right"),
        ("joint_bank", "Poison", "rises to the right"),
        ("joint_bank", "Width", "on the logits"),
        ("top_eigenvalue", "Seed", "a smaller set"),
    ]
    for measure, test, words in picks:
        cell(figure, plots.label(measure), test).click()
        expect_chosen(figure, plots.label(measure), test)
        expect(figure.locator(".flat-message")).to_contain_text(words)
        mean, ends, count = figure.locator("dd").all_inner_texts()
        result = trials.judge(main[test], "mnist", measure)
        expected = [result.mean, result.each.min(), result.each.max(), len(result.networks)]
        assert list(map(number, [mean, *ends.split(" to "), count])) == pytest.approx(expected, abs=0.00501)
        pictures.add(figure.locator("canvas").evaluate(PICTURE))
    assert len(pictures) == len(picks)


def test_the_list_turns_to_the_right_card_and_a_hole_is_explained(open_page):
    figure = open_page("verdicts").locator(".flat-atlas")
    figure.get_by_role("combobox", name="What varies").select_option(label="Stopping")
    figure.get_by_role("combobox", name="Measure").select_option("Top eigenvalue")
    expect_chosen(figure, "Top eigenvalue", "Stopping")
    expect(figure.get_by_role("button", name="Changes")).to_have_attribute("aria-pressed", "true")
    expect(figure.locator(".flat-message")).to_contain_text("never taken")


def test_the_card_is_one_tab_stop_and_the_arrows_move_within_it(open_page):
    page = open_page("verdicts")
    figure = page.locator(".flat-atlas")
    figure.get_by_role("button", name="Recipes").press("Tab")
    for key in ["Left", "Up", "Right", "Right", "Right", "Down", "Down", "Left", "Up"]:
        page.keyboard.press(f"Arrow{key}")
    expect_chosen(figure, "Top eigenvalue", "Width")
    expect(cell(figure, "Top eigenvalue", "Width")).to_be_focused()
    page.keyboard.press("Tab")
    expect(figure.get_by_role("combobox", name="What varies")).to_be_focused()


@pytest.mark.parametrize("width", [360, 390])
def test_on_a_phone_a_tapped_cell_stays_put_on_one_screen_with_its_cloud(open_page, width):
    page = open_page("verdicts", width=width, height=720, touch=True)
    figure = page.locator(".flat-atlas")
    canvas, target = figure.locator("canvas"), cell(figure, "Hessian trace", "Seed, wide")
    figure.evaluate("(figure) => scrollBy({ top: figure.getBoundingClientRect().top - 60, behavior: 'instant' })")
    before, picture = target.bounding_box(), canvas.evaluate(PICTURE)
    target.tap()
    expect_chosen(figure, "Hessian trace", "Seed, wide")
    assert canvas.evaluate(PICTURE) != picture
    assert target.bounding_box() == before
    assert min(before["width"], before["height"]) >= 24
    for part in (target, canvas):
        expect(part).to_be_in_viewport(ratio=0.99)
    for card in trials.CARDS:
        figure.get_by_role("button", name=card, exact=True).tap()
        assert page.evaluate("document.documentElement.scrollWidth") <= width
