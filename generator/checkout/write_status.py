"""Write status: the text before and after a write, the symbols that changed, and whether they are still on disk."""

from dataclasses import dataclass, field

from ..readers.transcript import FileModification
from ..schema.extras import Hunk
from .symbols.grammars import Grammar
from .symbols.outline import Outline, strip_whitespace
from .symbols.parser import get_outline
from .work_tree import MAX_FILE_BYTES, normalize_text


class LoggedEdit:
    """The logged write `change`, with the file's text `before` and `after` it. Each is None while it is unknown."""

    def __init__(self, change: FileModification) -> None:
        self.is_user_modified = change.is_user_modified
        self.is_deletion = change.kind == "delete"
        self.before = b"" if change.kind == "create" else _normalize_logged_text(change.before)
        self.after = b"" if self.is_deletion else _normalize_logged_text(change.after)
        #: Whether the call specified the file's complete text.
        self.has_full_text = self.after is not None
        # A hunk without line numbers cannot be applied as a patch, so it is treated as a text replacement.
        self._hunks = change.hunks if all(hunk.old_start is not None for hunk in change.hunks) else []
        replacements = [(item.old, item.new, item.replace_all) for item in change.replacements]
        if not replacements and not self._hunks:
            replacements = [(_join_lines(hunk, "+"), _join_lines(hunk, "-"), False) for hunk in change.hunks]
        self._replacements = [
            (normalize_text(old.encode()), normalize_text(new.encode()), replace_all)
            for old, new, replace_all in replacements
        ]

    def apply_to(self, previous_text: bytes | None) -> None:
        """Compute `after` from the logged `before`, or else from `previous_text`, the last text the session saw."""
        before = previous_text if self.before is None else self.before
        if before is None or self.is_user_modified:
            return
        patched = None
        if self._hunks:
            patched = _apply_hunks(before, self._hunks, reverse=False)
            if patched is None:
                return
        after = self.after if self.has_full_text else _choose_text(self._replace(before, reverse=False), patched)
        if after is not None:
            self.before, self.after = before, after

    def undo_from(self, next_text: bytes | None) -> None:
        """Compute an unknown `before` from the logged `after`, or else from `next_text`, a later text of the file."""
        after = next_text if self.after is None else self.after
        is_resolved = bool(self.before) or None not in (self.before, self.after)
        if after is None or self.is_user_modified or is_resolved:
            return
        patched = _apply_hunks(after, self._hunks, reverse=True) if self._hunks else None
        before = _choose_text(self._replace(after, reverse=True), patched)
        if before is not None:
            self.before, self.after = before, after

    def _replace(self, text: bytes, *, reverse: bool) -> bytes | None:
        """Return `text` with the replacements applied or, with `reverse`, undone. None if one does not apply."""
        if not self._replacements:
            return None
        for old, new, replace_all in reversed(self._replacements) if reverse else self._replacements:
            if reverse:
                # If the old text is present, the edit may have been reverted, or was applied to another location.
                if old in text and old not in new:
                    return None
                old, new, replace_all = new, old, False
            count = text.count(old)
            is_unambiguous = count == 1 or (count > 1 and replace_all and bool(old))
            if not is_unambiguous or len(text) + count * len(new) > MAX_FILE_BYTES:
                return None
            text = text.replace(old, new)
        return text


@dataclass(frozen=True, slots=True)
class WrittenSymbolText:
    """The text of a symbol after a write, excluding its child symbols."""

    name_path: str
    own_text: bytes
    #: Whether the write changed only whitespace in it.
    is_whitespace_change: bool


@dataclass
class SymbolChanges:
    """The symbols that one write changed. `created` and `removed` contain name paths."""

    written: list[WrittenSymbolText] = field(default_factory=list)
    created: set[str] = field(default_factory=set)
    removed: set[str] = field(default_factory=set)
    has_changes_outside_symbols: bool = False


def find_symbol_changes(edit: LoggedEdit, grammar: Grammar | None) -> SymbolChanges | None:
    """Return the symbols that `edit` changed in a file of `grammar`, or None if the write stays at file level."""
    before, after = get_outline(grammar, edit.before), get_outline(grammar, edit.after)
    if before is None or after is None or edit.is_user_modified:
        return None
    # A syntax error hides symbols, which would appear to be removed by one write and created by the next.
    if before.has_syntax_error != after.has_syntax_error and before.symbols:
        return None
    old_symbols, new_symbols = before.symbols_by_name_path, after.symbols_by_name_path
    changes = SymbolChanges(created=new_symbols.keys() - old_symbols, removed=old_symbols.keys() - new_symbols)
    for name_path, symbols in new_symbols.items():
        previous = old_symbols.get(name_path, [])
        if len(symbols) == len(previous) == 1 and after.get_text(symbols[0]) == before.get_text(previous[0]):
            continue
        for symbol in symbols:
            own_text = after.get_own_text(symbol)
            if not before.contains_symbol(name_path, own_text, ignore_whitespace=False):
                is_whitespace_change = before.contains_symbol(name_path, own_text, ignore_whitespace=True)
                changes.written.append(WrittenSymbolText(name_path, own_text, is_whitespace_change))
    is_top_level_changed = strip_whitespace(before.get_own_text(None)) != strip_whitespace(after.get_own_text(None))
    is_unexplained = edit.before != edit.after and not changes.written and not changes.removed
    changes.has_changes_outside_symbols = is_top_level_changed or is_unexplained
    return changes


def compute_symbol_statuses(
    changes: SymbolChanges, current_outline: Outline | None, *, is_file_missing: bool
) -> dict[str, str]:
    """Return the status of each written symbol of `changes` by name path, compared with `current_outline` on disk."""
    # A write that changed only whitespace, such as Python indentation, would otherwise be current after a revert.
    ignore_whitespace = not all(symbol.is_whitespace_change for symbol in changes.written)
    statuses: dict[str, str] = {}
    for symbol in changes.written:
        if is_file_missing:
            status = "removed"
        elif current_outline is None:
            status = "unknown"
        elif current_outline.contains_symbol(symbol.name_path, symbol.own_text, ignore_whitespace=ignore_whitespace):
            status = "current"
        elif current_outline.has_syntax_error:
            status = "unknown"
        else:
            status = "changed" if symbol.name_path in current_outline.symbols_by_name_path else "removed"
        # Overloads share a name path, which is current only if all of them are.
        if statuses.get(symbol.name_path, "current") == "current":
            statuses[symbol.name_path] = status
    return statuses


def compute_file_status(
    edit: LoggedEdit, symbol_statuses: dict[str, str], current_text: bytes | None, *, is_file_missing: bool
) -> str:
    """Return the status of the whole `edit`, from `current_text` on disk or else from its `symbol_statuses`."""
    if edit.is_deletion:
        return "current" if is_file_missing else "changed"
    if is_file_missing:
        return "removed"
    if edit.has_full_text and current_text is not None:
        return "current" if current_text == edit.after else "changed"
    statuses = set(symbol_statuses.values())
    if not statuses or "unknown" in statuses:
        return "unknown"
    return "current" if statuses == {"current"} else "changed"


def _normalize_logged_text(text: str | None) -> bytes | None:
    return None if text is None else normalize_text(text.encode())


def _join_lines(hunk: Hunk, omitted_sign: str) -> str:
    return "\n".join(text for sign, text in hunk.lines if sign != omitted_sign)


def _choose_text(replaced: bytes | None, patched: bytes | None) -> bytes | None:
    """Return `replaced` if it agrees with `patched`. The patch is authoritative, but has spaces in place of tabs."""
    if patched is None or (replaced is not None and strip_whitespace(replaced) == strip_whitespace(patched)):
        return replaced
    return patched


def _apply_hunks(text: bytes, hunks: list[Hunk], *, reverse: bool) -> bytes | None:
    """Return `text` with `hunks` applied or, with `reverse`, undone. None if they do not match `text`."""
    removal_sign, addition_sign = ("+", "-") if reverse else ("-", "+")
    lines = text.split(b"\n")
    result: list[bytes] = []
    index = 0
    for hunk in hunks:
        start_line = hunk.new_start if reverse else hunk.old_start
        start_index = max((start_line or 0) - 1, 0)
        if not index <= start_index <= len(lines):
            return None
        result += lines[index:start_index]
        index = start_index
        for sign, hunk_line in hunk.lines:
            if sign == addition_sign:
                result.append(hunk_line.encode())
                continue
            if index >= len(lines) or strip_whitespace(lines[index]) != strip_whitespace(hunk_line.encode()):
                return None
            if sign != removal_sign:
                result.append(lines[index])
            index += 1
    return b"\n".join(result + lines[index:])
