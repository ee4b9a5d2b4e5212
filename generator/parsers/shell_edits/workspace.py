"""The simulated files of one shell call, and the edits that follow from their texts before and after it."""

import posixpath
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

from msgspec import Struct

from ...schema.extras import Content, Hunk
from ..diffs import compute_line_diff, group_into_hunks, split_lines
from ..shell_script import join_path
from ..shell_words import UNKNOWN
from .gaps import GapTable, StaleTextError, compute_partial_diff, has_gaps

type _ChangeKind = Literal["create", "update", "delete", "write"]


class ShellEdit(Struct, gc=False):
    """What one shell call did to one file."""

    #: See `FileChange` for these three.
    path: str
    kind: _ChangeKind
    moved_from: str | None
    #: None if only the path is known. It is `exact`, and has line numbers, if the complete file was known.
    content: Content | None
    #: Whether the call may have changed more lines than `content` has.
    is_partial: bool
    #: The `ShellCommand.index` of the last command that wrote the file.
    command_index: int


class UnknownRewrite(Struct, gc=False):
    """The files that a formatter or a generator can have changed."""

    #: The resolved path of a file or a directory, with a final slash; empty for the project's root.
    prefix: str
    #: The endings of the files' names; empty for any file.
    suffixes: tuple[str, ...]
    #: The `ShellCommand.index` of the command.
    command_index: int
    #: Whether it is a package manager, which changes few enough files for a later `git status` to identify them.
    is_package_manager: bool = False

    def covers_path(self, path: str) -> bool:
        """Return whether the file with the resolved `path` is one of them."""
        return f"{path}/".startswith(self.prefix) and path.endswith(self.suffixes or "")


@dataclass(slots=True)
class _SimulatedFile:
    """A file's text before the call and now. None means that the file does not exist."""

    before: str | None
    text: str | None
    #: None until a command writes the file.
    command_index: int | None = None
    #: Whether the call replaced the file without any evidence that it existed.
    is_blind_write: bool = False
    is_partial: bool = False
    moved_from: str | None = None


class Workspace:
    """The files that one call accesses. A method's `path` is relative to `directory`, and can be partly unknown.

    `known_texts` has the complete texts before the call, with None for a deleted file. Its keys are the results of
    `resolve_path`, which takes a path relative to the call's working directory. The call ran `script` and printed
    `output`.
    """

    def __init__(
        self, known_texts: Mapping[str, str | None], resolve_path: Callable[[str], str], script: str, output: str
    ) -> None:
        self.script, self.output = script, output
        self.gaps = GapTable()
        #: The working directory and the index of the command being evaluated.
        self.directory = "."
        self.command_index = 0
        #: Whether that command may not have run, so that the size of its writes is unknown.
        self.is_uncertain = False
        #: Whether the call may have written files that `list_edits` lacks.
        self.has_unknown_writes = False
        self.rewrites: list[UnknownRewrite] = []
        #: Whether a command, such as `git stash`, may have replaced any file.
        self.has_invalidated_texts = False
        self._known_texts = known_texts
        self._resolve_path = resolve_path
        self._files: dict[str, _SimulatedFile] = {}

    def read(self, path: str) -> str:
        """Return the text of the file `path`."""
        key = self._get_key(path)
        text = self._get_file(key).text if key else None
        return self.gaps.create_gap() if text is None else self.gaps.resolve(text)

    def write(self, path: str, text: str) -> None:
        """Replace the text of the file `path` with `text`."""
        if self.is_uncertain:
            text = self.gaps.mark_modified(self.read(path))
        if file := self._open_for_writing(path):
            self.gaps.charge_text(len(text))
            file.text = text
            file.is_partial |= self.gaps.may_have_more_matches
        self.gaps.may_have_more_matches = False

    def append(self, path: str, text: str) -> None:
        """Add `text` to the end of the file `path`."""
        self.write(path, ("" if self._is_absent(path) else self.read(path)) + text)

    def delete(self, path: str) -> None:
        """Delete the file `path`."""
        if self.is_uncertain:
            self.has_unknown_writes = True
            return
        self.read(path)  # A deleted file existed.
        if file := self._open_for_writing(path):
            file.text, file.moved_from = None, None

    def delete_directory(self, path: str) -> None:
        """Delete the known files below the directory `path`."""
        if self.is_uncertain or not (key := self._get_key(path)):
            return
        for file_key in [*self._known_texts, *self._files]:
            if file_key.startswith(f"{key}/"):
                self.delete(posixpath.join(path, file_key[len(key) + 1 :]))

    def move(self, source: str, destination: str) -> None:
        """Rename the file `source` to `destination`."""
        source_key, key = self._get_key(source), self._get_key(destination)
        self.write(destination, self.read(source))
        if source_key and source_key != key:
            if key and not self.is_uncertain:
                self._files[key].moved_from = self._files[source_key].moved_from or source_key
            self.delete(source)

    def write_unknown_text(self, path: str) -> None:
        """Record that the current command changes the file `path` by an unknown amount."""
        self.read(path)  # The file probably existed.
        self.write(path, self.gaps.create_gap())

    def resolve_directory(self) -> str:
        """Return the resolved `directory` with a final slash: empty for the root, and `/` if it is unknown."""
        return (self._get_key("_") or "/").removesuffix("_")

    def resolve_root_path(self, path: str) -> str:
        """Return `path`, which is relative to the project's root, as the other methods take it."""
        directory = self.resolve_directory()
        return path if directory.startswith(("/", "~", "../")) else "../" * directory.count("/") + path

    def record_rewrite(self, path: str, suffixes: tuple[str, ...], *, is_package_manager: bool = False) -> None:
        """Record that the current command can change the file `path`, or the files with `suffixes` below it."""
        # Only a path below the project's root resolves to a relative one, so a child of `path` is resolved.
        if key := self._get_key(posixpath.join(path, "_")):
            self.rewrites.append(
                UnknownRewrite(key.removesuffix("_"), suffixes, self.command_index, is_package_manager)
            )

    def is_known_file(self, path: str) -> bool:
        """Return whether `path` is known to be a file, as opposed to a directory."""
        key = self._get_key(path)
        return key in self._files or key in self._known_texts

    def report_contradiction(self) -> None:
        """Handle a check that passed in the call but fails here. Raises `StaleTextError` if a known text was used."""
        if not self.is_uncertain and any(file.before and not has_gaps(file.before) for file in self._files.values()):
            raise StaleTextError
        # Typically, the script expects several matches where one was assumed.
        self.gaps.may_have_more_matches = True

    def invalidate_texts(self) -> None:
        """Treat the text of each file that the call has not yet accessed as unknown."""
        self._known_texts = {}
        self.has_invalidated_texts = True

    def list_accessed_paths(self) -> list[str]:
        """Return the resolved path of each file that the call has read or written."""
        return list(self._files)

    def get_written_texts(self) -> dict[str, str | None]:
        """Return the final text of each written file, which can have gaps, or None if it was deleted."""
        return {
            key: file.text and self.gaps.resolve(file.text)
            for key, file in self._files.items()
            if file.command_index is not None
        }

    def list_edits(self, is_tracked: Callable[[str], bool]) -> list[ShellEdit]:
        """Return an edit for each file that the call left changed, and whose resolved path `is_tracked`."""
        files = {key: file for key, file in self._files.items() if is_tracked(key)}
        edits = []
        for file in files.values():
            source = files.get(file.moved_from or "")
            if source and source.text is None and source.before is not None and not source.is_blind_write:
                # A rename is one edit: the source's change, under the new path.
                file.before, file.is_blind_write, source.command_index = source.before, False, None
            else:
                file.moved_from = None
        for key, file in files.items():
            if file.command_index is not None and (edit := self._build_edit(key, file, file.command_index)):
                edits.append(edit)
        return edits

    def _build_edit(self, key: str, file: _SimulatedFile, command_index: int) -> ShellEdit | None:
        before, after = (text and self.gaps.resolve(text) for text in (file.before, file.text))
        if (before == after and not file.moved_from) or (after is None and file.is_blind_write):
            return None
        kind: _ChangeKind = "delete" if after is None else "create" if before is None else "update"
        if file.is_blind_write:
            kind, before = "write", None
        before, after = before or "", after or ""
        is_complete = True
        if has_gaps(before) or has_gaps(after):
            hunks, is_complete = compute_partial_diff(before, after)
            content = Content("change", hunks=hunks) if hunks or is_complete else None
        elif kind == "write":
            content = Content("change", hunks=[Hunk([("+", line) for line in split_lines(after)])])
        else:
            diff = compute_line_diff(split_lines(before), split_lines(after))
            content = Content("change", hunks=group_into_hunks(diff), exact=True)
        return ShellEdit(key, kind, file.moved_from, content, file.is_partial or not is_complete, command_index)

    def _get_key(self, path: str) -> str | None:
        joined_path = join_path(self.directory, path)
        is_unknown = not path or joined_path == UNKNOWN or has_gaps(joined_path) or "\n" in joined_path
        return None if is_unknown else self._resolve_path(joined_path)

    def _get_file(self, key: str) -> _SimulatedFile:
        if key not in self._files:
            text = self._known_texts[key] if key in self._known_texts else self.gaps.create_gap()
            self._files[key] = _SimulatedFile(text, text)
        return self._files[key]

    def _is_absent(self, path: str) -> bool:
        key = self._get_key(path)
        return key is not None and self._get_file(key).text is None

    def _open_for_writing(self, path: str) -> _SimulatedFile | None:
        key = self._get_key(path)
        if key is None:
            self.has_unknown_writes |= not is_temporary_path(posixpath.join(self.directory, path))
            return None
        is_first_access = not self.is_known_file(path)
        file = self._get_file(key)
        file.is_blind_write |= is_first_access
        file.command_index = self.command_index
        return file


def is_temporary_path(path: str) -> bool:
    """Return whether the absolute `path` is a device or in a temporary directory."""
    return path.removeprefix("/private").startswith(("/tmp/", "/var/tmp/", "/var/folders/", "/dev/", "/proc/"))
