"""Where tasks run: in this process, on local workers or on a Dask cluster, behind ``concurrent.futures``."""

import logging
import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Executor, Future, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

import loky

from .._support.resources import THREAD_VARIABLES
from .storage import KEPT, code_digest

if TYPE_CHECKING:
    from distributed import Client

OTHER_CODE = "a worker does not have the same flatlib as this process: install the same one on every worker, and rerun"
PATIENCE = 5  # seconds without a result, after which the workers are counted again

Key = TypeVar("Key")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Pool:
    """An executor, or None for this process, and a function that counts its workers."""

    executor: Executor | None
    size: Callable[[], int]

    def stream(
        self, function: Callable[..., Result], tasks: Iterable[tuple[Key, tuple[object, ...]]]
    ) -> Iterator[tuple[Key, Result]]:
        """For each ``(key, arguments)`` yield ``(key, result)`` as it finishes, with only a few in memory at once."""
        if self.executor is None:
            yield from ((key, function(*arguments)) for key, arguments in tasks)
            return
        waiting = iter(tasks)
        running: dict[Future[Result], Key] = {}
        while True:
            for key, arguments in islice(waiting, max(0, 2 * self.size() - len(running))):
                running[self.executor.submit(_if_same_code, code_digest(), function, *arguments)] = key
            if not running:
                return
            for future in wait(running, PATIENCE, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future.result()


def _if_same_code(expected: str, function: Callable[..., Result], *arguments: object) -> Result:
    """Every task checks for itself, because a worker may join at any time."""
    if code_digest() != expected:
        raise ValueError(OTHER_CODE)
    return function(*arguments)


@contextmanager
def local_pool(jobs: int) -> Iterator[Pool]:
    if jobs == 1:
        yield Pool(None, lambda: 1)
        return
    one_thread = dict.fromkeys(THREAD_VARIABLES, "1")
    executor = loky.ProcessPoolExecutor(jobs, initializer=_follow, initargs=(os.getpid(),), env=one_thread)
    try:
        yield Pool(executor, lambda: jobs)
    except BrokenExecutor as error:
        raise OSError(
            "a worker died, perhaps for lack of memory. Finished work is kept: rerun with fewer jobs"
        ) from error
    finally:
        executor.shutdown(kill_workers=True)


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the parent, and exit if the parent is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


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
