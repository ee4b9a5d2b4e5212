"""An inter-process lock on a directory that Runshelf writes to."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from .errors import Refusal, prefix_errors

if TYPE_CHECKING:
    from filelock import BaseFileLock

#: Created inside the locked directory, because two processes may have different cache and temporary directories.
#: It exists only while the lock is held, and contains a .gitignore so that a concurrent commit omits it.
LOCK_DIRECTORY_NAME = ".runshelf-lock"


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Create `directory` and hold its lock, blocking while another process holds it.

    A directory that this function created is removed on exit if it is still empty. The operating system releases the
    lock if the process dies.
    """
    from filelock import FileLock

    lock_path = directory.resolve() / LOCK_DIRECTORY_NAME
    if lock_path.is_symlink():
        raise Refusal(f"{directory / LOCK_DIRECTORY_NAME}: is a symbolic link, which could point anywhere; remove it")
    created_directories = [path for path in lock_path.parents if not path.exists()]
    with ExitStack() as stack:
        with prefix_errors(directory):
            lock = FileLock(lock_path / "lock")
            while not lock.is_locked:
                # The previous holder may remove these directories at any time.
                with suppress(FileNotFoundError):
                    lock_path.mkdir(parents=True, exist_ok=True)
                    lock.acquire()
            stack.callback(_release_lock, lock, lock_path, created_directories)
            (lock_path / ".gitignore").unlink(missing_ok=True)
            (lock_path / ".gitignore").write_bytes(b"*\n")
        yield


def _release_lock(lock: BaseFileLock, lock_path: Path, created_directories: list[Path]) -> None:
    # Unlink the lock file before releasing it; afterwards it may belong to another process. Windows does not allow
    # that, and there filelock deletes the file itself.
    with suppress(OSError):
        (lock_path / ".gitignore").unlink(missing_ok=True)
        (lock_path / "lock").unlink()
    lock.release()
    with suppress(OSError):
        for directory in (lock_path, *created_directories):
            directory.rmdir()
