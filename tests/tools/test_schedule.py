"""Chapters side by side, on small books made in a temporary folder."""

import json
from types import SimpleNamespace

import pytest

from tools import schedule
from tools.chapters import BookError, Chapter

GIGABYTE = 2**30
SOURCE = """# %% tags=["parameters"]
n = 1

# %%
import json, os, pathlib, time
log = pathlib.Path({log!r})
before = sorted(path.stem for path in log.glob("*.done"))
(log / "{name}.began").touch()
{code}
_ = (log / "{name}.done").write_text(json.dumps([before, os.environ["LOKY_MAX_CPU_COUNT"]]))
"""
MEET = """for _ in range(1200):
    if len(list(log.glob("[ab].began"))) == 2:
        break
    time.sleep(0.1)
else:
    raise TimeoutError("the other chapter never began")"""


def machine(monkeypatch, cores, free, limit=None):
    monkeypatch.setattr(schedule.resources, "usable_cores", lambda: cores)
    monkeypatch.setattr(schedule.resources, "memory_limit", lambda: limit and limit * GIGABYTE)
    monkeypatch.setattr(schedule.resources.psutil, "virtual_memory", lambda: SimpleNamespace(available=free * GIGABYTE))


def book(root, **codes):
    (root / "chapters").mkdir()
    for name, code in codes.items():
        Chapter(name, root).source.write_text(SOURCE.format(log=str(root), name=name, code=code))
    first, *rest = ({"file": f"chapters/{name}"} for name in codes)
    (root / "_toc.yml").write_text(json.dumps({"format": "jb-book", "root": first["file"], "chapters": rest}))
    return [Chapter(name, root) for name in codes]


@pytest.mark.parametrize(
    ("cores", "free", "limit", "count"), [(2, 64, None, 2), (16, 7, None, 3), (16, 64, 4, 2), (8, 64, 1, 1)]
)
def test_the_cores_the_free_memory_and_a_containers_limit_each_bound_the_workers(
    monkeypatch, cores, free, limit, count
):
    machine(monkeypatch, cores, free, limit)
    assert schedule.workers(2 * GIGABYTE) == count


@pytest.mark.parametrize(("cores", "free", "count"), [(2, 64, 3), (2, 5, 2), (1, 64, 1)])
def test_a_spare_worker_needs_memory_and_several_cores(monkeypatch, cores, free, count):
    machine(monkeypatch, cores, free)
    assert schedule.workers(2 * GIGABYTE, spare=1) == count


@pytest.mark.slow
def test_the_cohorts_go_first_the_quoting_pages_last_and_the_rest_together(tmp_path, monkeypatch):
    machine(monkeypatch, 2, 64)
    schedule.run_all(book(tmp_path, index="# records.read()", a=MEET, cohort="", b=MEET))
    seen = {path.stem: json.loads(path.read_text()) for path in tmp_path.glob("*.done")}
    together = [["cohort"], "1"]
    assert seen == {"cohort": [[], "2"], "a": together, "b": together, "index": [["a", "b", "cohort"], "2"]}


@pytest.mark.slow
def test_a_failure_is_named_and_stops_the_build(tmp_path, monkeypatch):
    machine(monkeypatch, 1, 64)
    with pytest.raises(BookError, match="(?s)c failed.*ZeroDivisionError"):
        schedule.run_all(book(tmp_path, index="# records.read()", a="", b="", c="1 / 0"))
    assert [path.stem for path in tmp_path.glob("*.began")] == ["c"]
