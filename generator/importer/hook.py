"""The import that an agent's hook starts. It runs detached from the session, and records its result in the cache."""

import os
import shlex
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from ..common.cache import DiskCache, compute_cache_key, get_cache_root

#: `-P` keeps Python from importing modules from the session's working directory.
_RUNSHELF_COMMAND = (Path(sys.executable).as_posix(), "-P", "-m", "runshelf")
_MAX_MESSAGES_LENGTH = 4000


class HookResult(Struct):
    """The result of an import that the hook started."""

    ended_ms: int
    #: The exit status of `import`.
    status: int
    #: The end of its standard error.
    messages: str


def build_hook_command(site_directory: Path, options: Sequence[str]) -> str:
    """Return the shell command that starts `import` with `options` in `site_directory`."""
    return shlex.join([*_RUNSHELF_COMMAND, "hook", "run", site_directory.as_posix(), "--", *options])


def is_hook_for_directory(site_directory: Path, command: str) -> bool:
    """Return whether `command` is the hook of `site_directory`, with any interpreter and any options."""
    return f" runshelf hook run {shlex.quote(site_directory.as_posix())} --" in command


def start_background_import(site_directory: Path, options: Sequence[str]) -> None:
    """Start `run_hook_import` in a detached process, and return at once.

    At the end of a session, the agent kills a hook and its process group within seconds.
    """
    process = subprocess.Popen(
        [*_RUNSHELF_COMMAND, "hook", "run", "--wait", str(site_directory), "--", *options],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        creationflags=getattr(subprocess, "DETACHED_PROCESS", 0),
    )
    # The child outlives this process. Without a return code, `Popen` would emit a ResourceWarning.
    process.returncode = 0


def run_hook_import(site_directory: Path, options: Sequence[str]) -> None:
    """Run `import` with `options` in `site_directory`, and record the result for `read_last_hook_result`."""
    command = [*_RUNSHELF_COMMAND, "import", *options]
    try:
        process = subprocess.run(command, cwd=site_directory, capture_output=True, encoding="utf-8", errors="replace")
        status, messages = process.returncode, process.stderr
    except OSError as error:
        status, messages = 1, f"error: {site_directory}: {error.strerror}"
    result = HookResult(time.time_ns() // 10**6, status, messages[-_MAX_MESSAGES_LENGTH:])
    with suppress(OSError):
        _open_cache().put(_compute_key(site_directory), msgspec.json.encode(result))


def read_last_hook_result(site_directory: Path) -> HookResult | None:
    """Return the result of the hook's last import in `site_directory`, or None if it has not run."""
    data = _open_cache().get(_compute_key(site_directory))
    return msgspec.json.decode(data, type=HookResult) if data else None


def _open_cache() -> DiskCache:
    return DiskCache(get_cache_root() / "hooks")


def _compute_key(site_directory: Path) -> str:
    return compute_cache_key(os.fsencode(site_directory))
