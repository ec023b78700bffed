"""Floats as text: read back exactly from a table that flatlib wrote, and written for a reader."""

import io
import re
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


def signs(text: str) -> str:
    """Give the numbers in a text true minus signs, and take the sign off any that rounded to zero.

    >>> signs("from -0.00 to -0.05")
    'from 0.00 to −0.05'
    """
    unsigned = re.sub(r"(?<![^\s(])[-+−](?=0(?:\.0+)?(?![.,]?\d))", "", text)
    return re.sub(r"(?<![^\s(])-(?=\d)", "−", unsigned)


def number(value: float, form: str = ".2f") -> str:
    """Format a number for a title or a sentence: with a true minus sign, and with no sign on a zero.

    >>> number(-0.354), number(-0.001), number(0.2, "+.0%")
    ('−0.35', '0.00', '+20%')
    """
    return signs(format(value, form))
