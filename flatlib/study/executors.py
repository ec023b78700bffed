"""Where tasks run: in this process or on workers, behind ``concurrent.futures``."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

import loky

from ..resources import THREAD_VARIABLES
from .provenance import code_digest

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
