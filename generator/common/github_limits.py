"""GitHub's size limits. `import` and `build` warn about them, and `check` enforces them."""

from collections.abc import Iterator, Mapping

from .formatting import format_bytes

#: The largest site that GitHub Pages serves.
MAX_SITE_BYTES = 10**9
#: The largest file that GitHub accepts in a push.
MAX_FILE_BYTES = 100 * 2**20
#: The file size above which GitHub prints a warning.
LARGE_FILE_BYTES = 50 * 2**20

_FILE_LIMIT_MESSAGE = "GitHub refuses a file over 100 MiB"
_SITE_SIZE_HINT = "Leave out `read_text` or `output` with `screen.drop`, or split the archive"


def find_size_violations(sizes: Mapping[str, int]) -> Iterator[tuple[str, str]]:
    """Yield `(path, message)` for each limit that `sizes` (bytes by path) exceeds. The path `.` is the whole site."""
    for path in sorted(path for path, byte_count in sizes.items() if byte_count > MAX_FILE_BYTES):
        hint = _SITE_SIZE_HINT if path == "search.html" else "Set `max_report_bytes`"
        yield path, f"{format_bytes(sizes[path])}; {_FILE_LIMIT_MESSAGE}. {hint}"
    total_bytes = sum(sizes.values())
    if total_bytes > MAX_SITE_BYTES:
        yield ".", f"{format_bytes(total_bytes)} in all; GitHub Pages allows 1 GB a site. {_SITE_SIZE_HINT}"


def describe_oversized_document(byte_count: int) -> str | None:
    """Return a warning if a stored document of `byte_count` bytes is too large to push, otherwise None."""
    if byte_count <= MAX_FILE_BYTES:
        return None
    return f"{format_bytes(byte_count)}; {_FILE_LIMIT_MESSAGE}. Before you commit, put it in .gitignore or in Git LFS"
