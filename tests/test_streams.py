"""The streams are those that stored folders were made with, which are NumPy 2's."""

import hashlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flatlib import data, sample_bank
from flatlib._support.streams import Stream


def digest(*arrays):
    return hashlib.sha256(b"".join(each.astype("<i8").tobytes() for each in arrays)).hexdigest()[:16]


def test_the_books_bank_and_random_labels_need_no_generator(monkeypatch):
    monkeypatch.setattr(np.random, "default_rng", None)
    bank = sample_bank(128, 10)
    assert digest(bank.probes, bank.labels) == "34119887aa0049e5"
    assert digest(data.training_rows("random", 0, 10_000)[1], data.test_partition("random")[1]) == "aa5bc101e02ff047"


@pytest.mark.skipif(np.random.default_rng(0).choice(128, 16, False)[0] != 36, reason="this NumPy has other streams")
@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(0, 2**40), st.integers(1, 300), st.integers(1, 40), st.sampled_from([1, 2, 10, 26, 3 * 2**30]))
def test_they_are_numpys(seed, population, size, limit):
    ours, theirs, size = Stream(seed), np.random.default_rng(seed), min(size, population)
    for _ in range(3):
        assert ours.distinct(population, size) == theirs.choice(population, size, replace=False).tolist()
    assert np.array_equal(ours.integers(limit, 3000), theirs.integers(limit, size=3000))
