import numpy as np
import pandas as pd
import pytest

from flatlib import data
from flatlib._support.floats import read_exactly
from flatlib.study.storage import csv_bytes

pytestmark = pytest.mark.filterwarnings("error::DeprecationWarning", "error::FutureWarning")


def test_every_float_is_read_as_it_was_written():
    random = np.random.default_rng(0)
    values = random.normal(size=2000) * 10.0 ** random.integers(-300, 300, 2000)
    values = [*values.tolist(), 5e-324, -0.0, np.inf, -np.inf]
    table = read_exactly(csv_bytes([{"value": value} for value in values]))
    assert table["value"].to_numpy().tobytes() == np.array(values).tobytes()


def test_other_columns_keep_their_types_and_blanks():
    content = b"seed,fitted,reason,score,empty,stop\n1,True,slow,0.5,,0.10\n2,False,,,,3\n"
    expected = {
        "seed": [1, 2],
        "fitted": [True, False],
        "reason": ["slow", np.nan],
        "score": [0.5, np.nan],
        "empty": [np.nan, np.nan],
        "stop": ["0.10", "3"],
    }
    pd.testing.assert_frame_equal(read_exactly(content, text=["stop", "absent"]), pd.DataFrame(expected))


def test_a_stored_sweep_is_read_without_a_warning():
    assert data.results("settings")["test_accuracy"].between(0, 1).any()
