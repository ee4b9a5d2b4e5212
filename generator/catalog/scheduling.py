"""Partitioning documents into batches for worker processes.

Agents read the same files repeatedly, and each worker caches the lines that it has highlighted, so the documents of a
project stay together. A file's project is unknown until it is parsed, so its directory is used instead.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence

from .sources import SourceFile

#: The results of a batch arrive together, so these limits bound how long the progress bar stands still.
_MAX_BATCH_BYTES = 24_000_000
_MAX_BATCH_JOBS = 200
#: A document of this size needs most of what is loaded on first use, and delays the workers by about 0.1 s.
_MAX_FIRST_JOB_BYTES = 200_000


def select_first_job(descending_sizes: Sequence[int]) -> int:
    """Return the index of the job to run before the workers start, given the size of each job's file.

    That is a job that is larger than all others together, because it needs every process for itself. Otherwise it is
    the largest within `_MAX_FIRST_JOB_BYTES`, or else the smallest.
    """
    if 2 * descending_sizes[0] > sum(descending_sizes):
        return 0
    indexes = (index for index, size in enumerate(descending_sizes) if size <= _MAX_FIRST_JOB_BYTES)
    return next(indexes, len(descending_sizes) - 1)


def partition_jobs[Job](
    jobs: Sequence[Job], get_source: Callable[[Job], SourceFile], worker_count: int
) -> list[list[Job]]:
    """Return `jobs` in batches of decreasing size, so that `worker_count` workers finish at about the same time."""

    def sum_sizes(batch: Sequence[Job]) -> int:
        return sum(get_source(job).size for job in batch)

    jobs_by_directory: dict[str, list[Job]] = defaultdict(list)
    for job in sorted(jobs, key=lambda job: -get_source(job).size):
        jobs_by_directory[os.path.dirname(get_source(job).path)].append(job)  # noqa: PTH120

    unassigned_bytes = sum_sizes(jobs)
    batches: list[list[Job]] = []
    for directory_jobs in sorted(jobs_by_directory.values(), key=sum_sizes, reverse=True):
        remaining_bytes = 0
        for job in directory_jobs:
            size = get_source(job).size
            if size >= remaining_bytes or len(batches[-1]) == _MAX_BATCH_JOBS:
                batches.append([])
                remaining_bytes = min(unassigned_bytes // (worker_count + 1), _MAX_BATCH_BYTES)
            batches[-1].append(job)
            remaining_bytes -= size
            unassigned_bytes -= size
    return sorted(batches, key=sum_sizes, reverse=True)
