"""Screens each kind of input: the report of a log, a document file and a note file."""

import re
from dataclasses import dataclass

import msgspec

from ..assembler.names import truncate_names
from ..common.json_io import JsonObject, decode_text, decode_text_strictly, serialize_json
from ..schema.document import Document, serialize_document, validate_document
from .masks import Finding
from .screener import Screener

_FRONT_MATTER = r"(?sm)\s*\+\+\+[ \t]*\r?\n.*?^[ \t]*\+\+\+[ \t]*\r?$"
_SESSION_FIELD = (
    r"""\s*\+{3}.*\n(?:(?![ \t]*\+{3}).*\n)*?[ \t]*["']?session["']?[ \t]*=[ \t]*(["'])(?P<session_id>.+?)\1"""
)
#: A quoted TOML key, without a group; or a string of any of the four kinds or a comment, with its text in a group.
_TOML_TEXT = (
    r"""(?sm)^[ \t]*["']\w+["'](?=[ \t]*=)|\"{3}((?:\\.|[^\\])*?)\"{3}|'{3}(.*?)'{3}"""
    r"""|"((?:\\.|[^"\\\n])*)"|'([^'\n]*)'|#([^\r\n]*)"""
)
_HEADER_BYTES = 4096
#: The keys of a span that `truncate_names` shortens.
_TRUNCATED_KEYS = ("name", "detail", "message")


@dataclass(frozen=True)
class ScreenedFile:
    """The result of screening a file."""

    #: The input bytes, unless something was masked or the input was an HTML page.
    data: bytes
    findings: list[Finding]
    #: The document in `data`, if that was serialized anew.
    document: Document | None = None


def finalize_log_report(
    tree: JsonObject, screener: Screener | None, working_directory: str | None = None
) -> list[Finding]:
    """Mask the report `tree` of a log in place, truncate its names, and return the findings.

    `screener` is None for `--no-screen`. `working_directory` is as for `Screener.mask_tree`. Names are truncated after
    masking, because no rule might match the prefix of a secret that truncation leaves.
    """
    findings = screener.mask_tree(tree, working_directory) if screener else []
    truncate_names(tree)
    if screener and _has_findings_in_truncated_spans(tree, screener):
        # Only the whole document has the numbers in use, and the evidence that a string is public.
        screener.mask_tree(tree)
    return findings


def _has_findings_in_truncated_spans(tree: JsonObject, screener: Screener) -> bool:
    """Check the truncated names again, since a rule can match a prefix of a text that it does not match in full."""
    spans = [span for span in tree["spans"] if any((span[key] or "").endswith("…") for key in _TRUNCATED_KEYS)]
    # The arguments stay, because they select the detectors for `message`.
    excerpts = [span | {"content": None} for span in spans]
    return bool(screener.find_secrets({"session_id": "", "spans": excerpts, "agents": tree["agents"]}))


def screen_document_file(document: Document, data: bytes, screener: Screener) -> ScreenedFile:
    """Mask `document`, which was parsed from `data`, and return the JSON to write. Indented JSON keeps its width."""
    findings = screener.mask_tree(document.tree)
    if not findings and not is_html_page(data):
        return ScreenedFile(data, [])
    if indent := re.match(r"\s*\{\r?\n([ \t]+)", _decode_header(data)):
        masked_data = msgspec.json.format(serialize_json(document.tree), indent=len(indent[1])) + b"\n"
    else:
        masked_data = serialize_document(document.tree).data
    return ScreenedFile(masked_data, findings, validate_document(document.tree))


def screen_note(data: bytes, screener: Screener) -> ScreenedFile:
    """Mask the Markdown note `data`, and keep its front matter valid."""
    text = decode_text_strictly(data)
    masked_text, findings = screener.mask_text(text, _find_front_matter_syntax)
    if not findings:
        return ScreenedFile(data, [])
    original_field, masked_field = re.match(_SESSION_FIELD, text), re.match(_SESSION_FIELD, masked_text)
    if original_field and masked_field:
        # The ID is masked as in the session's document, so that a draft note still excludes that session.
        report: JsonObject = {"session_id": original_field["session_id"], "spans": []}
        screener.mask_tree(report)
        start, end = masked_field.span("session_id")
        masked_text = masked_text[:start] + report["session_id"] + masked_text[end:]
    return ScreenedFile(masked_text.encode(), findings)


def is_html_page(data: bytes) -> bool:
    """Return whether the document file `data` is an HTML page and not JSON."""
    return _decode_header(data).lstrip().startswith("<")


def _decode_header(data: bytes) -> str:
    return decode_text(data[:_HEADER_BYTES], "replace")


def _find_front_matter_syntax(text: str) -> list[tuple[int, int]]:
    """Return the ranges of a note's front matter that lie outside the text of its strings and comments."""
    front_matter = re.match(_FRONT_MATTER, text)
    if not front_matter:
        return []
    ranges = []
    offset = 0
    for token in re.finditer(_TOML_TEXT, front_matter[0]):
        if token.lastindex:
            ranges.append((offset, token.start(token.lastindex)))
            offset = token.end(token.lastindex)
    return [*ranges, (offset, front_matter.end())]
