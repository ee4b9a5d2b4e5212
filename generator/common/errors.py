"""Errors that are shown to the user, and the formatting of unexpected exceptions."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

#: Set by `--verbose`. It is an environment variable so that worker processes and subprocesses inherit it.
VERBOSE_VARIABLE = "RUNSHELF_VERBOSE"


class Refusal(Exception):
    """Invalid input, or an operation that cannot be completed. The message names the cause."""


class SessionNotFoundError(Refusal):
    """No session matches the requested ID or directory."""


@contextmanager
def prefix_errors(source: str | os.PathLike[str]) -> Iterator[None]:
    """Convert a `Refusal`, an `OSError` or resource exhaustion into a `Refusal` whose message starts with `source`."""
    try:
        yield
    except Refusal as error:
        raise Refusal(f"{source}: {error}") from None
    except OSError as error:
        raise Refusal(f"{source}: {error.strerror or error}") from None
    except RecursionError:
        raise Refusal(f"{source}: its JSON is nested too deeply") from None
    except MemoryError:
        raise Refusal(f"{source}: there is not enough memory to process it") from None


def format_internal_error(error: BaseException) -> str:
    """Return the message for an unexpected exception: its type or, with `--verbose`, its traceback.

    The default message omits `str(error)`, which may quote unscreened input.
    """
    summary = f"internal error ({type(error).__name__})"
    if not os.environ.get(VERBOSE_VARIABLE):
        return f"{summary}; run the command with --verbose to see the traceback"
    import traceback

    return f"{summary}\n{''.join(traceback.format_exception(error)).rstrip()}"
