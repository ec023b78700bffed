"""The Python side of the kernel: its memory, its warm start, and calls short enough for Ctrl-C to be felt."""

from functools import cached_property

import numpy as np

from .._support.checks import Floats, Ints
from . import kernel
from .certificates import RESOLUTION, Answer, Conflict, weighted_conflict

WORK_PER_CALL = 2e8  # multiplications, about a tenth of a second
STEPS_PER_UNKNOWN = 100  # the iteration limit; a solve usually takes one or two


class Driver:
    """Runs the kernel on the first points of one list, which is a fixed base followed by the current path."""

    def __init__(self, n_base: int, n_inputs: int, n_classes: int, width: int, resolution: float = RESOLUTION) -> None:
        self.resolution = resolution
        self.n_base = n_base
        self.shape = (n_inputs, n_classes, width)
        self.warm = False
        self.problem = kernel.empty_problem(*self.shape)

    def load(self, start: int, points: Floats, labels: Ints) -> None:
        """Write labelled points into the list, from position ``start``."""
        place = slice(start, start + len(labels))
        self.problem.points[place] = points
        self.problem.columns[:, place] = points.T
        self.problem.labels[place] = labels
        self.problem.closeness[place] = np.vecdot(points, points) ** -0.5

    def solve(self, n: int) -> Answer:
        """The kernel's unchecked answer for the first ``n`` points, starting from its solution for the base."""
        if n > self.n_base and not self.warm:
            self.solve(self.n_base)
        start, active = self._sets
        _, n_classes, width = self.shape
        kernel.copy_set(start, active)
        status = kernel.PAUSED
        steps_left = STEPS_PER_UNKNOWN * n_classes * width
        while status == kernel.PAUSED and steps_left > 0:
            steps = min(steps_left, int(WORK_PER_CALL / (active.basis.size + self.problem.points.size)) + 10)
            status = kernel.advance(self.problem, n, active, self.resolution, steps)
            steps_left -= steps
        if n == self.n_base:
            self.warm = True
            if status == kernel.SEPARATED:
                kernel.copy_set(active, start)
        if status == kernel.SEPARATED:
            return active.head[: n_classes * width].reshape(n_classes, width).copy()
        return _conflict(active) if status == kernel.CLASHED else None

    def suspects(self, ends: Ints, head: Floats, depth: int) -> Ints:
        """Trials of each probe's label against up to ``depth`` classes that ``head`` prefers, shortest prefix first."""
        trials = np.empty((depth * (ends[-1] - self.n_base), 3), np.int64)
        return trials[: kernel.list_suspects(self.problem, self.n_base, ends, head.ravel(), depth, trials)]

    def screen(self, trials: Ints) -> Conflict | None:
        """The first unchecked conflict among trials (n, a, b): classes a and b alone, in the first n points."""
        pair, rows, active = self._pair
        affordable = int(10 * WORK_PER_CALL / (active.basis.size + pair.points.size))
        steps = min(STEPS_PER_UNKNOWN * self.shape[2], affordable)  # a trial cut short only misses a shortcut
        at_once = affordable // (10 * self.shape[2]) + 1
        for first in range(0, len(trials), at_once):
            some = trials[first : first + at_once]
            if kernel.screen(self.problem, some, pair, rows, active, self.resolution, steps) == kernel.CLASHED:
                return _conflict(active)
        return None

    @cached_property
    def _sets(self) -> tuple[kernel.ActiveSet, kernel.ActiveSet]:
        return kernel.empty_set(*self.shape), kernel.empty_set(*self.shape)

    @cached_property
    def _pair(self) -> tuple[kernel.Problem, Ints, kernel.ActiveSet]:
        n, _, width = self.shape
        return kernel.empty_problem(n, 2, width), np.zeros(n, np.int64), kernel.empty_set(n, 2, width)


def _conflict(active: kernel.ActiveSet) -> Conflict:
    size = active.size[0]
    return weighted_conflict(active.inputs[:size], active.rivals[:size], active.weights[:size])
