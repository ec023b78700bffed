"""Run the chapters side by side, as far as the cores and the memory allow."""

import os
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from multiprocessing import get_context

from flatlib._support import resources

from .chapters import Chapter, executed

CHAPTER_BYTES = 1500 * 2**20  # the largest chapter on PyPI's PyTorch, and the process that runs it
TEST_BYTES = 3000 * 2**20  # a test's process with a browser and a chapter
TRAINER = "cohort"  # it keeps every core busy by itself, and others read the networks that it caches


def workers(each: int, *, spare: int = 0) -> int:
    """How many jobs that need ``each`` bytes can run at once: one for each core and, given several, ``spare`` more."""
    cores = resources.usable_cores()
    wanted = cores + spare if cores > 1 else 1
    return max(1, min(wanted, resources.usable_memory() // each))


def run_all(chapters: list[Chapter]) -> None:
    """Bring each chapter's kept run up to date. Those that quote the others go last."""
    quoting = [chapter for chapter in chapters if chapter.reads_records()]
    first = [chapter for chapter in chapters if chapter.name == TRAINER]
    others = [chapter for chapter in reversed(chapters) if chapter not in first + quoting]  # the short ones are early
    for stage in filter(None, (first, others, quoting)):
        _side_by_side(stage)


def _side_by_side(chapters: list[Chapter]) -> None:
    """After a failure, no further chapter starts."""
    count = min(len(chapters), workers(CHAPTER_BYTES))
    cores = resources.usable_cores() // count
    with ProcessPoolExecutor(count, get_context("spawn")) as pool:
        running: set[Future[None]] = set()
        for chapter in chapters:
            if len(running) == count:
                done, running = wait(running, return_when=FIRST_COMPLETED)
                for job in done:
                    job.result()
            running.add(pool.submit(_run, chapter, cores))
        for job in running:
            job.result()


def _run(chapter: Chapter, cores: int) -> None:
    os.environ["LOKY_MAX_CPU_COUNT"] = str(cores)  # the chapter's threads and workers follow it
    executed(chapter)
