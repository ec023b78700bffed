"""Random whole numbers that every NumPy gives alike, for what stored folders depend on.

NumPy keeps the raw bits of PCG64 the same for good, but may change what ``default_rng`` makes of them. These are the
numbers that its ``integers`` and ``choice`` make in NumPy 2.
"""

from itertools import count

import numpy as np

from .checks import Ints

WORD = 2**32


class Stream:
    def __init__(self, seed: int) -> None:
        bits = np.random.PCG64(seed)
        blocks = (bits.random_raw(1024).astype("<u8").view("<u4").tolist() for _ in count())
        self._words = (word for block in blocks for word in block)

    def below(self, limit: int) -> int:
        """One of ``range(limit)``, by Lemire's rejection method."""
        while limit > 1:
            number, remainder = divmod(next(self._words) * limit, WORD)
            if remainder >= WORD % limit:
                return number
        return 0

    def integers(self, limit: int, size: int) -> Ints:
        return np.fromiter((self.below(limit) for _ in range(size)), np.int64, size)

    def distinct(self, limit: int, size: int) -> list[int]:
        """Some of ``range(limit)``, by Floyd's sampling and then a shuffle."""
        drawn: dict[int, None] = {}
        for top in range(limit - size, limit):
            number = self.below(top + 1)
            drawn[top if number in drawn else number] = None
        chosen = list(drawn)
        for place in range(size - 1, 0, -1):
            other = self.below(place + 1)
            chosen[place], chosen[other] = chosen[other], chosen[place]
        return chosen
