"""Which labellings one affine head can give to frozen features, decided with certificates. See docs/engine.md."""

from .certificates import Conflict, Verdict
from .feasibility import Feasibility, check_feasible
from .paths import Bank, sample_bank
from .scoring import BankScore, SaturationWarning, score_bank
