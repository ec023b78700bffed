"""How many cores and workers this process may use, inside a container as well as on a host."""

import os
import re
import sys
from pathlib import Path

import loky
import psutil
import threadpoolctl

PROCESS_BYTES = 600 * 2**20  # one Python process with PyTorch, the kernel and a test partition loaded
THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_NUMBER = r"\d+\.?\d*|\.\d+"
_UNITS = {"": 1, "k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40}


def memory_limit(root: Path = Path("/")) -> int | None:
    """The tightest memory limit, in bytes, set by this process's control groups or by JupyterHub."""
    mount = root / "sys/fs/cgroup"
    membership = root / "proc/self/cgroup"
    lines = membership.read_text().splitlines() if membership.exists() else []
    own = [Path(line.split(":", 2)[2].lstrip("/")) for line in lines]
    groups = {Path(), *own, *(parent for group in own for parent in group.parents)}
    names = ("{}/memory.max", "{}/memory.high", "memory/{}/memory.limit_in_bytes")
    files = [mount / name.format(group) for group in groups for name in names]
    limits = [os.environ.get("MEM_LIMIT", ""), *(file.read_text() for file in files if file.exists())]
    return min(filter(None, map(_bytes, limits)), default=None)


def usable_cores() -> int:
    """The cores left by CPU affinity, control-group quotas, ``LOKY_MAX_CPU_COUNT`` and JupyterHub's ``CPU_LIMIT``."""
    limit = os.environ.get("CPU_LIMIT", "").strip() or "0"
    if not (match := re.fullmatch(f"({_NUMBER})(m?)", limit)):
        raise ValueError(f"CPU_LIMIT must be a number of cores such as 2, 0.5 or 500m, not {limit!r}")
    hub = float(match[1]) / (1000 if match[2] else 1)
    return min(loky.cpu_count(), max(1, int(hub))) if hub else loky.cpu_count()


def usable_memory() -> int:
    """The bytes that are free on this machine, or its limit if that is less."""
    return min(filter(None, [psutil.virtual_memory().available, memory_limit()]))


def default_jobs() -> int:
    """One worker for each usable core, or as many as fit in memory beside this process."""
    return max(1, min(usable_cores(), usable_memory() // PROCESS_BYTES - 1))


def limit_threads() -> None:
    """Keep BLAS and PyTorch, loaded or not, to the usable cores. Left alone they count the host's."""
    asked = [int(os.environ[name]) for name in THREAD_VARIABLES if os.environ.get(name, "").isdigit()]
    threads = max(1, min([usable_cores(), *asked]))
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, str(threads)))
    threadpoolctl.threadpool_limits(threads)
    if "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(threads)


def _bytes(limit: str) -> int:
    """A size such as 1000, 2e9, 512m, 2Gi or 2 GB. Anything else, such as a control group's "max", is 0: no limit."""
    match = re.fullmatch(rf"((?:{_NUMBER})(?:e\+?\d\d?)?)\s*([kmgt]?)i?b?", limit.strip().lower())
    return int(float(match[1]) * _UNITS[match[2]]) if match else 0
