"""Which columns of a table of runs follow an outcome."""

from .analysis import report_table
from .columns import find_columns
from .result import Report

__all__ = ["Report", "find_columns", "report_table"]
