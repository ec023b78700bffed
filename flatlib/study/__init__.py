"""Sealed, resumable studies and sweeps. The layout of their folders is in ``docs/studies.md``."""

from .protocol import Protocol
from .results import Cohort, verify
from .run import cached_cohort, run_study
from .seal import SealError
from .sweep import run_sweep
