"""`runshelf build`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from .options import ANY_PATH, config_option, images_option, jobs_option, no_screen_option
from .terminal import print_error, print_info, print_warning, show_progress, write_output

if TYPE_CHECKING:
    from ..catalog.records import MaskSummary
    from ..site.result import BuildResult

_MAX_LISTED_FILES = 10
_MAX_EXAMPLES_PER_FILE = 3


@click.command("build", short_help="Turn reports, bundles and notes into the archive.")
@click.argument("content", type=ANY_PATH, required=False)
@click.option("-o", "--output", type=ANY_PATH, metavar="OUT", help="The output directory.  [default: public]")
@config_option
@jobs_option
@click.option("--force", is_flag=True, help="Ignore the cache, and render every page again.")
@images_option
@no_screen_option
@click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON on standard output.")
def command(
    content: Path | None,
    output: Path | None,
    config: Path | None,
    jobs: int | None,
    force: bool,
    images: bool,
    no_screen: bool,
    as_json: bool,
) -> int:
    """Turn the reports, bundles and notes under CONTENT (default: content) into the archive.

    Only pages whose input changed are rendered again. A file that cannot be read is reported and skipped, and the exit
    status is then 1.

    \b
    Examples:
      runshelf build                      content/ becomes public/
      runshelf build reports -o site      other directories
      runshelf build --json | jq .built   for a script
    """
    from ..config.settings import load_site_settings
    from ..site.build import build_site

    settings = load_site_settings(config, content, output).with_images(images)
    with show_progress("Building") as on_progress:
        result = build_site(settings, jobs=jobs, force=force, screened=not no_screen, on_progress=on_progress)
    _print_summary(result)
    if as_json:
        write_output(_serialize_result(result))
    return 1 if result.refusals else 0


def _print_summary(result: BuildResult) -> None:
    from ..common.formatting import format_bytes, format_count

    for refusal in result.refusals:
        print_error(refusal)
    for warning in result.warnings:
        print_warning(warning)
    if result.findings:
        _print_findings(result.findings)
    counts = {"built": result.built, "unchanged": result.unchanged, "skipped": result.skipped, "masked": result.masked}
    optional_counts = {"duplicate": result.duplicates, "excluded": result.held_back, "refused": len(result.refusals)}
    counts |= {label: count for label, count in optional_counts.items() if count}
    count_list = ", ".join(f"{count:,} {label}" for label, count in counts.items())
    print_info(f"{format_count(result.sessions, 'session')}, {format_bytes(result.size)}: {count_list}")
    print_info(f"Open {result.index}")


def _print_findings(findings: dict[str, MaskSummary]) -> None:
    """Warn about the source files in `findings`, which contain values that were masked only in the output."""
    import shlex

    from ..catalog.sources import is_note
    from ..common.formatting import format_count

    paths = sorted(findings, key=lambda path: -findings[path].credentials)
    for path in paths[:_MAX_LISTED_FILES]:
        value_count = format_count(findings[path].count, "value")
        print_warning(f"{path} still contains {value_count} that the archive masks: {_format_examples(findings[path])}")
    if len(paths) > _MAX_LISTED_FILES:
        print_warning(f"so do {format_count(len(paths) - _MAX_LISTED_FILES, 'more file')}; --json lists them")
    document_paths = [path for path in findings if not is_note(path)]
    if document_paths:
        print_info(f"To clean the documents, run: runshelf screen {shlex.quote(os.path.commonpath(document_paths))}")
    if len(document_paths) < len(findings):
        print_info("To clean a note, edit it.")


def _format_examples(summary: MaskSummary) -> str:
    """Return the first location of each of the first mask kinds in `summary`."""
    locations_by_kind: dict[str, str] = {}
    for location, kind in summary.first:
        locations_by_kind.setdefault(kind, location)
    examples = [f"{kind} at {location}" for kind, location in locations_by_kind.items()]
    return ", ".join(examples[:_MAX_EXAMPLES_PER_FILE])


def _serialize_result(result: BuildResult) -> bytes:
    import json

    from msgspec import structs

    findings = [
        {
            "file": path,
            "masked": summary.count,
            "credentials": summary.credentials,
            "first": [{"path": location, "kind": kind} for location, kind in summary.first],
        }
        for path, summary in result.findings.items()
    ]
    return json.dumps(structs.asdict(result) | {"findings": findings}, indent=2).encode() + b"\n"
