"""`pytest -n auto` runs as many tests side by side as the cores and the memory allow."""

import pytest

from tools import schedule


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    return schedule.workers(schedule.TEST_BYTES, spare=1)  # tests often wait for a browser or a process
