"""Imitate another processor by moving the book's inputs in their last bit. A chapter's kernel runs this file first."""

import numpy as np
from numpy.typing import NDArray

from flatlib import data, toy
from flatlib._support.checks import Ints


def nudge(seed: int) -> None:
    """From now on each input but black may be off in its last bit, and the toy's distances in their last few."""
    levels = data._scaled(np.resize(np.arange(256, dtype=np.uint8), data.N_PIXELS))[0, :256]
    moves = np.random.default_rng(seed).integers(-1, 2, 256, dtype=np.int32) * (levels > 0)
    moved = (levels.view(np.int32) + moves).view(np.float32)
    vectors = data._vectors
    squared_length = toy._squared_length
    factor = 1 + seed * np.finfo(float).eps

    def scaled(images: NDArray[np.uint8]) -> data.Pixels:
        return moved[images.reshape(-1, data.N_PIXELS)]

    def moved_vectors(dataset: str, partition: str, rows: slice) -> tuple[data.Pixels, Ints]:
        inputs, labels = vectors(dataset, partition, rows)
        bits = inputs.view(np.int32)
        return (bits + moves[bits % 256] * (inputs != 0)).view(np.float32), labels

    data._scaled = scaled
    data._vectors = moved_vectors
    toy._squared_length = lambda pairs: squared_length(pairs) * factor
