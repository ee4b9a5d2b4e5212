"""Rewriting a stored report in place: to the current format version, or relative to another project root."""

import posixpath
from collections.abc import Callable
from typing import cast

import msgspec

from ..analysis.writes import is_outside_project
from ..common.json_io import JsonObject, convert_tree
from ..parsers.legacy_reports import get_corrected_extras, get_corrected_gaps, get_corrected_spans
from ..schema.extras import EXTRAS_VERSION
from ..schema.report import Report
from .trees import ReportTree

#: The keys of a span's extras that version 2 added, and that can be derived from a version 1 report.
_VERSION_2_KEYS = ("action", "paths", "command", "changes", "syntax", "status", "log_missing", "missing_calls")
#: Placeholder for the ancestors of the directories whose names a report stores.
_UNKNOWN_ANCESTORS = "/-" * 20


def migrate_report(tree: JsonObject) -> None:
    """Upgrade the report `tree`, which has a `runshelf` key, to `EXTRAS_VERSION`.

    Version 3 only adds optional keys. Inline images remain valid in it, and are moved when the report is saved.
    """
    if tree["runshelf"]["version"] == 1:
        _apply_version_2_corrections(tree)
    tree["runshelf"]["version"] = EXTRAS_VERSION


def collect_corrected_paths(stored: ReportTree, incoming: ReportTree) -> dict[str, str]:
    """Return, for each path in a call of `stored`, the path in that call of `incoming`, if only their roots differ."""
    stored_spans = {extras["i"]: extras for extras in stored["runshelf"].get("spans", ())}
    pairs: list[tuple[str, str]] = []
    for extras in incoming["runshelf"]["spans"]:
        if stored_extras := stored_spans.get(extras["i"]):
            pairs += zip(stored_extras.get("paths", ()), extras.get("paths", ()), strict=False)
            if old_cwd := stored_extras.get("cwd"):
                pairs.append((old_cwd, extras.get("cwd") or "."))
    old_files = {write["op"]: write["file"] for write in stored.get("writes", ())}
    pairs += [(old_files[write["op"]], write["file"]) for write in incoming["writes"] if write["op"] in old_files]
    return {old: new for old, new in pairs if new == "." or f"/{old}".endswith(f"/{new}") or new.endswith(f"/{old}")}


def rebase_paths(stored: ReportTree, incoming: ReportTree, corrected_paths: dict[str, str]) -> None:
    """Make the paths of `stored` relative to the project root of `incoming`.

    `corrected_paths`, from `collect_corrected_paths`, takes precedence, because it also covers worktrees.
    """
    stored_extras, incoming_extras = stored["runshelf"], incoming["runshelf"]
    directory_names = max(incoming_extras["folders"], stored_extras.get("folders", []), key=len)
    start_directory = "/".join([_UNKNOWN_ANCESTORS, *reversed(directory_names)])
    old_root = posixpath.join(start_directory, stored_extras.get("top", "."))
    new_root = posixpath.join(start_directory, incoming_extras["top"])

    def rebase_path(path: str) -> str:
        if path in corrected_paths:
            return corrected_paths[path]
        if not path or old_root == new_root or (is_outside_project(path) and not path.startswith("../")):
            return path
        return posixpath.relpath(posixpath.join(old_root, path), new_root)

    # In version 1, which has no `reader`, findings are relative to the start directory, and later to the checkout.
    if stored_extras.get("checkout") and stored_extras.get("reader"):
        _discard_findings(stored, {old for old, new in corrected_paths.items() if old != new})
    else:
        _rebase_findings(stored, rebase_path)
    for span in stored["spans"]:
        if path := span.get("file"):
            span["file"] = rebase_path(path)
    for extras in stored_extras.get("spans", ()):
        if paths := extras.get("paths"):
            extras["paths"] = list(map(rebase_path, paths))
        if path := extras.get("cwd"):
            extras["cwd"] = rebase_path(path)
        if extras.get("cwd") == ".":
            del extras["cwd"]
        for change in extras.get("changes", ()):
            change["path"] = rebase_path(change["path"])
            if path := change.get("moved_from"):
                change["moved_from"] = rebase_path(path)
    for write in stored.get("writes", ()):
        write["file"] = rebase_path(write["file"])
    stored_extras["top"] = incoming_extras["top"]


def _rebase_findings(stored: ReportTree, rebase_path: Callable[[str], str]) -> None:
    """Apply `rebase_path` to the file list and the symbol IDs of `stored`."""

    def rebase_symbol(symbol_id: str) -> str:
        path, separator, name = symbol_id.partition("::")
        return rebase_path(path) + separator + name

    for span in stored["spans"]:
        span["read"] = [[rebase_symbol(symbol_id), depth] for symbol_id, depth in span.get("read", ())]
    for write in stored.get("writes", ()):
        write["created"] = list(map(rebase_symbol, write.get("created", ())))
        write["removed"] = list(map(rebase_symbol, write.get("removed", ())))
        for symbol in write.get("symbols", ()):
            symbol["id"] = rebase_symbol(symbol["id"])
    for file in stored.get("files", ()):
        file["path"] = rebase_path(file["path"])
        for symbol in file.get("symbols", ()):
            symbol["id"] = rebase_symbol(symbol["id"])


def _discard_findings(stored: ReportTree, paths: set[str]) -> None:
    """Remove the checkout findings of `stored` for `paths`, which were compared with the wrong files."""
    stored["files"] = [file for file in stored.get("files", ()) if file["path"] not in paths]
    for span in stored["spans"]:
        span["read"] = [pair for pair in span.get("read", ()) if pair[0].partition("::")[0] not in paths]
    for write in stored.get("writes", ()):
        if write["file"] in paths:
            cast(JsonObject, write).update(status="unknown", landed={"state": "no_repository"}, level="file")


def _apply_version_2_corrections(tree: JsonObject) -> None:
    """Store the corrections that are otherwise applied on load, so that calls which the log has lost keep them."""
    report = convert_tree(tree, Report)
    corrected_spans = get_corrected_spans(report)
    for span, corrected_span in zip(tree["spans"], corrected_spans, strict=True):
        span["kind"] = corrected_span.kind
    extras_by_number = {extras["i"]: extras for extras in tree["runshelf"].get("spans", ())}
    for number, corrected_extras in get_corrected_extras(report, {span.i: span for span in corrected_spans}).items():
        # `msgspec.to_builtins` would leave the rows of a diff as tuples, which screening cannot modify.
        corrections = msgspec.json.decode(msgspec.json.encode(corrected_extras))
        extras = extras_by_number.setdefault(number, {"i": number, "id": ""})
        extras.update({key: corrections[key] for key in _VERSION_2_KEYS if key in corrections})
    tree["runshelf"] |= {"spans": list(extras_by_number.values()), "gaps": get_corrected_gaps(report)}
