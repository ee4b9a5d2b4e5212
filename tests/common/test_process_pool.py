"""The process pool, called from a single-threaded script and from a script with its own thread."""

import sys
from pathlib import Path
from textwrap import dedent

import pytest

from runshelf.common.process_pool import split_into_batches

from support.commands import run_command

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="on other platforms a script needs a main guard")

SCRIPT_HEADER = """
import _thread, json, os, time
from runshelf import Refusal
from runshelf.common.errors import format_internal_error
from runshelf.common.process_pool import run_isolated_jobs, run_jobs, warm_caches_in_background
print("started", flush=True)
"""


@pytest.fixture(params=["", "_thread.start_new_thread(time.sleep, (60,))"], ids=["single-threaded", "with-thread"])
def run_script(request):
    """Return a function that runs a script, asserts that it warns of nothing, and returns its output lines."""

    def run(script, **variables):
        Path("script.py").write_text(f"{SCRIPT_HEADER}{request.param}\n{dedent(script)}")
        process = run_command(sys.executable, "-W", "always", "script.py", **variables)
        assert process.stderr == ""
        # A second "started" line would mean that a worker ran the script again.
        return process.stdout.splitlines()[1:]

    return run


def test_jobs_run_in_other_processes(run_script):
    script = """
        pids = list(run_jobs(os.readlink, ["/proc/self"] * 20, 2, on_started=lambda: print("on_started")))
        print(len(pids))
        print(str(os.getpid()) in pids)
    """
    assert run_script(script) == ["on_started", "20", "False"]


def test_background_task_finishes_before_exit_and_its_error_is_ignored():
    script = """
        def fill_cache():
            os.mkdir(str(os.getpid()))
            raise OSError

        with warm_caches_in_background(fill_cache):
            pass
        print([int(name) != os.getpid() for name in os.listdir() if name.isdigit()])
    """
    process = run_command(sys.executable, "-c", SCRIPT_HEADER + dedent(script))
    assert (process.stdout.splitlines(), process.stderr) == (["started", "[True]"], "")


def test_worker_exception_is_raised_with_the_workers_traceback(run_script):
    script = """
        try:
            list(run_jobs(json.loads, ["1", "x"], 2))
        except ValueError as error:
            print(format_internal_error(error))
    """
    lines = run_script(script, RUNSHELF_VERBOSE="1")
    assert lines[0] == "internal error (JSONDecodeError)"
    assert "in raw_decode" in "\n".join(lines)


def test_worker_death_raises_a_refusal(run_script):
    script = """
        try:
            list(run_jobs(os._exit, [1, 1], 2))
        except Refusal as error:
            print(error)
    """
    (message,) = run_script(script)
    assert message.startswith("a worker process died")


def test_worker_death_fails_only_its_own_isolated_job(run_script):
    script = """
        jobs = [f"{number}" if number % 12 else "__import__('os')._exit(1)" for number in range(1, 31)]
        results = list(run_isolated_jobs(eval, jobs, 2, lambda job: 0))
        print(sorted(results))
    """
    assert run_script(script) == [str([0, 0, *(number for number in range(1, 31) if number % 12)])]


def test_caller_can_stop_after_the_first_result(run_script):
    assert run_script("print(next(run_jobs(abs, [-1] * 5000, 2)))") == ["1"]


def test_batches_start_with_the_most_costly_items_and_end_at_the_batch_cost():
    assert split_into_batches({"a": 1, "b": 9, "c": 3, "d": 2, "e": 0}, 5) == [["b"], ["c", "d"], ["a", "e"]]
