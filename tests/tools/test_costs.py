"""The wait for a chapter's first figure, read from papermill's clock."""

import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

from tools.costs import first_figure

STILL = {"text/html": '<figure class="flat-figure"></figure>'}
LIVE = {"application/vnd.jupyter.widget-view+json": {"model_id": "a"}}
TABLE = {"text/html": '<figure class="flat-table"></figure>'}


def run_showing(*outputs):
    """A run whose cells take ten seconds each and show one output each."""
    cells = []
    for index, data in enumerate(outputs):
        clock = {"start_time": f"2026-01-01T00:00:{index}0+00:00", "end_time": f"2026-01-01T00:00:{index + 1}0+00:00"}
        cells.append(new_code_cell(metadata={"papermill": clock}, outputs=[new_output("display_data", data)]))
    return new_notebook(cells=cells)


@pytest.mark.parametrize(
    ("outputs", "seconds"), [((TABLE, STILL, LIVE), 20), ((LIVE, STILL), 10), (({}, TABLE, LIVE), 30), ((TABLE,), None)]
)
def test_the_wait_ends_with_the_first_cell_that_draws(outputs, seconds):
    assert first_figure(run_showing(*outputs)) == seconds
