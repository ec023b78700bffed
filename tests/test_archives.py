import io
import subprocess
import sys
import tracemalloc
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from flatlib.data.archives import MOST_BYTES, read_arrays, read_headers


def saved(save=np.savez, **arrays):
    file = io.BytesIO()
    save(file, **arrays)
    return file


def header(shape, descr="|u1"):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(file, {"descr": descr, "fortran_order": False, "shape": shape})
    return file.getvalue()


def zipped(members, compression=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    array=hnp.arrays(hnp.scalar_dtypes() | hnp.unicode_string_dtypes(), hnp.array_shapes(min_dims=0, min_side=0)),
    save=st.sampled_from([np.savez, np.savez_compressed]),
)
def test_what_numpy_saves_is_read_back(array, save):
    file = saved(save, a=array.T, b=[1])
    assert read_headers(file)["a"] == (array.T.shape, array.dtype)
    assert read_arrays(file, ["a"])["a"].tobytes() == array.T.tobytes()


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_changed_byte_anywhere_is_harmless_or_refused(save):
    content = saved(save, a=np.arange(6.0)).getvalue()
    for place in range(len(content)):
        for bits in (1, 8, 255):
            changed = bytearray(content)
            changed[place] ^= bits
            try:
                found = read_arrays(io.BytesIO(changed), ["a"])["a"]
            except ValueError:
                continue
            assert found.tolist() == [0, 1, 2, 3, 4, 5]


def test_a_changed_header_of_a_long_array_is_refused():
    content = saved(a=np.arange(9000.0)).getvalue().replace(b"(9000,)", b"(8000,)")
    with pytest.raises(ValueError, match="a is damaged"):
        read_arrays(io.BytesIO(content), ["a"])


@pytest.mark.parametrize("version", [(2, 0), (3, 0)])
def test_later_versions_of_the_format_are_read(version):
    member = io.BytesIO()
    np.lib.format.write_array(member, np.arange(9000.0), version)
    assert np.array_equal(read_arrays(zipped({"a.npy": member.getvalue()}), ["a"])["a"], np.arange(9000))


def test_an_endless_header_is_not_unpacked():
    file = zipped({"a.npy": np.lib.format.magic(2, 0) + b"\xff" * 4 + bytes(2**24)})
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="a is damaged"):
            read_headers(file)
        assert tracemalloc.get_traced_memory()[1] < 2**21
    finally:
        tracemalloc.stop()


def test_other_files_in_the_archive_have_no_effect():
    strays = {"notes.txt": b"hello", "__MACOSX/._a.npy": b"\0\5\26\7", "a": b""}
    file = zipped({"a.npy": header((2,)) + bytes([7, 9]), **strays})
    assert list(read_headers(file)) == ["a"]
    assert read_arrays(file, ["a"])["a"].tolist() == [7, 9]


@pytest.mark.parametrize(
    ("file", "words"),
    [
        (zipped({"a.npy": header((10**12,))}), "limit is 1,024 MiB; save a with"),
        (zipped({"a.npy": header((10**12, 0))}), "limit"),
        (zipped({"a.npy": header((10**12,), "<U0")}), "limit"),
        (zipped({"a.npy": header((-(10**6), -(10**6)))}), "a is damaged"),
        (zipped({"a.npy": header((5,)) + b"1234"}), "a is damaged"),
        (zipped({"a.npy": b"text"}), "a is damaged"),
        (zipped({"a.npy": header((1,)) + b"1"}, zipfile.ZIP_BZIP2), "a is not compressed as NumPy"),
        (saved(a=np.zeros(2, [("inner", object)])), "a holds pickled objects"),
        (saved(b=[1]), "lacks a; it holds b"),
        (io.BytesIO(header((1,)) + b"1"), "not a whole .npz"),
    ],
)
def test_a_bad_archive_is_refused(file, words):
    with pytest.raises(ValueError, match=words):
        read_arrays(file, ["a"])


CAPPED = """
import resource, sys
from flatlib import data
from flatlib.cli.main import main
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
try:
    data.source(sys.argv[1])
except data.DataError as error:
    print(error)
sys.exit(main(["score", sys.argv[1]]))
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
def test_a_file_that_inflates_is_refused_under_a_cap_on_memory_and_time(tmp_path, monkeypatch):
    path, rows = tmp_path / "bomb.npz", 2 * MOST_BYTES // 2**20
    features = {"base_features": [[0], [1]], "base_labels": [0, 1], "probe_features": [[2]]}
    np.savez(path, inputs=[[0], [1]], labels=[0, 1], test_labels=np.zeros(rows), **features)
    with (
        zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("test_inputs.npy", "w", force_zip64=True) as member,
    ):
        member.write(header((rows, 2**20)))
        member.writelines(bytes(2**20) for _ in range(rows))
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")  # each thread reserves address space
    done = subprocess.run([sys.executable, "-c", CAPPED, path], capture_output=True, text=True, timeout=60)
    refusal = "bomb.npz: it unpacks to 2,048 MiB, and the limit is 1,024 MiB; save test_inputs"
    assert done.returncode and refusal in done.stdout and refusal in done.stderr, done.stderr
