"""Sweeps on a real Dask scheduler and workers, which these tests start on the loopback address."""

import json
import os
import subprocess

import pytest

from flatlib import run_sweep

if not os.environ.get("CI"):
    pytest.importorskip("distributed")
pytestmark = pytest.mark.slow

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
NO_FLATLIB = "import sys; sys.modules['flatlib'] = None"
OTHER_SOURCE = "from flatlib._support import code; code.behaviour = lambda *_, **__: 'other'"
OTHER_MARGIN = "from flatlib.study.tasks import COMPARATORS as C; C['spectral_margin'] = C['margin_median']"
STUCK = "import time, flatlib.study.tasks as T; T.train_cohort = lambda *_, **__: (open('begun', 'w'), time.sleep(999))"


class Cluster:
    """A scheduler, and a way to start its workers and a sweep. ``preload`` is code for the new process to run first."""

    def __init__(self, folder, start, until, preload="import sys"):
        self.folder, self.start = folder, start
        found = folder / "scheduler.json"
        options = [*LOOPBACK, "--port", 0, "--scheduler-file", found, "--preload", preload]
        self.scheduler = start("distributed.cli.dask_scheduler", *options, stderr=subprocess.DEVNULL)
        until(lambda: self.scheduler.poll() or (found.exists() and found.read_text().rstrip().endswith("}")))
        self.address = json.loads(found.read_text())["address"]

    def worker(self, home, preload="import sys"):
        (self.folder / home).mkdir()
        options = [self.address, *LOOPBACK, "--nthreads", 1, "--no-nanny", "--preload", preload]
        return self.start("distributed.cli.dask_worker", *options, cwd=self.folder / home, stderr=subprocess.DEVNULL)

    def sweep(self, path):
        command = ["flatlib", "sweep", path, "--out", "out", "--scheduler", self.address]
        return self.start(*command, cwd=self.folder, stderr=subprocess.PIPE, env=os.environ | {"TQDM_DISABLE": "1"})


def error_of(sweep):
    lines = sweep.communicate(timeout=300)[1].splitlines()
    assert sweep.returncode == 1 and len(lines) == 1, lines
    return lines[0]


def test_a_cluster_that_loses_a_worker_gives_the_local_files(design, own, tmp_path, start, until, contents):
    import distributed

    text = "networks = 8\npaths = 16\nmax_epochs = 60\n[[vary]]\nresample = [0, 1]\nsam_radius = [0, 0.05]\n"
    text += '[[vary]]\ndataset = "landsat"\nnetworks = 2\nmomentum = 0.5\nlabel_noise = 0.2\n'
    text += '[[vary]]\ndataset = "mine.npz"\nchild_size = 40\nnetworks = 1\narchitecture = "cnn"\noptimiser = "adam"\n'
    path = design(text + 'learning_rate = 0.01\nlayer = "logits"\nmeasures = ["sam_sharpness"]\nfirst_seed = 7')
    run_sweep(path, tmp_path / "local", jobs=1)
    cluster = Cluster(tmp_path, start, until)
    no_own_files = "from flatlib.data import own_data; own_data.load = None"
    workers = [cluster.worker(home, no_own_files) for home in ("first", "second")]
    with distributed.Client(cluster.address, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=300)
        sweep = cluster.sweep(path)
        until(lambda: list(tmp_path.glob("out/*/weights/*.npz")) and all(client.processing().values()))
        workers[0].kill()
        assert not (tmp_path / "out/sweep.csv").exists()
        assert sweep.wait(300) == 0
    assert contents(tmp_path / "out") == contents(tmp_path / "local")
    assert not contents(tmp_path / "first") and not contents(tmp_path / "second")


def test_a_sweep_waits_for_workers_and_refuses_late_ones_with_other_code(design, tmp_path, start, until):
    import distributed

    path, cluster = design("networks = 1\npaths = 2\nmax_epochs = 10"), Cluster(tmp_path, start, until)
    cases = [(OTHER_SOURCE, "same flatlib"), (OTHER_MARGIN, "other definitions"), (NO_FLATLIB, "same flatlib")]
    with distributed.Client(cluster.address, set_as_default=False) as client:
        for index, (preload, words) in enumerate(cases):
            sweep = cluster.sweep(path)
            assert "has no workers: waiting" in sweep.stderr.readline()
            worker = cluster.worker(f"worker-{index}", preload)
            assert words in error_of(sweep)
            assert not list(tmp_path.glob("out/*/weights/*.npz"))
            worker.kill()
            until(lambda: not client.nthreads())


@pytest.mark.parametrize("busy", [False, True])
def test_a_lost_scheduler_is_named(design, tmp_path, start, until, busy):
    cluster = Cluster(tmp_path, start, until)
    sweep = cluster.sweep(design("networks = 1"))
    sweep.stderr.readline()
    if busy:
        cluster.worker("worker", STUCK)
        until(lambda: sweep.poll() or (tmp_path / "worker/begun").exists())
    cluster.scheduler.kill()
    assert f"the scheduler at {cluster.address} was lost" in error_of(sweep)


def test_a_scheduler_without_flatlib_is_named(design, tmp_path, start, until):
    assert "lacks this flatlib" in error_of(Cluster(tmp_path, start, until, NO_FLATLIB).sweep(design("networks = 1")))
