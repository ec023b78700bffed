import numpy as np
import pytest
import torch

from flatlib._support import checks


@pytest.mark.parametrize(
    "value",
    [
        [[1, 2], [3, 4]],
        np.array([[1, 3], [2, 4]], dtype=np.float16).T,
        torch.tensor([[1, 2], [3, 4]], dtype=torch.bfloat16, requires_grad=True),
        [torch.tensor([1.0, 2], requires_grad=True), torch.tensor([3.0, 4])],
    ],
)
def test_every_kind_of_array_becomes_contiguous_float64(value):
    array = checks.as_floats(value, "x", 2)
    assert array.tolist() == [[1, 2], [3, 4]]
    assert array.dtype == np.float64 and array.flags.c_contiguous


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ([0, np.nan], "NaN"),
        ([0, -1], "negative"),
        ([0.5], "whole"),
        ([3], "below 3"),
        (["a"], "real numbers"),
        ([[0, 1], [2]], "rectangular"),
        ([[0, 1], [2, 0]], "1-dimensional"),
    ],
)
def test_bad_labels_name_the_argument_and_the_cause(value, cause):
    with pytest.raises(ValueError, match=f"labels.*{cause}"):
        checks.as_indices(value, "labels", below=3)


def test_a_column_of_whole_floats_passes_as_labels():
    assert checks.as_indices([[2.0], [0.0]], "labels").tolist() == [2, 0]


@pytest.mark.parametrize("value", [1000, 1e3, np.float32(1000), np.int16(1000)])
def test_a_count_may_be_any_whole_number(value):
    count = checks.as_count(value, "n", most=1000)
    assert (count, type(count)) == (1000, int)


@pytest.mark.parametrize("value", [0, 2.5, np.inf, np.nan, True, np.True_, "3", None, 1001, 1e300, 10**400])
def test_a_bad_count_is_named(value):
    with pytest.raises(ValueError, match="n must be (a whole number of at least 1|at most 1,000), not"):
        checks.as_count(value, "n", most=1000)
