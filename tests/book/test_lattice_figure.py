"""The lattice's JavaScript against flatlib.weakness, and its controls on the built page."""

import json
from itertools import combinations
from pathlib import Path

import pytest

from flatlib import weakness
from flatlib.widgets.lattice import lattice_data

GOLDEN = json.loads((Path(__file__).parents[1] / "golden" / "weakness.json").read_text(encoding="utf-8"))
VOCABULARY, TASK = GOLDEN["nondegenerate"], GOLDEN["child_task"]
NUMBERS = weakness.language(VOCABULARY["programs"], VOCABULARY["states"])
CHILD = weakness.task(NUMBERS, TASK["inputs"], TASK["outputs"])
ORDER = NUMBERS.statements


def positions(statements):
    return sorted(ORDER.index(frozenset(y)) for y in statements)


DATA = {
    "states": VOCABULARY["states"],
    "programs": VOCABULARY["programs"],
    "statements": [sorted(y) for y in ORDER],
    "task": {part: positions(TASK[part]) for part in ("inputs", "outputs")},
}


def readouts(figure):
    return dict(zip(figure.locator("dt").all_inner_texts(), figure.locator("dd").all_inner_texts(), strict=True))


def shown(figure):
    return frozenset(filter(None, readouts(figure)["Statement"].strip("{}").split(", ")))


def listed(figure):
    return figure.get_by_role("combobox").evaluate("(list) => list.selectedOptions[0].text").replace("\xa0", " ")


def picture(figure):
    return figure.locator("canvas").evaluate("(canvas) => canvas.toDataURL()")


def test_extensions_and_truth_sets_match_python(run_js):
    found = run_js("lattice", "(m, d) => d.statements.map((_, y) => [m.extension(d, [y]), m.truthSet(d, y)])", DATA)
    assert found == [[positions(NUMBERS.extension(y)), sorted(NUMBERS.truth_set(y))] for y in ORDER]


def test_policies_are_judged_as_in_python(run_js):
    found = run_js("lattice", "(m, d) => d.statements.map((_, y) => m.judge(d, y))", DATA)
    assert found == [
        {
            "missed": positions(CHILD.outputs - NUMBERS.extension(y)),
            "wrong": positions((CHILD.seen - CHILD.outputs) & NUMBERS.extension(y)),
            "buffer": positions(CHILD.buffer(y)),
            "correct": y in CHILD.policies,
        }
        for y in ORDER
    ]


def test_the_figures_data_holds_the_task_and_only_possible_presets(run_js):
    data = lattice_data(NUMBERS, [{"small", "large"}, {"prime"}, {"small"}], CHILD)
    assert [data["statements"][index] for index in data["presets"]] == [["small"]]
    assert lattice_data(NUMBERS, [])["presets"] == [0]
    correct = run_js("lattice", "(m, d) => d.statements.filter((_, y) => m.judge(d, y).correct)", data)
    assert set(map(frozenset, correct)) == set(CHILD.policies)


def test_the_arrow_keys_reach_every_statement(run_js):
    keys = "['ArrowUp', 'ArrowDown', 'ArrowLeft', 'ArrowRight', 'Tab']"
    moves = run_js("lattice", f"(m, d) => d.statements.map((_, y) => {keys}.map((key) => m.step(d, y, key)))", DATA)
    reached = {0}
    for _ in ORDER:
        reached |= {target for y in reached for target in moves[y][:4]}
    assert reached == set(range(len(ORDER)))
    for y, (_, _, left, right, tab) in zip(ORDER, moves, strict=True):
        assert ORDER[left] <= y <= ORDER[right]
        assert tab is None


@pytest.mark.parametrize("width", [300, 599, 600, 900])
def test_boxes_stay_inside_the_canvas_and_apart(run_js, width):
    letter = 6 if width < 600 else 7  # pixels, more than the page's fonts take
    boxes = run_js("lattice", f"(m, d) => m.layout(d, {width}, (line) => {letter} * line.length)", DATA)
    assert all(box["width"] / 2 <= box["x"] <= width - box["width"] / 2 for box in boxes)
    for a, b in combinations(boxes, 2):
        assert (
            2 * abs(a["x"] - b["x"]) > a["width"] + b["width"] or 2 * abs(a["y"] - b["y"]) > a["height"] + b["height"]
        )


def test_a_choice_in_the_list_has_its_own_picture_and_true_readouts(open_page):
    figure = open_page("weakness").locator(".flat-lattice").nth(1)
    pictures = {}
    for index in range(3, len(ORDER), 4):
        figure.get_by_role("combobox", name="Statement").select_option(index=index)
        y = shown(figure)
        pictures[y] = picture(figure)
        assert readouts(figure) == {
            "Statement": listed(figure),
            "Length": str(len(y)),
            "Weakness": str(NUMBERS.weakness(y)),
            "Correct": "yes" if y in CHILD.policies else "no",
            "Buffer": str(len(CHILD.buffer(y))),
        }
    assert len(set(pictures.values())) == len(ORDER[3::4])
    assert set(pictures) & set(CHILD.policies)


@pytest.mark.parametrize(("width", "theme"), [(1280, "light"), (360, "dark")])
def test_clicks_keys_and_presets_move_the_list_and_the_readouts(open_page, width, theme):
    page = open_page("weakness", width=width, theme=theme)
    figure, address = page.locator(".flat-lattice").first, page.url
    canvas = figure.locator("canvas")
    assert shown(figure) == {"even", "triple"}

    height = canvas.bounding_box()["height"]
    canvas.click(position={"x": 14, "y": (70 + height) / 2})  # the empty statement, alone in the first column
    assert (listed(figure), readouts(figure)["Weakness"]) == ("{}", "30")
    for key, expected in [("Right", "{even}"), ("Down", "{triple}"), ("Right", "{even, triple}"), ("Left", "{even}")]:
        before = picture(figure)
        canvas.press(f"Arrow{key}")
        assert readouts(figure)["Statement"] == listed(figure) == expected
        assert picture(figure) != before
    assert page.url.partition("?")[0] == address

    for preset in figure.locator(".flat-button").all():
        preset.click()
        assert readouts(figure)["Statement"] == listed(figure) == preset.inner_text()
        assert figure.locator("[aria-pressed=true]").all_inner_texts() == [preset.inner_text()]


def test_on_a_phone_the_buttons_the_lattice_and_the_list_share_a_screen(open_page):
    figures = open_page("weakness", width=390, height=720, touch=True).locator(".flat-lattice").all()
    assert len(figures) == 2
    for figure in figures:
        for preset in figure.locator(".flat-button").all():
            preset.tap()
            assert listed(figure) == preset.inner_text()
            top, bottom = (figure.locator(part).bounding_box() for part in (".flat-buttons", "select"))
            assert bottom["y"] + bottom["height"] - top["y"] <= 660
