"""Runs the command in `sys.argv`, and prints its wall-clock seconds and its peak resident size in bytes.

A child process inherits the peak resident size of its parent, so this launcher imports as little as it can.
"""

import os
import sys
import time

start_time = time.perf_counter()
discard_stdout = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
process_id = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=discard_stdout)
_, status, usage = os.wait4(process_id, 0)
print(time.perf_counter() - start_time, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
sys.exit(os.waitstatus_to_exitcode(status))
