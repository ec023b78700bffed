"""Read a table that flatlib wrote, with every float as it was written."""

import io
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


def read_exactly(content: bytes, text: Iterable[str] = ()) -> "pd.DataFrame":
    """The table in a CSV file's bytes. The columns named in ``text`` stay text, whatever they hold.

    Python converts the floats. Before 3.1 pandas can miss their last bits, and from 3.1 its cure is deprecated.
    """
    import pandas as pd

    types = dict.fromkeys(text, str)
    floats = pd.read_csv(io.BytesIO(content), dtype=types).select_dtypes("floating").columns
    table = pd.read_csv(io.BytesIO(content), dtype=types | dict.fromkeys(floats, object))
    return table.astype(dict.fromkeys(floats, float)).copy()  # the copy joins the columns, which astype leaves apart
