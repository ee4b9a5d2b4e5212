"""The commands that export one session: `report`, `trace` and `share`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..common.errors import Refusal, prefix_errors
from .options import (
    INPUT_FILE,
    OutputPath,
    add_session_options,
    agent_option,
    config_option,
    detail_option,
    encrypt_option,
    get_session_options,
    get_shared_option,
    images_option,
    no_screen_option,
    output_file_option,
    phases_option,
    reject_options,
    require_page_suffix,
    turns_option,
)
from .terminal import print_warning, write_output

if TYPE_CHECKING:
    from ..config.settings import DetailLevel, Settings
    from ..exports.excerpts import TurnRange
    from ..schema.document import Document

_REPORT_FORMATS_BY_SUFFIX = {".json": "json", ".html": "html", ".htm": "html", ".md": "md"}


@click.command("report", short_help="Write one session as a report, a page or Markdown.")
@click.argument("source", required=False, type=INPUT_FILE)
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["json", "html", "md"]),
    help="[default: from the suffix of -o, else json]",
)
@click.option("--from-json", type=INPUT_FILE, metavar="FILE", help="Render this report or bundle exactly as given.")
@phases_option
@click.option("--max-bytes", type=click.IntRange(min=0), metavar="N", help="Truncate the JSON or Markdown to N bytes.")
@turns_option
@detail_option
@output_file_option
@add_session_options
@config_option
@no_screen_option
@images_option
@encrypt_option
def export_report(
    source: Path | None,
    output_format: str | None,
    from_json: Path | None,
    phases: Path | None,
    max_bytes: int | None,
    turns: TurnRange | None,
    detail: DetailLevel | None,
    output: Path | None,
    config: Path | None,
    no_screen: bool,
    images: bool,
    encrypt: bool,
) -> None:
    """Write one session, screened, as a JSON report, a self-contained page or Markdown.

    SOURCE is a log or a report, or - for a report on standard input. The default is the project's latest session.

    \b
    Examples:
      runshelf report -o run.html
      runshelf report -p . -s 5f0c --max-bytes 1000000 > report.json
      runshelf report --format md --detail brief
      runshelf report --from-json clean.json -o run.html
    """
    from ..config.phases import read_phases
    from ..config.settings import find_document_settings
    from .output_guard import ensure_safe_output
    from .source import load_source, resolve_source

    suffix = output.suffix.lower() if output else ""
    output_format = output_format or _REPORT_FORMATS_BY_SUFFIX.get(suffix, "html" if encrypt else "json")
    if encrypt:
        _require_encryptable(output_format)
    if from_json and output_format != "html":
        raise click.UsageError("--from-json renders a page; add --format html")
    if detail and output_format != "md":
        raise click.UsageError("--detail applies only to Markdown; add --format md")
    if from_json:
        modifiers = {"SOURCE": source, "--max-bytes": max_bytes, "--phases": phases, "--turns": turns}
        reject_options("--from-json renders its document exactly as given", modifiers | get_session_options())
        _write_unmodified_page(from_json, output, config, images=images, screened=not no_screen, encrypt=encrypt)
        return
    if output_format == "md":
        reject_options("Markdown shows no timeline and no images", {"--phases": phases, "--images": images})
    if turns:
        reject_options("an excerpt (--turns) has no timeline", {"--phases": phases})

    source = resolve_source(source, config)
    settings = find_document_settings(source, config).with_images(images)
    timeline = read_phases(phases) if phases else None
    document, input_paths = load_source(source, settings, screened=not no_screen, phases=timeline)
    ensure_safe_output(output, settings, [*input_paths, phases, config])
    document = _apply_turn_range(document, turns)
    if output_format == "md":
        data = _render_markdown(document, settings, detail or "normal", max_bytes)
    elif document.kind == "bundle":
        raise Refusal(f"{source}: is a bundle; use `runshelf share`, or `report --format html --from-json`")
    else:
        data = _render_report(document, settings, output_format, max_bytes, screened=not no_screen, encrypt=encrypt)
    write_output(data, output)


def _require_encryptable(output_format: str) -> None:
    """Reject `--encrypt` before any work is done if `output_format` is not a page or the passphrase is unusable."""
    from ..config.encryption import require_passphrase

    if output_format != "html":
        raise click.UsageError(f"--encrypt applies only to a page, not to {output_format}; use --format html")
    require_passphrase()


def _write_unmodified_page(
    path: Path, output: Path | None, config: Path | None, *, images: bool, screened: bool, encrypt: bool
) -> None:
    from ..config.settings import Settings, load_settings
    from ..rendering.document_page import render_unmodified_page
    from .output_guard import ensure_safe_output
    from .source import read_input_document

    settings = (load_settings(config) if config else Settings()).with_images(images)
    document = read_input_document(path, settings)
    ensure_safe_output(output, settings, [path, config], is_redacted=bool(document.tree.get("redacted")))
    with prefix_errors(path):
        page = render_unmodified_page(document, settings, screened=screened, encrypt=encrypt)
    write_output(page, output)


def _apply_turn_range(document: Document, turns: TurnRange | None) -> Document:
    if turns is None:
        return document
    from ..exports.excerpts import extract_turns

    return extract_turns(document, turns)


def _is_excerpt(document: Document) -> bool:
    from ..schema.report import Report

    return isinstance(document.model, Report) and document.model.excerpt is not None


def _render_markdown(document: Document, settings: Settings, detail: DetailLevel, max_bytes: int | None) -> bytes:
    from ..analysis.run import build_view
    from ..catalog.paths import get_published_url
    from ..exports.markdown import export_markdown

    view = build_view(document, settings)
    page_url = None
    # An excerpt does not link to the page, which shows every turn.
    if settings.base_url and not _is_excerpt(document) and _is_published(document.session_id, settings):
        page_url = get_published_url(settings, settings.base_url, document.session_id, "index.html")
    return export_markdown(view, settings, detail, max_bytes, page=page_url).encode()


def _is_published(session_id: str, settings: Settings) -> bool:
    """Return whether the archive of `settings` has a page for `session_id`: it is stored, and no rule withholds it."""
    from ..catalog.catalog import Catalog

    if not Path(settings.content).is_dir():
        return False
    return any(session.entry.session_id == session_id for session in Catalog(settings, screened=True).sessions)


def _render_report(
    document: Document, settings: Settings, output_format: str, max_bytes: int | None, *, screened: bool, encrypt: bool
) -> bytes:
    """Return the report `document` as `json` or `html`, after truncating its JSON to `max_bytes`."""
    from ..common.json_io import serialize_json
    from ..schema.document import validate_document
    from ..screening import get_screener

    if max_bytes is not None:
        from ..exports.truncation import truncate_report

        # The final newline counts toward the limit.
        if not truncate_report(document.tree, max_bytes - 1):
            byte_count = len(serialize_json(document.tree)) + 1
            print_warning(f"the truncated report is still {byte_count:,} bytes, over --max-bytes {max_bytes}")
        document = validate_document(document.tree)
    if output_format == "json":
        if screened and (max_bytes is not None or settings.screen.drop or _is_excerpt(document)):
            # The omitted part may have been the only evidence that a generated string is public.
            get_screener(settings.screen).mask_tree(document.tree)
        return serialize_json(document.tree) + b"\n"
    from ..rendering.document_page import render_standalone_page

    return render_standalone_page(document, settings, screened=screened, encrypt=encrypt)


@click.command("trace")
@click.argument("source", type=INPUT_FILE, required=False)
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["otlp", "chrome"]),
    default="otlp",
    show_default=True,
    help="OTLP/JSON for a collector, or Chrome trace events for Perfetto.",
)
@output_file_option
@agent_option
@add_session_options
@config_option
@no_screen_option
def export_trace(
    source: Path | None, output_format: str, output: Path | None, config: Path | None, no_screen: bool
) -> None:
    """Write one session as a trace.

    SOURCE is a log, a report or a bundle. The default is the project's latest session.

    \b
    Examples:
      runshelf trace > session.otlp.json
      runshelf trace report.json --format chrome -o session.trace.json
      runshelf trace -s 4a36 --agent a1b2
    """
    from ..analysis.run import build_view
    from ..config.settings import find_document_settings
    from ..exports.chrome import export_chrome_trace
    from ..exports.otlp import export_otlp_trace
    from .output_guard import ensure_safe_output
    from .source import load_source, resolve_source

    source = resolve_source(source, config)
    settings = find_document_settings(source, config)
    document, input_paths = load_source(source, settings, screened=not no_screen)
    ensure_safe_output(output, settings, [*input_paths, config])
    export = export_chrome_trace if output_format == "chrome" else export_otlp_trace
    write_output(export(build_view(document, settings), get_shared_option("agent")), output)


@click.command("share", short_help="Write one run as a single file to share.")
@click.argument("source", type=INPUT_FILE, required=False)
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["html", "json"]),
    help="A page, or only the bundle.  [default: html, unless FILE ends in .json]",
)
@click.option("--redact", is_flag=True, help="Leave out all inputs, outputs, errors, labels and titles.")
@click.option(
    "-o",
    "--out",
    "output",
    type=OutputPath(dir_okay=True),
    metavar="FILE",
    help="The file or directory to write to, or - for standard output.  [default: path-<id>.html]",
)
@click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON.")
@turns_option
@add_session_options
@config_option
@no_screen_option
@encrypt_option
def export_share(
    source: Path | None,
    output_format: str | None,
    redact: bool,
    output: Path | None,
    as_json: bool,
    turns: TurnRange | None,
    config: Path | None,
    no_screen: bool,
    encrypt: bool,
) -> None:
    """Write one run as a single file to share: a bundle, or a page that embeds it.

    SOURCE is a log, a report or a bundle. The default is the project's latest session. The page runs no script and
    loads nothing. Nothing is uploaded.

    \b
    Examples:
      runshelf share session.jsonl
      runshelf share report.json --redact --out for-review.html
      runshelf share -s 5f0c --turns 3-5 --format json
    """
    from ..common.json_io import serialize_json_for_html
    from ..config.settings import find_document_settings
    from ..exports.share import build_share_bundle
    from .output_guard import ensure_safe_output
    from .source import load_source, resolve_source

    is_format_inferred = output_format is None
    output_format = output_format or ("json" if output and output.suffix.lower() == ".json" else "html")
    if encrypt:
        _require_encryptable(output_format)
    source = resolve_source(source, config)
    settings = find_document_settings(source, config)
    document, input_paths = load_source(source, settings, screened=not no_screen)
    bundle = build_share_bundle(_apply_turn_range(document, turns), settings, redact=redact, screened=not no_screen)

    if output is None or output.is_dir():
        output = (output or Path.cwd()) / f"{_get_default_share_stem(bundle)}.{output_format}"
    ensure_safe_output(output, settings, [*input_paths, config], is_redacted=bool(bundle.tree.get("redacted")))
    if is_format_inferred and output_format == "html":
        require_page_suffix(output, "for Markdown, use `runshelf report --format md`")
    if output_format == "json":
        data = serialize_json_for_html(bundle.tree).encode()
    else:
        from ..rendering.document_page import render_standalone_page

        data = render_standalone_page(bundle, settings, screened=not no_screen, encrypt=encrypt)
    write_output(data, output)
    _print_share_summary(bundle, output, output_format, len(data), as_json=as_json)


def _get_default_share_stem(bundle: Document) -> str:
    """Return `path-<id>`, followed by the turn range for an excerpt, so that it never replaces the complete run."""
    from ..common.filesystem import make_safe_name
    from ..exports.bundle import get_bundle_excerpt

    stem = f"path-{make_safe_name(bundle.session_id)}"
    excerpt = get_bundle_excerpt(bundle.tree)
    return f"{stem}.turns-{excerpt.first_turn}-{excerpt.last_turn}" if excerpt else stem


def _print_share_summary(bundle: Document, output: Path, output_format: str, byte_count: int, *, as_json: bool) -> None:
    """Print what `share` wrote: to standard output or, if the bundle went there, to standard error."""
    import json

    from ..common.text import escape_control_characters

    tree = bundle.tree
    step_count, status, omitted_count = (
        tree["totals"]["steps"],
        tree["totals"]["status"],
        tree["limits"]["nodes_omitted"],
    )
    if as_json:
        summary = {
            "id": tree.get("path_id") or tree["root_id"],
            "root_id": tree["root_id"],
            "out": str(output),
            "format": output_format,
            "bundle_version": tree["bundle_version"],
            "bytes": byte_count,
            "steps": step_count,
            "steps_omitted": omitted_count,
            "status": status,
            "redacted": tree.get("redacted", False),
        }
        text = json.dumps(summary, indent=2)
    else:
        omitted = f" ({omitted_count} omitted)" if omitted_count else ""
        text = escape_control_characters(f"{output}\n{step_count} step(s){omitted}, {status} — {byte_count} bytes")
    click.echo(text, err=str(output) == "-")
