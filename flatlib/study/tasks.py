"""The jobs that workers do. They take and return values, so a worker needs no shared disk."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import SupportsFloat

import numpy as np
import torch
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from .. import data
from ..bank import Bank, BankScore, Verdict
from ..bank.scoring import diagnose
from ..catalogue import PAPER_COMPARATORS, TABLE
from ..checks import Floats, Ints
from ..measures import head_features
from ..measures.agreement import agreement_of
from ..networks import Trained, train_cohort
from . import canary
from .batches import Batch, unpack
from .layout import Made, Row, Seal, add_reason
from .protocol import FEATURES, Protocol
from .provenance import made_by
from .seal import open_test

COMPARATORS = {  # the measures that every study has, besides the score and the loss
    name: TABLE[name] for name in (*PAPER_COMPARATORS, "margin_min", "margin_median")
}
TEST_ROWS = 1_000  # run through a network at once
_TURN = threading.RLock()

Sample = tuple[data.Pixels, Ints]


@contextmanager
def alone() -> Iterator[None]:
    """Run on one thread, so that sums are taken in the same order wherever the task runs."""
    with _TURN, threadpool_limits(1):
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(threads)


def train_part(protocol: Protocol, split: data.Split, seeds: range) -> bytes:
    """Train and measure some of a cohort's networks, and return them as the content of an ``.npz`` file."""
    with alone():
        bank = protocol.bank()
        trained = train_cohort(split.child_inputs, split.child_labels, seeds, protocol, n_classes=bank.n_classes)
        rows, verdicts, predictions = zip(*(measure(one, protocol, split, bank) for one in trained), strict=True)
        made = Made(made_by=made_by(), definitions=definitions(protocol))
    tensors = zip(*(one.model.state_dict().values() for one in trained), strict=True)
    weights = [torch.stack(each).numpy() for each in tensors]
    return bytes(Batch(list(rows), np.array(verdicts), np.array(predictions), weights, made))


def definitions(protocol: Protocol) -> Row:
    """The row that this process gives the canary, when it trains and measures as for this protocol."""
    small = canary.miniature(protocol)
    split, bank = canary.problem()
    with alone():
        (trained,) = train_cohort(split.child_inputs, split.child_labels, [0], small, n_classes=bank.n_classes)
        row, _, predictions = measure(trained, small, split, bank)
    return row | {"agreement": agreement_of(np.stack([predictions, np.sort(predictions)]))[0]}


def evaluate_part(
    protocol: Protocol, seal: Seal, part: bytes, holdout: Sample, test: Sample | None
) -> list[dict[str, float]]:
    """The accuracies of each network of a sealed part. A shipped ``test`` partition is not sent, but opened here."""
    samples = {"holdout_accuracy": holdout, "test_accuracy": test or open_test(protocol.dataset, seal, part)}
    batch = unpack(part)
    with alone(), torch.no_grad():
        models = (batch.model(protocol, index) for index in range(len(batch.rows)))
        return [{name: _accuracy(model, *sample) for name, sample in samples.items()} for model in models]


def _accuracy(model: torch.nn.Module, inputs: data.Pixels, labels: Ints) -> float:
    predictions = torch.cat([model(rows).argmax(1) for rows in torch.tensor(inputs).split(TEST_ROWS)])
    return float(np.mean(predictions.numpy() == labels))


def measure(
    trained: Trained, protocol: Protocol, split: data.Split, bank: Bank
) -> tuple[Row, NDArray[np.integer], Ints]:
    """One network's row, verdicts, and predictions on the anchors and probes. A diverged one has blanks and -1."""
    row: Row = {key: getattr(trained, key) for key in ("seed", "epochs", "fitted", "diverged")}
    scores = ["train_loss", "feature_rank", "dead_features", "joint_bank", "joint_bank_upper", "unresolved"]
    survival = [f"survival_{order}" for order in bank.orders]
    row |= dict.fromkeys([*scores, *survival, *COMPARATORS, "probe_confidence"])
    further = {name: TABLE[name] for name in protocol.measures if name not in (*row, "agreement")}
    row |= dict.fromkeys([*further, *(column for layer in protocol.more_layers for column in _layer_columns(layer))])
    inputs = np.concatenate([split.child_inputs, split.anchor_inputs, split.probe_inputs])
    n_child = len(split.child_inputs)
    n_base = n_child + len(split.anchor_inputs)
    verdicts = np.full((len(bank.probes), len(survival)), Verdict.UNRESOLVED, np.int8)
    predictions = np.full(len(inputs) - n_child, -1)
    if trained.diverged:
        return row, verdicts, predictions

    model = trained.model
    row["train_loss"] = trained.train_loss

    def score_at(layer: str, column: str) -> tuple[Floats, BankScore]:
        features = head_input if layer == FEATURES else head_features(model, inputs, layer=layer)
        base_labels = np.concatenate([split.child_labels, predictions[: n_base - n_child]])
        score, _ = diagnose(features[:n_base], base_labels, features[n_base:], bank)
        if score.reason:
            add_reason(row, column, score.reason)
        return features, score

    with _or_blank(row, "joint_bank"):
        head_input = head_features(model, inputs)
        weight, bias = (parameter.detach().double() for parameter in model[-1].parameters())
        logits = torch.from_numpy(head_input) @ weight.T + bias
        predictions = logits[n_child:].argmax(1).numpy()
        row["probe_confidence"] = float(logits[n_base:].softmax(1).amax(1).mean())
        features, score = score_at(protocol.layer, "joint_bank")
        verdicts = score.verdicts
        row.update(
            zip(survival, (verdicts == Verdict.FEASIBLE).mean(0).tolist(), strict=True),
            feature_rank=int(score.feature_rank),
            dead_features=int((~features.any(0)).sum()),
            joint_bank=float(score.lower),
            joint_bank_upper=float(score.upper),
            unresolved=int((verdicts == Verdict.UNRESOLVED).sum()),
        )
    more_layers = protocol.more_layers if predictions[0] >= 0 else ()  # a score needs the anchors' predictions
    for layer in more_layers:
        columns = _layer_columns(layer)
        with _or_blank(row, columns[0]):
            _, score = score_at(layer, columns[0])
            row.update(zip(columns, (float(score.lower), float(score.upper), int(score.feature_rank)), strict=True))
    for name, function in (COMPARATORS | further).items():
        with _or_blank(row, name):
            row |= _cells(name, function(model, split.child_inputs, split.child_labels))
    return row, verdicts, predictions


def _layer_columns(layer: str) -> list[str]:
    return [f"{column}_at_{layer}" for column in ("joint_bank", "joint_bank_upper", "feature_rank")]


def _cells(name: str, result: SupportsFloat) -> dict[str, float]:
    """A result's cells. The paper's measures have a further column only when it says something: an estimate's error."""
    if not math.isfinite(result):
        raise ValueError(f"its value is {float(result)}")
    if name in COMPARATORS and not getattr(result, "standard_error", 0):
        return {name: float(result)}
    return TABLE[name].cells(result)


@contextmanager
def _or_blank(row: Row, name: str) -> Iterator[None]:
    """Let a measure fail for this network alone, and say why in its row."""
    try:
        yield
    except (ValueError, RuntimeError, ArithmeticError) as error:
        add_reason(row, name, str(error))
