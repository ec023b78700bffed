"""Which columns of a table of runs follow an outcome."""

from .analysis import report_table
from .result import Report
