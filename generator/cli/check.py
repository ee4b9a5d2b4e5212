"""`runshelf check`."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from .options import config_option, jobs_option
from .terminal import print_error, print_info, print_warning, show_progress, write_output

if TYPE_CHECKING:
    from ..checks.violations import Violation

#: A violation in a theme occurs on every page, so one message is printed for at most this many files.
_MAX_FILES_PER_MESSAGE = 10


@click.command("check")
@click.argument("path", required=False, type=click.Path(exists=True, path_type=Path))
@config_option
@jobs_option
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
def command(path: Path | None, config: Path | None, jobs: int | None, as_json: bool) -> int:
    """Check a built archive, or one page, before you publish it.

    Checks each page's security policy, external resources and links, looks for secrets, and applies GitHub's size
    limits. Compressed chunks and downloads are included. PATH defaults to the site's output directory. Encrypted
    pages are decrypted with the passphrase in RUNSHELF_PASSPHRASE.

    \b
    Examples:
      runshelf check public
      runshelf check run.html --json
    """
    from ..checks.output import check_output
    from ..common.formatting import format_bytes, format_count
    from ..common.json_io import serialize_json
    from ..config.exclusions import validate_exclusions
    from ..config.settings import find_settings

    settings = find_settings(config)
    validate_exclusions(settings)
    path = path or Path(settings.output)
    with show_progress("Checking") as on_progress:
        result = check_output(path, settings.screen, jobs, on_progress, require_encryption=bool(settings.encrypt))
    if as_json:
        write_output(serialize_json(result) + b"\n")

    root = path if path.is_dir() else path.parent
    _print_violations(result.warnings, root, print_warning)
    _print_violations(result.faults, root, print_error)
    scope = f"{format_count(result.pages, 'page')} in {format_count(result.files, 'file')}"
    verdict = format_count(len(result.faults), "fault") if result.faults else "no faults"
    print_info(f"Checked {scope}, {format_bytes(result.bytes)}: {verdict}.")
    if any(violation.check == "secret" for violation in result.faults):
        print_info("Build without --no-screen. If a value is harmless, add it to `screen.allow` in site.toml.")
    return 1 if result.faults else 0


def _print_violations(violations: list[Violation], root: Path, print_line: Callable[[str], None]) -> None:
    from ..common.formatting import format_count

    file_counts: Counter[str] = Counter()
    for violation in violations:
        file_counts[violation.message] += 1
        if file_counts[violation.message] <= _MAX_FILES_PER_MESSAGE:
            print_line(f"{root / violation.file}: {violation.message} [{violation.check}]")
    for message, file_count in file_counts.items():
        if file_count > _MAX_FILES_PER_MESSAGE:
            print_line(f"{format_count(file_count - _MAX_FILES_PER_MESSAGE, 'more file')}: {message}")
