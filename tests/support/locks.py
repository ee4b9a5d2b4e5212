"""Starting a command while the test holds a directory lock."""

import subprocess
import sys

_SCRIPT = """
import filelock
from runshelf.cli import main

acquire = filelock.BaseFileLock.acquire

def acquire_and_report(lock):
    try:
        return acquire(lock, blocking=False)
    except filelock.Timeout:
        print("blocked", flush=True)
        return acquire(lock)

filelock.BaseFileLock.acquire = acquire_and_report
main()
"""


def start_until_blocked(*arguments):
    """Start `runshelf` with `arguments` and return its process once it waits for a lock. Fails if it never waits."""
    process = subprocess.Popen([sys.executable, "-c", _SCRIPT, *arguments], stdout=subprocess.PIPE)
    assert process.stdout.readline().strip() == b"blocked", "the command did not wait for the lock"
    return process


def wait_for_status(process):
    """Wait until `process` ends, and return its exit status."""
    process.communicate(timeout=120)
    return process.returncode
