"""Terminal output. Data goes to standard output; messages and progress go to standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import click

_PROGRESS_DELAY_SECONDS = 0.5


def print_info(message: str, label: str = "", color: str | None = None) -> None:
    """Print `message` to standard error with its control characters escaped, after `label` in `color` if given."""
    from ..common.text import escape_control_characters

    prefix = click.style(f"{label}: ", fg=color, bold=True) if label else ""
    click.echo(prefix + escape_control_characters(message), err=True)


def print_warning(message: str) -> None:
    """Print `message` to standard error as a warning."""
    print_info(message, "warning", "yellow")


def print_error(message: str) -> None:
    """Print `message` to standard error as an error."""
    print_info(message, "error", "red")


def write_output(data: bytes, output: Path | None = None) -> None:
    """Write `data` to the file `output`, or to standard output if `output` is None or `-`.

    Check a path that the user gave with `output_guard.ensure_safe_output` first.
    """
    from ..common.errors import prefix_errors
    from ..common.filesystem import update_user_file

    if output is None or str(output) == "-":
        sys.stdout.buffer.write(data)
        return
    with prefix_errors(output):
        if output.exists() and not output.is_file():
            # A device or a pipe cannot be replaced atomically.
            output.write_bytes(data)
        else:
            update_user_file(output, data)


@contextmanager
def show_progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a callback that takes the completed and total job counts.

    If standard error is a terminal and the work takes over half a second, the callback draws a bar named `label`.
    """
    visible_from = time.monotonic() + _PROGRESS_DELAY_SECONDS
    bar = None

    def on_progress(completed_count: int, total_count: int) -> None:
        nonlocal bar
        if bar is None:
            if time.monotonic() < visible_from or not sys.stderr.isatty():
                return
            bar = stack.enter_context(_create_progress_bar(label, completed_count, total_count))
        bar.total = total_count
        bar.update(completed_count - bar.n)

    with ExitStack() as stack:
        yield on_progress


def _create_progress_bar(label: str, completed_count: int, total_count: int) -> Any:
    import threading

    from tqdm import tqdm

    # tqdm's monitor thread would prevent forking workers. Its default lock is a multiprocessing semaphore, which can
    # start a resource tracker process.
    tqdm.monitor_interval = 0
    tqdm.set_lock(threading.RLock())
    return tqdm(
        desc=label,
        initial=completed_count,
        total=total_count,
        leave=False,
        miniters=1,
        dynamic_ncols=True,
        bar_format="{l_bar}{bar}| {n_fmt}/{total_fmt}",
    )
