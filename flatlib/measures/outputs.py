"""Find the class scores in whatever a model returns, and the classes in whatever labels it was given."""

import math
from collections.abc import Container, Hashable, Iterator, Mapping
from typing import Any

import torch
from torch import Tensor
from torch.autograd.graph import Node
from torch.utils._pytree import TreeSpec, tree_flatten

from .._support.checks import as_indices

FAILURES = (RuntimeError, TypeError, ValueError, LookupError, AttributeError, AssertionError)  # of the caller's code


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


def history(*values: Tensor, before: Container[Node] = ()) -> Iterator[Node]:
    """The nodes of autograd's graph from which tensors were computed, as far back as any that were made ``before``."""
    waiting = [value.grad_fn for value in values]
    seen = set()
    while waiting:
        node = waiting.pop()
        if node is not None and node not in seen and (node not in before or not node.next_functions):
            seen.add(node)
            waiting += [parent for parent, _ in node.next_functions]
            yield node


def sources(*values: Tensor, before: Container[Node] = ()) -> set[Tensor]:
    """The weights, or other leaves, that a gradient from these tensors would reach."""
    return {node.variable for node in history(*values, before=before) if hasattr(node, "variable")}


def named_parts(output: object) -> Mapping[Hashable, Any]:
    """The parts of an output, by name or place."""
    if isinstance(output, Mapping):
        return output
    if isinstance(output, list | tuple):
        return dict(zip(getattr(output, "_fields", range(len(output))), output, strict=True))
    return {name: getattr(output, name) for name in ("loss", "logits") if hasattr(output, name)} or {"logits": output}


def unpacked(output: object) -> tuple[list[Any], TreeSpec]:
    """All that an output holds, however deeply, with the plan that puts it together again."""
    parts, plan = tree_flatten(output)
    return (parts, plan) if any(isinstance(part, Tensor) for part in parts) else tree_flatten(dict(named_parts(output)))


def find_scores(output: object, n_rows: int) -> Hashable:
    """The key of the class scores: ``logits``, or else that of the one part from which no other is computed.

    It is None if there are several such parts, or if another has the same shape and is not its probabilities.
    """
    parts = {key: part for key, part in named_parts(output).items() if isinstance(part, Tensor) and part.ndim}
    if "logits" in parts or len(parts) == 1:
        return "logits" if "logits" in parts else next(iter(parts))
    parts = {key: part for key, part in parts.items() if part.is_floating_point() and len(part) == n_rows}
    raw = {key: part for key, part in parts.items() if not are_probabilities(part, squashing(part))}
    shapes = [part.shape for part in raw.values()]
    parts = {key: part for key, part in parts.items() if part.grad_fn and (key in raw or part.shape not in shapes)}
    earlier = {node for part in parts.values() for node in history(part) if node is not part.grad_fn}
    last = [key for key, part in parts.items() if part.grad_fn not in earlier]
    return last[0] if len(last) == 1 and shapes.count(parts[last[0]].shape) <= 1 else None


def squashing(scores: Tensor) -> bool | None:
    """Whether a softmax or a sigmoid went into these scores. None if they come straight from a layer."""
    names = [type(node).__name__ for node in history(scores)]
    last = next((name for name in names if not name.startswith(("View", "Squeeze", "Reshape", "Select"))), "")
    if last.startswith(("Addmm", "Mm", "Convolution")):
        return None
    return any(name.startswith(("Softmax", "Sigmoid")) for name in names)


def are_probabilities(scores: Tensor, squashed: bool | None) -> bool:
    """Whether scores that no layer gave lie in about [0, 1], and were squashed, stand alone, or sum to about 1."""
    if squashed is None or not ((scores - 0.5).abs() <= 0.51).all():
        return False
    rows = scores.detach().reshape(len(scores), -1)
    return squashed or rows.shape[1] == 1 or bool(((rows.sum(1) - 1).abs() < 0.1).all())


def as_logits(scores: Tensor) -> Tensor:
    """A column for each class. A single logit is that of class 1, against 0 for class 0."""
    scores = scores.reshape(len(scores), -1)
    return torch.cat([torch.zeros_like(scores), scores], 1) if scores.shape[1] == 1 else scores


def as_targets(labels: Tensor | None, n_classes: int, name: str) -> Tensor:
    """What cross-entropy takes: a class for each row, or a row of probabilities."""
    if labels is None:
        raise ValueError(f'{name} are missing: pass them, or a loader of (inputs, labels) or of dicts with "labels"')
    if labels.shape[1:] != (n_classes,):
        if labels.is_signed() and (labels < 0).any():
            raise ValueError(f"{name} must not be negative. To ignore -100, pass loss=torch.nn.CrossEntropyLoss()")
        return torch.tensor(as_indices(labels, name, below=n_classes))
    if labels.min() < 0 or (labels.double().sum(1) - 1).abs().max() > 0.01:
        raise ValueError(f"{name} must be classes, or rows of probabilities that sum to 1. For others, pass loss=")
    return labels.double()
