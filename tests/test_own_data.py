import hashlib
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from flatlib import data, networks

RANDOM = np.random.default_rng(0)
BYTES, CLASSES = (
    RANDOM.integers(0, 256, (330, 3, 6, 5), dtype=np.uint8),
    np.r_[np.arange(300) // 100, np.arange(30) % 3],
)
PIXELS = BYTES.astype(np.float32) / 255


def arrays(inputs=PIXELS, labels=CLASSES):
    return {"inputs": inputs[:300], "labels": labels[:300], "test_inputs": inputs[300:], "test_labels": labels[300:]}


@pytest.fixture
def save(tmp_path):
    def save(**arrays):
        np.savez(tmp_path / "Mine.npz", **{name: array for name, array in arrays.items() if array is not None})
        return tmp_path / "Mine.npz"

    return save


def test_a_file_is_described_as_it_is_now(save):
    for labels, names in [(CLASSES, ("0", "1", "2")), (CLASSES % 2 * 2 - 1, ("-1", "1"))]:
        path = save(**arrays(labels=labels))
        expected = data.Source(str(path), names, (3, 6, 5), 300, hashlib.sha256(path.read_bytes()).hexdigest())
        assert data.source(path) == data.source(str(path)) == expected


def test_sorted_rows_are_shuffled_with_their_labels_in_an_order_that_never_changes(save):
    path = save(**arrays(np.arange(330) / 8), as_is=True)
    inputs, labels = data.training_rows(path, 0, 300)
    rows = (8 * inputs[:, 0]).astype(int)
    assert sorted(rows) == list(range(300)) and rows[:5].tolist() == [203, 266, 152, 9, 233]
    assert np.array_equal(labels, CLASSES[rows])
    assert set(data.split(path, child_size=20).child_labels) == {0, 1, 2}


@pytest.mark.parametrize(
    "form",
    [
        {},
        {"inputs": BYTES},
        {"inputs": BYTES.transpose(0, 2, 3, 1)},
        {"inputs": np.asfortranarray(PIXELS.astype(">f8"))},
        {"labels": CLASSES[:, None]},
        {"labels": CLASSES.astype(np.float16)},
        {"labels": CLASSES.astype(np.uint8) + 1},
        {"labels": np.eye(3)[CLASSES]},
        {"labels": np.eye(3, dtype=bool)[CLASSES]},
        {"labels": np.array(["ant", "bee", "émeu"])[CLASSES]},
        {"labels": np.array([b"ant", b"bee", "émeu".encode()])[CLASSES, None]},
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_rows(save, form):
    path, order = save(**arrays(**form), notes=["unused"]), np.random.RandomState(42).permutation(300)
    for (inputs, labels), rows in [(data.training_rows(path, 0, 300), order), (data.test_partition(path), np.s_[300:])]:
        assert np.array_equal(inputs, PIXELS[rows]) and np.array_equal(labels, CLASSES[rows])
        assert (inputs.dtype, labels.dtype, inputs.flags.c_contiguous) == (np.float32, np.int64, True)


@settings(derandomize=True, deadline=None, max_examples=20)
@given(names=st.lists(st.integers(-(10**9), 10**9), min_size=3, max_size=3, unique=True), absent=st.integers(0, 2))
def test_a_class_has_one_label_in_both_partitions(tmp_path_factory, names, absent):
    path, values = tmp_path_factory.mktemp("own") / "mine.npz", np.array(names)[CLASSES]
    kept = (np.arange(330) < 300) | (absent != CLASSES)
    np.savez(path, **arrays(CLASSES[kept], values[kept]))
    classes = data.source(path).class_names
    for inputs, labels in (data.training_rows(path, 0, 300), data.test_partition(path)):
        assert [classes[label] for label in labels] == [str(names[int(x)]) for x in inputs[:, 0]]


def test_the_scale_comes_from_the_training_rows_alone(save):
    path = save(**arrays(np.r_[np.arange(300) % 16, np.full(30, 30)].astype(np.uint8)))
    assert (data.training_rows(path, 0, 300)[0].max(), data.test_partition(path)[0].max()) == (1, 2)


def test_pixels_saved_as_floats_are_divided_as_bytes_are(save):
    path = save(**arrays(BYTES.astype(float)))
    assert data.source(path).scaling == "divided" and np.array_equal(data.test_partition(path)[0], PIXELS[300:])
    assert data.test_partition(save(**arrays(BYTES.astype(float)), as_is=True))[0].max() == 255


@settings(derandomize=True, deadline=None, max_examples=20)
@given(seed=st.integers(0, 999))
def test_columns_in_any_units_are_standardised_by_the_training_rows(tmp_path_factory, seed):
    rng, path = np.random.default_rng(seed), tmp_path_factory.mktemp("own") / "mine.npz"
    values = rng.normal(size=(330, 4))
    values[300:] += 5
    units = 10.0 ** rng.integers(-9, 9, 4)
    np.savez(path, **arrays(np.c_[(values + rng.choice([30, 1e6], 4)) * units, np.full(330, 2020)]))
    expected = (values[300:] - values[:300].mean(0)) / values[:300].std(0)
    np.testing.assert_allclose(data.test_partition(path)[0], np.c_[expected, np.zeros(30)], atol=1e-5)


@pytest.mark.parametrize("code", [1e4, -9999])
def test_a_few_wild_values_do_not_shrink_the_rest(save, code):
    values = np.random.default_rng(0).normal(size=(330, 4))
    values[:300:40] = code
    path = save(**arrays(values))
    assert 0.5 < data.test_partition(path)[0].std() < 1.5 and abs(data.training_rows(path, 0, 300)[0]).max() == 16


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [np.uint8, np.float64])
def test_landsat_in_its_own_units_trains_as_well_as_the_shipped_set(save, dtype):
    raw = [np.load(data.FOLDER / "vectors" / f"landsat-{part}.npz") for part in ("train", "test")]
    given = [each[key].astype(dtype) for each in raw for key in ("inputs", "labels")]
    path = save(**dict(zip(("x_train", "y_train", "x_test", "y_test"), given, strict=True)))
    parts, (inputs, labels) = data.split(path), data.test_partition(path)
    (trained,) = networks.train_cohort(parts.child_inputs, parts.child_labels, [0], n_classes=6)
    assert np.mean(trained.model(torch.tensor(inputs)).argmax(1).numpy() == labels) > 0.8


@pytest.mark.parametrize(
    "names",
    [
        "x_train y_train x_test y_test",
        "X_train Y_train X_test Y_test",
        "train_images train_labels test_images test_labels",
        "x y x_test y_test",
        "trainX trainY testX testY",
    ],
)
def test_the_usual_names_of_arrays_are_accepted_and_used_in_messages(save, names):
    given = dict(zip(names.split(), arrays().values(), strict=True))
    assert np.array_equal(data.test_partition(save(**given, val_images=[0]))[0], PIXELS[300:])
    with pytest.raises(data.DataError, match=f"but {names.split()[1]} has shape"):
        data.source(save(**given | {names.split()[1]: CLASSES}))
    with pytest.raises(data.DataError, match="has both .* and features"):
        data.source(save(**given, features=[0]))


def test_only_the_test_partition_reads_the_test_values(save, monkeypatch):
    path, read, read_array = save(**arrays(-PIXELS)), [], np.lib.format.read_array
    monkeypatch.setattr(np.lib.format, "read_array", lambda file, **_: read.append(file.name) or read_array(file))
    data.split(path, child_size=100, label_noise=0.1)
    assert read == ["inputs.npy", "labels.npy"]
    data.test_partition(path)
    assert read[2:] == ["test_inputs.npy", "test_labels.npy"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"test_labels": None}, "lacks test_labels"),
        ({"inputs": np.where(PIXELS[:300] == 1, np.nan, 0)}, ": inputs holds NaN"),
        ({"inputs": PIXELS[:300].astype(float) * 1e60}, "inputs holds values too large"),
        ({"inputs": np.full((300, 2), "a")}, "inputs must hold real numbers"),
        ({"inputs": np.float64(1)}, "inputs must hold rows"),
        ({"labels": CLASSES[:299]}, r"inputs has 300 rows, but labels has shape \(299,\)"),
        ({"labels": CLASSES[:300] / 2}, "labels must be classes.*0.5"),
        ({"labels": CLASSES[:300] * 1e30}, "labels must be classes"),
        ({"labels": np.r_[np.nan, CLASSES[1:300]]}, "labels holds NaN"),
        ({"labels": np.zeros(300)}, "from 2 to 10,000 classes, not 1"),
        (arrays(labels=np.full((330, 2), 0.5)), "labels has 2 columns but is not one-hot"),
        ({"test_inputs": PIXELS[:0], "test_labels": CLASSES[:0]}, "test_inputs must hold rows"),
        ({"test_inputs": PIXELS[300:, 0]}, r"test_inputs holds rows of shape \(6, 5\)"),
        ({"test_inputs": BYTES[300:]}, "test_inputs holds uint8"),
        ({"test_labels": CLASSES[301:]}, "test_inputs has 30 rows"),
        ({"test_labels": CLASSES[300:].astype(str)}, "labels holds numbers, but test_labels holds text"),
        ({"test_labels": CLASSES[300:].astype(object)}, "test_labels holds pickled objects"),
    ],
)
def test_a_bad_file_is_refused_at_the_start(save, change, words):
    with pytest.raises(data.DataError, match=f"Mine.npz.*{words}"):
        data.source(save(**arrays() | change))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"test_inputs": PIXELS[300:] + np.inf}, "test_inputs holds NaN or infinite"),
        ({"test_labels": CLASSES[300:] + 1}, "test_labels holds the class 3"),
    ],
)
def test_bad_test_values_are_refused_when_they_are_opened(save, change, words):
    path = save(**arrays() | change)
    assert data.source(path).n_classes == 3
    with pytest.raises(data.DataError, match=words):
        data.test_partition(path)


def test_too_few_rows_are_named_with_the_child_size_that_fits(save):
    with pytest.raises(ValueError, match="past the 300 training rows of .*Mine.npz.*at most 140"):
        data.split(save(**arrays()))


def test_a_file_that_cannot_be_read_is_named(tmp_path):
    zipfile.ZipFile(tmp_path / "empty.npz", "w").close()
    (tmp_path / "folder.npz").mkdir()
    for name, words in [("gone", "cannot read"), ("folder", "cannot read"), ("empty", "holds nothing")]:
        with pytest.raises(data.DataError, match=words):
            data.source(tmp_path / f"{name}.npz")
    with pytest.raises(ValueError, match="or an .npz file, not 'mine.csv'"):
        data.source(Path("mine.csv"))
