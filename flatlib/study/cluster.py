"""A Dask cluster as a pool of workers, with each of its failures put into one line."""

import logging
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING

from .executors import OTHER_CODE, Pool
from .provenance import code_digest
from .storage import KEPT

if TYPE_CHECKING:
    from distributed import Client


@contextmanager
def cluster_pool(address: str) -> Iterator[Pool]:
    try:
        import distributed
    except ImportError as error:
        raise ValueError(
            "a scheduler needs Dask: install flatlib's `dask` extra, or the package distributed"
        ) from error
    with ExitStack() as stack:
        for log in map(logging.getLogger, ("distributed", "distributed.client")):
            stack.callback(log.setLevel, log.level)
            log.setLevel(logging.CRITICAL)  # they would add pages of tracebacks to each error below
        client = stack.enter_context(distributed.Client(address, set_as_default=False))
        _check_scheduler(client, address)
        try:
            yield Pool(client.get_executor(pure=False), partial(_count_workers, client, address, set()))
        except distributed.KilledWorker as error:
            raise OSError(f"a task killed its workers, perhaps for lack of memory ({error}). {KEPT}") from error
        except (distributed.comm.CommClosedError, CancelledError) as error:
            raise OSError(f"the scheduler at {address} was lost, or dropped this run. {KEPT}") from error


def _check_scheduler(client: "Client", address: str) -> None:
    """The scheduler unpickles each task, so it needs flatlib as the workers do."""
    try:
        client.run_on_scheduler(code_digest)
    except (ImportError, AttributeError) as error:
        raise ValueError(f"the scheduler at {address} lacks this flatlib ({error}): install it there too") from error


def _count_workers(client: "Client", address: str, checked: set[str]) -> int:
    """Wait for a worker, and check each new one: a worker that lacks flatlib would die of its first task."""
    if not _workers(client):
        warnings.warn(f"the scheduler at {address} has no workers: waiting for one to join", stacklevel=1)
    while not (workers := _workers(client)):
        time.sleep(0.5)
    if new := workers - checked:
        for worker, theirs in client.run(code_digest, workers=list(new), on_error="return").items():
            if theirs != code_digest() and not isinstance(theirs, OSError):  # Dask works round a worker that is lost
                raise ValueError(f"{worker}: {OTHER_CODE}")
        checked |= new
    return len(workers)


def _workers(client: "Client") -> set[str]:
    if client.status != "running":
        raise CancelledError
    return set(client.nthreads())
