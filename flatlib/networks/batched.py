"""The fast path: plain SGD on many ReLU MLPs at once, stacked into batched matrix products."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from .settings import Training, is_checked, verdict

MOST_INPUTS = 10_000  # the Gram matrix then takes 400 MB


def applies(training: Training, n_inputs: int) -> bool:
    plain = (training.architecture, training.optimiser, training.momentum) == ("mlp", "sgd", 0)
    return plain and n_inputs <= MOST_INPUTS


@torch.no_grad()
def train(
    models: Sequence[nn.Module], generators: Sequence[torch.Generator], x: Tensor, y: Tensor, training: Training
) -> list[tuple[int, bool]]:
    """Train the models in place. Return each one's number of epochs, and whether it met the stopping rule."""
    stack = _Stack(x, y, [torch.stack(group) for group in zip(*(model.parameters() for model in models), strict=True)])
    running = list(range(len(models)))
    ends = {}
    for epoch in range(1, training.max_epochs + 1):
        shuffles = torch.stack([torch.randperm(len(x), generator=generators[index]) for index in running])
        for batch in shuffles.split(min(training.batch_size, len(x)), dim=1):
            stack.step(batch, training)
        if not is_checked(training, epoch):
            continue
        fitted, done = verdict(training, epoch, _forward(stack.outputs, stack.later)[-1], y)
        for place in done.nonzero().flatten().tolist():
            for parameter, value in zip(models[running[place]].parameters(), stack.parameters(place), strict=True):
                parameter.copy_(value)
            ends[running[place]] = epoch, bool(fitted[place])
        if done.all():
            break
        if done.any():
            running = [index for index, stop in zip(running, done.tolist(), strict=True) if not stop]
            stack.keep(~done)
    return [ends[index] for index in range(len(models))]


class _Stack:
    """The networks still in training. Their tensors are stacked along the first axis.

    SGD only ever adds multiples of the inputs to the first layer, so that layer is held as
    ``decay * start + coefficients.T @ [inputs, 1]``. Its outputs on all the inputs are then kept up to date through
    the inputs' Gram matrix, which costs far less than a product with the pixels while inputs are few.
    """

    def __init__(self, x: Tensor, y: Tensor, parameters: list[Tensor]) -> None:
        self.x = x
        self.y = y
        self.gram = (x @ x.T).add_(1)
        self.decay = 1.0
        self.start = parameters[:2]
        self.outputs = torch.stack([torch.addmm(b, x, w.T) for w, b in zip(*self.start, strict=True)])
        self.coefficients = torch.zeros_like(self.outputs)
        self.later = parameters[2:]
        # Freeing one large block makes glibc keep smaller ones for reuse. Without it, page faults halve the speed.
        torch.empty(30 * 2**20, dtype=torch.uint8)

    def step(self, batch: Tensor, training: Training) -> None:
        """One update, where ``batch[k]`` lists the inputs that network ``k`` sees."""
        rows = (batch + len(self.x) * torch.arange(len(batch))[:, None]).flatten()
        gram = self.gram.index_select(0, batch.flatten()).view(*batch.shape, -1)
        first = self.outputs.flatten(0, 1).index_select(0, rows).view(*batch.shape, -1)
        labels = self.y[batch]
        delta, gradients = _backward(first, self.later, labels)
        if training.sam_radius:
            shift = gram.gather(2, batch[:, None].expand(-1, batch.shape[1], -1)) @ delta
            norm = ((shift * delta).sum((1, 2)) + sum(g.flatten(1).square().sum(1) for g in gradients)).sqrt()
            reach = torch.where(norm > 1e-12, training.sam_radius / norm, 0)
            probe = [p + reach.view(-1, *[1] * (g.ndim - 1)) * g for p, g in zip(self.later, gradients, strict=True)]
            delta, gradients = _backward(first + reach[:, None, None] * shift, probe, labels)

        rate = training.learning_rate
        shrink = 1 - training.learning_rate * training.weight_decay
        if shrink != 1:
            self.decay *= shrink
            for tensor in (self.outputs, self.coefficients, *self.later):
                tensor.mul_(shrink)
        self.outputs.baddbmm_(gram.mT, delta, alpha=-rate)
        coefficients = self.coefficients.flatten(0, 1).numpy()
        coefficients[rows.numpy()] -= delta.mul_(rate).flatten(0, 1).numpy()  # quicker than torch's index_add_
        for parameter, gradient in zip(self.later, gradients, strict=True):
            parameter.sub_(gradient, alpha=rate)

    def parameters(self, k: int) -> list[Tensor]:
        """Network ``k`` as ordinary weights and biases."""
        weight, bias = (self.decay * tensor[k] for tensor in self.start)
        added = self.coefficients[k]
        return [weight + added.T @ self.x, bias + added.sum(0), *(tensor[k] for tensor in self.later)]

    def keep(self, mask: Tensor) -> None:
        self.outputs = self.outputs[mask]
        self.coefficients = self.coefficients[mask]
        self.start = [t[mask] for t in self.start]
        self.later = [t[mask] for t in self.later]


def _forward(first: Tensor, later: list[Tensor]) -> list[Tensor]:
    """From the first layer's outputs: each later layer's inputs, then the logits."""
    values = []
    for weight, bias in zip(later[::2], later[1::2], strict=True):
        values.append(first.relu())
        first = torch.baddbmm(bias[:, None], values[-1], weight.mT)
    return [*values, first]


def _backward(first: Tensor, later: list[Tensor], labels: Tensor) -> tuple[Tensor, list[Tensor]]:
    """The gradient of the mean loss in the first layer's outputs, and in the later layers' parameters."""
    *activations, logits = _forward(first, later)
    delta = logits.mT.softmax(1).scatter_(1, labels[:, None], -1.0, reduce="add").div_(labels.shape[1]).mT
    gradients: list[Tensor] = []
    for activation, weight in zip(activations[::-1], later[-2::-2], strict=True):
        gradients[:0] = [delta.mT @ activation, delta.sum(1)]
        delta = torch.ops.aten.threshold_backward(delta @ weight, activation, 0)  # ReLU's derivative
    return delta, gradients
