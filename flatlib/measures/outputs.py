"""Find the class scores in whatever a model returns, and the classes in whatever labels it was given."""

import math
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import torch
from torch import Tensor
from torch.autograd.graph import Node

from ..checks import as_indices


class UnsupportedModel(ValueError):
    """A measure is not defined for this model, though others may be."""


def finite(values: Tensor, what: str = "output") -> Tensor:
    """Return values that a model holds or gave, unless it has diverged."""
    if not math.isfinite(values.detach().sum()) and not values.isfinite().all():  # the sum is quicker, but may overflow
        raise UnsupportedModel(f"model's {what} holds NaN or infinite values")
    return values


def agree(found: Tensor, expected: Tensor) -> bool:
    """Whether two results share a third of their digits: far more than chance gives, and fewer than rounding leaves."""
    return bool((found - expected).abs().max() <= torch.finfo(found.dtype).eps ** (1 / 3) * expected.abs().max())


def history(value: Tensor) -> Iterator[Node]:
    """The nodes of autograd's graph from which a tensor was computed."""
    waiting = [value.grad_fn]
    seen = set()
    while waiting:
        node = waiting.pop()
        if node is not None and node not in seen:
            seen.add(node)
            waiting += [parent for parent, _ in node.next_functions]
            yield node


def named_parts(output: object) -> Mapping[Hashable, Any]:
    """The parts of an output, by key or place."""
    if isinstance(output, Mapping):
        return output
    if isinstance(output, list | tuple):
        return dict(enumerate(output))
    return {"logits": getattr(output, "logits", output)}


def find_scores(output: object) -> Hashable:
    """The key of the class scores: ``logits``, or else that of the first part from which no other is computed.

    Parts of different shapes that both qualify, such as logits and a separate embedding, give None.
    """
    parts = {key: part for key, part in named_parts(output).items() if isinstance(part, Tensor)}
    if "logits" in parts or len(parts) == 1:
        return "logits" if "logits" in parts else next(iter(parts))
    parts = {key: part for key, part in parts.items() if part.grad_fn and part.ndim and not are_probabilities(part)}
    sources = {node for part in parts.values() for node in history(part) if node is not part.grad_fn}
    last = {key: part.shape for key, part in parts.items() if part.grad_fn not in sources}
    return next(iter(last)) if len(set(last.values())) == 1 else None


def are_probabilities(scores: Tensor) -> bool:
    """Whether scores came straight from a softmax or, when there is one for each input, a sigmoid."""
    reshaping = ("View", "Squeeze", "Reshape", "Select")
    names = (type(node).__name__ for node in history(scores))
    last = next((name for name in names if not name.startswith(reshaping)), "")
    if scores.numel() == len(scores):
        return last.startswith("Sigmoid")
    return last.startswith(("Softmax", "Exp", "Div")) and agree(scores.sum(1), torch.ones_like(scores[:, 0]))


def as_logits(scores: Tensor) -> Tensor:
    """A column for each class. A single logit is that of class 1, against 0 for class 0."""
    scores = scores.reshape(len(scores), -1)
    return torch.cat([torch.zeros_like(scores), scores], 1) if scores.shape[1] == 1 else scores


def as_targets(labels: Tensor | None, n_classes: int, name: str) -> Tensor:
    """What cross-entropy takes: a class for each row, or a row of probabilities."""
    if labels is None:
        raise ValueError(f'{name} are missing: pass them, or a loader of (inputs, labels) or of dicts with "labels"')
    if labels.shape[1:] != (n_classes,):
        return torch.tensor(as_indices(labels, name, below=n_classes))
    if labels.min() < 0 or (labels.double().sum(1) - 1).abs().max() > 0.01:
        raise ValueError(f"{name} must be classes, or rows of probabilities that sum to 1. For others, pass loss=")
    return labels.double()
