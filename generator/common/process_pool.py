"""A process pool that maps one function over many jobs."""

import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import islice
from typing import Any

from .errors import Refusal

#: The total size of the files in one job. Below it, starting a process pool costs more than it saves.
_BATCH_BYTES = 1_000_000
_WORKER_DIED_MESSAGE = "a worker process died, possibly from lack of memory; run the command again with a lower --jobs"
_QUEUED_JOBS_PER_PROCESS = 4

#: In a worker process, the function to run. It is sent once, not with each job, because it can be large.
_worker_task: Callable[[Any], Any]


class _WorkerDiedError(Refusal):
    """A worker process was killed or crashed, which stops every job of its pool."""


def get_cpu_count() -> int:
    """Return the number of CPUs that this process may use."""
    return os.process_cpu_count() or 1


def can_fork() -> bool:
    """Return whether forking is safe: only on Linux, and only with one thread, because a fork copies held locks."""
    if sys.platform == "linux":
        # `threading` does not count the threads that native libraries start.
        with suppress(OSError):
            return len(os.listdir("/proc/self/task")) == 1  # noqa: PTH208
        return threading.active_count() == 1
    return False


def split_into_batches[Item](costs: Mapping[Item, int], batch_cost: int) -> list[list[Item]]:
    """Return the keys of `costs`, most costly first, in batches that each end once they cost `batch_cost`."""
    batches: list[list[Item]] = []
    remaining_cost = 0
    for item in sorted(costs, key=costs.__getitem__, reverse=True):
        if remaining_cost <= 0:
            batches.append([])
            remaining_cost = batch_cost
        batches[-1].append(item)
        remaining_cost -= costs[item]
    return batches


def run_jobs[Job, Result](
    task: Callable[[Job], Result],
    jobs: Sequence[Job],
    process_count: int | None = None,
    on_started: Callable[[], object] = lambda: None,
) -> Iterator[Result]:
    """Yield `task(job)` for each of `jobs`, in order of completion.

    Jobs start in the order given, so put the largest first. `task` and `jobs` must be picklable. `process_count`
    defaults to the CPU count. `on_started` is called in this process once the first jobs are submitted. An exception
    from `task` is raised here, with the worker's traceback attached.
    """
    process_count = min(process_count or get_cpu_count(), len(jobs))
    if process_count <= 1:
        on_started()
        yield from map(task, jobs)
    else:
        yield from _run_in_workers(task, jobs, process_count, on_started)


def run_isolated_jobs[Job, Result](
    task: Callable[[Job], Result],
    jobs: Sequence[Job],
    process_count: int | None,
    on_worker_death: Callable[[Job], Result],
) -> Iterator[Result]:
    """As `run_jobs`, but yield `on_worker_death(job)` for a job whose worker process dies, and run the other jobs.

    After a death, each job that may have been running is run again in a process of its own, so `task` must be safe to
    repeat. With one process or one job, `task` runs in this process.
    """
    process_count = min(process_count or get_cpu_count(), len(jobs))
    if process_count <= 1:
        yield from map(task, jobs)
        return
    unfinished_jobs = dict(enumerate(jobs))
    suspect_count = 0
    while unfinished_jobs:
        batch = list(islice(unfinished_jobs.items(), 1 if suspect_count else None))
        try:
            for index, result in _run_in_workers(
                partial(_run_indexed_job, task), batch, min(process_count, len(batch))
            ):
                del unfinished_jobs[index]
                yield result
        except _WorkerDiedError:
            if not suspect_count:
                suspect_count = _QUEUED_JOBS_PER_PROCESS * process_count
                continue
            yield on_worker_death(unfinished_jobs.pop(batch[0][0]))
        suspect_count = max(suspect_count - 1, 0)


def run_file_jobs[Job, Result](
    task: Callable[[Job], Result], sizes: Mapping[Job, int], process_count: int | None
) -> Iterator[Result]:
    """As `run_jobs`, for the keys of `sizes`, whose values are the sizes of their files in bytes.

    Small files are sent to a worker in batches, because a message can take longer than a cached result.
    """
    for results in run_jobs(partial(_run_batch, task), split_into_batches(sizes, _BATCH_BYTES), process_count):
        yield from results


@contextmanager
def warm_caches_in_background(task: Callable[[], object]) -> Iterator[None]:
    """Run `task` in a forked process, and wait for it on exit.

    `task` must only fill disk caches, because its errors are ignored, and it is skipped where forking is not safe.
    """
    if not can_fork():
        yield
        return
    import multiprocessing

    def run_task() -> None:
        _initialize_child_process()
        with suppress(Exception):
            task()

    process = multiprocessing.get_context("fork").Process(target=run_task)
    process.start()
    try:
        yield
    finally:
        process.join()


def _run_batch[Job, Result](task: Callable[[Job], Result], jobs: list[Job]) -> list[Result]:
    return list(map(task, jobs))


def _run_indexed_job[Job, Result](task: Callable[[Job], Result], indexed_job: tuple[int, Job]) -> tuple[int, Result]:
    index, job = indexed_job
    return index, task(job)


def _run_in_workers[Job, Result](
    task: Callable[[Job], Result],
    jobs: Sequence[Job],
    process_count: int,
    on_started: Callable[[], object] = lambda: None,
) -> Iterator[Result]:
    if sys.platform == "linux" and not can_fork():
        return _run_pool_in_subprocess(task, jobs, process_count, on_started)
    return _run_pool(task, jobs, process_count, on_started)


def _run_pool[Job, Result](
    task: Callable[[Job], Result], jobs: Sequence[Job], process_count: int, on_started: Callable[[], object]
) -> Generator[Result]:
    import multiprocessing
    from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ProcessPoolExecutor, wait

    # A forked worker inherits the parent's imported modules and compiled templates.
    context = multiprocessing.get_context("fork" if can_fork() else "spawn")
    pool = ProcessPoolExecutor(process_count, context, initializer=_initialize_worker, initargs=(task,))
    unsubmitted_jobs = iter(jobs)

    def submit(job_count: int) -> set[Future[Result]]:
        return {pool.submit(_run_job, job) for job in islice(unsubmitted_jobs, job_count)}

    try:
        pending = submit(_QUEUED_JOBS_PER_PROCESS * process_count)
        on_started()
        while pending:
            completed, pending = wait(pending, return_when=FIRST_COMPLETED)
            pending |= submit(len(completed))
            for future in completed:
                yield future.result()
    except BrokenExecutor:
        raise _WorkerDiedError(_WORKER_DIED_MESSAGE) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _run_pool_in_subprocess[Job, Result](
    task: Callable[[Job], Result], jobs: Sequence[Job], process_count: int, on_started: Callable[[], object]
) -> Iterator[Result]:
    """Run the pool in a new, single-threaded interpreter, for a calling program that has threads.

    multiprocessing's `spawn` and `forkserver` methods would run that program's main script again in every worker.
    """
    import subprocess
    from multiprocessing import Pipe

    parent_end, child_end = Pipe()
    descriptor = child_end.fileno()
    script = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as pool; pool._serve_pool({descriptor})"
    with child_end:
        process = subprocess.Popen([sys.executable, "-c", script, *sys.path], pass_fds=[descriptor])
    # On exit, closing `parent_end` stops the subprocess, and `process` then waits for it.
    with process, parent_end:
        try:
            parent_end.send((task, jobs, process_count))
            on_started()
            for _ in jobs:
                result, error, cause = parent_end.recv()
                if error:
                    raise error from cause
                yield result
        except EOFError, ConnectionError:
            raise _WorkerDiedError(_WORKER_DIED_MESSAGE) from None


def _serve_pool(descriptor: int) -> None:
    """Run the subprocess side of `_run_pool_in_subprocess`, sending `(result, error, cause)` to `descriptor`."""
    from multiprocessing.connection import Connection

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with suppress(EOFError, ConnectionError), Connection(descriptor) as parent:
        task, jobs, process_count = parent.recv()
        try:
            with closing(_run_pool(task, jobs, process_count, lambda: None)) as results:
                for result in results:
                    parent.send((result, None, None))
        except Exception as error:
            # The worker's traceback is in `__cause__`, which pickling `error` drops.
            parent.send((None, error, error.__cause__))


def _run_job(job: object) -> Any:
    return _worker_task(job)


def _initialize_worker(task: Callable[[Any], Any]) -> None:
    global _worker_task
    _worker_task = task
    _initialize_child_process()


def _initialize_child_process() -> None:
    # Ctrl-C terminates a worker immediately and without a traceback; the parent reports the interruption.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    gc.freeze()
    threading.Thread(target=_watch_parent, daemon=True).start()


def _watch_parent() -> None:
    """Exit this worker as soon as its parent process has died."""
    import multiprocessing

    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
