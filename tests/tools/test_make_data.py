import shutil

import numpy as np

from flatlib import data
from tools import make_data


def test_a_dataset_can_be_added_without_making_the_others_again(tmp_path, monkeypatch):
    folder = shutil.copytree(data.FOLDER / "vectors", tmp_path / "vectors")
    monkeypatch.setattr(data, "FOLDER", tmp_path)
    monkeypatch.setitem(data.DATASETS, "tiny", data.Source("tiny", ("even", "odd"), (2,), 4))
    files = make_data.vectors("tiny", np.arange(12).reshape(6, 2), np.arange(6) % 2, np.arange(4), axis=0)
    make_data.write(folder, files)
    assert data.test_partition("tiny")[1].tolist() == [0, 1]
    assert data.test_partition("landsat")[0].shape == (2000, 36)
