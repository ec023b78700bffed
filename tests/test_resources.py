import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from flatlib._support import resources


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"memory.max": "max"}, None),
        ("0::/", {"memory.max": "2000"}, 2000),
        ("0::/pod/box", {"pod/memory.max": "3000", "pod/box/memory.max": "max"}, 3000),
        ("0::/box", {"box/memory.max": "3000", "box/memory.high": "2500"}, 2500),
        ("4:memory:/box", {"memory/box/memory.limit_in_bytes": "1000"}, 1000),
    ],
)
def test_the_tightest_control_group_limit_is_found(tmp_path, monkeypatch, membership, files, expected):
    monkeypatch.delenv("MEM_LIMIT", raising=False)
    for name, text in {"proc/self/cgroup": membership, **{f"sys/fs/cgroup/{k}": v for k, v in files.items()}}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert resources.memory_limit(tmp_path) == expected


@pytest.mark.parametrize(("cores", "gigabytes", "jobs"), [("", 1, 1), ("", 2, 2), ("0.5", 16, 1), ("4", 16, 4)])
def test_workers_fit_a_small_container_on_a_large_host(monkeypatch, cores, gigabytes, jobs):
    monkeypatch.setattr(resources.loky, "cpu_count", lambda: 64)
    monkeypatch.setattr(resources, "memory_limit", lambda: gigabytes * 2**30)
    monkeypatch.setattr(resources.psutil, "virtual_memory", lambda: SimpleNamespace(available=2**40))
    monkeypatch.setenv("CPU_LIMIT", cores)
    assert resources.default_jobs() == jobs


def test_workers_fit_a_host_with_many_cores_and_little_memory(monkeypatch):
    monkeypatch.setattr(resources, "usable_cores", lambda: 64)
    monkeypatch.setattr(resources, "memory_limit", lambda: None)
    monkeypatch.setattr(resources.psutil, "virtual_memory", lambda: SimpleNamespace(available=3 * 2**30))
    assert resources.default_jobs() == 4


@pytest.mark.slow
@pytest.mark.parametrize("before", ["import torch", ""])
def test_threads_follow_the_limit_whenever_torch_is_loaded(before):
    code = f"{before}\nfrom flatlib._support import resources\nresources.limit_threads()\n"
    code += "import torch\nprint(torch.get_num_threads())"
    environment = os.environ | dict.fromkeys(resources.THREAD_VARIABLES, "2") | {"CPU_LIMIT": "1"}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment, text=True).strip() == "1"


@pytest.mark.parametrize(("limit", "cores"), [("500m", 1), ("2500m", 2), (" 3.0 ", 3), ("0", 64), ("128", 64)])
def test_a_cpu_limit_is_in_cores_or_thousandths_of_one(monkeypatch, limit, cores):
    monkeypatch.setattr(resources.loky, "cpu_count", lambda: 64)
    monkeypatch.setenv("CPU_LIMIT", limit)
    assert resources.usable_cores() == cores


@pytest.mark.parametrize("limit", ["many", "50%", "-1", "inf", "nan", "m"])
def test_a_cpu_limit_that_cannot_be_read_is_named(monkeypatch, limit):
    monkeypatch.setenv("CPU_LIMIT", limit)
    with pytest.raises(ValueError, match=f"CPU_LIMIT .* not '{limit}'"):
        resources.usable_cores()


@pytest.mark.parametrize(
    ("limit", "expected"),
    [
        ("1000", 1000),
        ("2Gi", 2 * 2**30),
        ("1.5G", 3 * 2**29),
        ("512m", 2**29),
        ("2 GB", 2**31),
        ("2e9", 2 * 10**9),
        ("0", None),
        ("75%", None),
    ],
)
def test_a_memory_limit_may_have_a_unit(tmp_path, monkeypatch, limit, expected):
    monkeypatch.setenv("MEM_LIMIT", limit)
    assert resources.memory_limit(tmp_path) == expected
