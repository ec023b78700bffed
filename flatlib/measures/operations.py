"""The form in which a model's operations run: in one precision, and with derivatives that are true twice over."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

Keywords = dict[str, object]


def _weight_norm(direction: Tensor, length: Tensor, axis: int) -> Tensor:
    return direction * length / torch.norm_except_dim(direction, 2, axis)


def _hardsigmoid(values: Tensor, inplace: bool = False) -> Tensor:
    result = functional.relu6(values + 3) / 6
    return values.copy_(result) if inplace else result


def _embedding(tokens: Tensor, weight: Tensor, **options: Any) -> Tensor:
    return functional.embedding(tokens, weight, max_norm=options["max_norm"], norm_type=options["norm_type"])


def _embedding_bag(tokens: Tensor, weight: Tensor, offsets: Tensor | None, **options: Any) -> Tensor:
    places = torch.arange(tokens.numel(), device=tokens.device)
    starts = places[:: tokens.shape[1]] if offsets is None else offsets[: len(offsets) - options["include_last_offset"]]
    kept = tokens.flatten() != (-1 if options["padding_idx"] is None else options["padding_idx"])
    vectors = _embedding(tokens.flatten(), weight, **options)
    if options["per_sample_weights"] is not None:
        vectors = vectors * options["per_sample_weights"].reshape(-1, 1)
    bags = (torch.bucketize(places, starts.contiguous(), right=True) - 1)[:, None].expand_as(vectors)
    empty = vectors.new_zeros(len(starts), weight.shape[1])
    rule = options["mode"].replace("max", "amax")
    return empty.scatter_reduce(0, bags[kept], vectors[kept], rule, include_self=False)


# PyTorch gives these no second derivative, a wrong one, or a gradient that is altered for training's sake.
SPELT_OUT: dict[object, Callable[..., Tensor]] = {
    torch._weight_norm: _weight_norm,
    functional.hardsigmoid: _hardsigmoid,
    functional.embedding: _embedding,
    functional.embedding_bag: _embedding_bag,
}
CASTS: dict[object, torch.dtype] = {
    Tensor.float: torch.float32,
    Tensor.half: torch.float16,
    Tensor.bfloat16: torch.bfloat16,
}


class PlainOperations(TorchFunctionMode):
    """While this is on, nothing is computed in less than ``dtype``, and ``copies`` stand in for their originals.

    PyTorch's attention layers see that a mode is on, and skip the fast path that training never takes.
    """

    def __init__(self, dtype: torch.dtype, copies: dict[int, Tensor]) -> None:
        self.dtype = dtype
        self.copies = copies
        self.cut = False  # whether any value has been taken out of autograd's sight, as by detach or a custom Function
        self.narrower = set(CASTS.values()) - {dtype}

    def __torch_function__(
        self, func: Callable[..., object], types: object, args: Sequence[object] = (), kwargs: Keywords | None = None
    ) -> object:
        if func in CASTS:
            args = (args[0], CASTS[func])
            func = Tensor.to
        target = bool(args) and getattr(func, "__name__", "").endswith("_")  # its first argument may be written to
        if target:
            args = [self.copies.get(id(args[0]), args[0]), *map(self._widened, args[1:])]
        else:
            args = [*map(self._widened, args)]
        keywords = {key: self._widened(value) for key, value in (kwargs or {}).items() if key != "out"}
        result = SPELT_OUT.get(func, func)(*args, **(kwargs or {}) | keywords)
        if args and isinstance(args[0], Tensor) and args[0].requires_grad and isinstance(result, Tensor | float):
            self.cut |= isinstance(result, float) or (result.is_floating_point() and not result.requires_grad)
        return result if target else self._widened(result)

    def _widened(self, value: object) -> object:
        if isinstance(value, Tensor):
            value = self.copies.get(id(value), value)
            return value.to(self.dtype) if value.dtype in self.narrower else value
        if type(value) is list or type(value) is tuple:
            return type(value)(map(self._widened, value))
        narrow = value is torch.FloatTensor or (isinstance(value, torch.dtype) and value in self.narrower)
        return self.dtype if narrow else value


class Watching(PlainOperations):
    """Changes no operation. It counts the values that are made, and notes the coarsest type among them."""

    n_values = 0
    eps = 0.0

    def __torch_function__(
        self, func: Callable[..., object], types: object, args: Sequence[object] = (), kwargs: Keywords | None = None
    ) -> object:
        result = func(*args, **kwargs or {})
        given = {id(each if each._base is None else each._base) for each in args if isinstance(each, Tensor)}
        for made in result if type(result) is tuple else [result]:
            if isinstance(made, Tensor) and made.is_floating_point() and given.isdisjoint(map(id, (made, made._base))):
                self.n_values += made.numel()
                self.eps = max(self.eps, torch.finfo(made.dtype).eps)
                if func is functional.scaled_dot_product_attention:  # its weights are held when it is differentiated
                    self.n_values += 3 * made[..., 0].numel() * made.shape[-2]
        return result


@contextmanager
def plain_settings(model: nn.Module, device: torch.device) -> Iterator[None]:
    """Set aside the caller's gradient mode, autocast and compilation, and leave the random generators as they were."""
    with ExitStack() as stack:
        stack.enter_context(torch.random.fork_rng([] if device.type == "cpu" else [device], device_type=device.type))
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.enable_grad())
        stack.enter_context(torch.autocast(device.type, enabled=False))
        if "torch._dynamo" in sys.modules:  # otherwise nothing is compiled, and importing it takes seconds
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        if any(isinstance(module, nn.RNNBase) for module in model.modules()):  # cuDNN's have no second derivative
            stack.callback(setattr, torch.backends.cudnn, "enabled", torch.backends.cudnn.enabled)
            torch.backends.cudnn.enabled = False
        yield
