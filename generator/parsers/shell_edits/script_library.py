"""The values and the modelled library functions of the script interpreter. No code of the script is executed."""

import posixpath
import re
import textwrap
from dataclasses import dataclass
from typing import Any

from .gaps import StaleTextError, has_gaps
from .patterns import compile_pattern, substitute_pattern
from .workspace import Workspace

_PURE_TEXT_METHODS = frozenset(
    [
        "split",
        "rsplit",
        "splitlines",
        "partition",
        "rpartition",
        "strip",
        "lstrip",
        "startswith",
        "endswith",
        "removeprefix",
        "removesuffix",
        "lower",
        "upper",
    ]
)
_PURE_COLLECTION_METHODS = frozenset(("items", "keys", "values", "get", "index", "copy"))
_MUTATING_METHODS = frozenset(("append", "extend", "insert", "pop", "remove"))
_MAX_RANGE_LENGTH = 10_000


@dataclass(frozen=True, slots=True)
class UnknownValue:
    """A value that is not known. For a module, a builtin or one of their attributes, `name` is the dotted name."""

    name: str = ""


UNKNOWN_VALUE = UnknownValue()


@dataclass(frozen=True, slots=True)
class FileValue:
    """A `pathlib.Path` or an open file."""

    path: str


@dataclass(frozen=True, slots=True)
class PatternValue:
    """The result of `re.compile`."""

    source: str
    flags: int


@dataclass(frozen=True, slots=True)
class TextOffset:
    """An offset in a `text` with gaps. Its numeric value changes when an earlier gap is refined."""

    text: str
    offset: int


class ScriptLibrary:
    """Evaluates library calls on the files of `workspace`.

    A call with arguments of the wrong type raises the usual Python exception, or returns `UNKNOWN_VALUE`.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._gaps = workspace, workspace.gaps
        self._last_found: TextOffset | None = None

    def convert_to_text(self, value: object) -> str:
        """Return `str(value)`, or a new gap if that is unknown."""
        if isinstance(value, FileValue):
            return value.path
        return str(value) if isinstance(value, str | int) else self._gaps.create_gap()

    def convert_to_index(self, value: Any) -> Any:
        """Return the current numeric value of a `TextOffset`, and any other `value` unchanged."""
        return len(self._gaps.resolve(value.text[: value.offset])) if isinstance(value, TextOffset) else value

    def call_function(self, name: str, arguments: list[Any], keywords: dict[str, Any]) -> object:
        """Return the result of the function with the dotted `name`."""
        workspace, to_text = self._workspace, self.convert_to_text
        match name, arguments:
            case "open" | "io.open", [path, *rest]:
                return self._open_file(to_text(path), *rest[:1], **keywords)
            case "pathlib.Path" | "os.path.join", _:
                path = posixpath.join("", *map(to_text, arguments)) or "."
                return FileValue(path) if name == "pathlib.Path" else path
            case "pathlib.Path.cwd" | "os.getcwd", []:
                return FileValue(".")
            case "pathlib.Path.home", []:
                return FileValue("~")
            case "tempfile.mkdtemp" | "tempfile.TemporaryDirectory", _:
                return "/tmp/mkdtemp"
            case "str" | "os.path.expanduser" | "os.path.abspath", [value]:
                return to_text(value)
            case "os.chdir", [path]:
                workspace.directory = posixpath.join(workspace.directory, to_text(path))
            case "os.remove" | "os.unlink", [path]:
                workspace.delete(to_text(path))
            case "os.rename" | "os.replace" | "shutil.move", [source, destination]:
                workspace.move(to_text(source), to_text(destination))
            case "shutil.copy" | "shutil.copy2" | "shutil.copyfile", [source, destination]:
                workspace.write(to_text(destination), workspace.read(to_text(source)))
            case "json.dump", [_, FileValue(path), *_]:
                workspace.append(path, self._gaps.create_gap())
            case "print", _ if isinstance(file := keywords.get("file"), FileValue):
                workspace.append(file.path, " ".join(map(to_text, arguments)) + keywords.get("end", "\n"))
            case "re.compile", [str(source), *rest]:
                return PatternValue(source, (rest or [keywords.get("flags", 0)])[0])
            case "re.sub" | "re.subn", [source, *rest]:
                pattern = PatternValue(to_text(source), keywords.pop("flags", 0))
                return self.call_method(pattern, name.removeprefix("re."), rest, keywords)
            case "re.escape", [str(text)]:
                return re.escape(text)
            case "textwrap.dedent", [str(text)]:
                return textwrap.dedent(text)
            case "len", [str(text)] if has_gaps(text):
                return TextOffset(text, len(text))
            case _:
                return _call_builtin(name, arguments)
        return None

    def call_method(self, target: Any, name: str, arguments: list[Any], keywords: dict[str, Any]) -> object:
        """Return the result of the method `name` of `target`."""
        match target, name:
            case str(), _:
                return self._call_text_method(self._gaps.resolve(target), name, arguments)
            case FileValue(path), _:
                return self._call_file_method(path, name, arguments, keywords)
            case PatternValue(), "sub" | "subn":
                text = self._substitute_matches(target, *arguments, **keywords)
                return text if name == "sub" else (text, UNKNOWN_VALUE)
            case list() | dict() | tuple(), _ if name in _PURE_COLLECTION_METHODS:
                result = getattr(target, name)(*arguments)
                return list(result) if name in ("items", "keys", "values") else result
            case list(), _ if name in _MUTATING_METHODS and not self._workspace.is_uncertain:
                self._gaps.charge_text(len(target) * 8)
                if name == "append" or not any(isinstance(argument, UnknownValue) for argument in arguments):
                    return getattr(target, name)(*arguments)
            case UnknownValue(), "write_text" | "write_bytes":
                self._workspace.has_unknown_writes = True
        if isinstance(target, list):
            target[:] = [UNKNOWN_VALUE]
        return UNKNOWN_VALUE

    def _open_file(self, path: str, mode: object = "r", **_: object) -> FileValue:
        if isinstance(mode, str) and ("w" in mode or "x" in mode):
            self._workspace.write(path, "")
        return FileValue(path)

    def _call_file_method(self, path: str, name: str, arguments: list[Any], keywords: dict[str, Any]) -> object:
        workspace, to_text = self._workspace, self.convert_to_text
        match name, arguments:
            case "read" | "read_text" | "read_bytes", _:
                return workspace.read(path)
            case "readlines", []:
                return self._call_text_method(workspace.read(path), "splitlines", [True])
            case "open", _:
                return self._open_file(path, *arguments[:1], **keywords)
            case "resolve" | "absolute" | "expanduser", _:
                return FileValue(path)
            case "write", [text]:
                workspace.append(path, to_text(text))
            case "writelines", [lines]:
                workspace.append(path, to_text(self._call_text_method("", "join", [lines])))
            case "write_text" | "write_bytes", [text, *_]:
                workspace.write(path, to_text(text))
            case "truncate", _:
                workspace.write(path, self._gaps.create_gap())
            case "unlink", _:
                workspace.delete(path)
            case "rename" | "replace", [destination]:
                workspace.move(path, to_text(destination))
        return UNKNOWN_VALUE

    def _call_text_method(self, text: str, name: str, arguments: list[Any]) -> object:
        gaps = self._gaps
        match name, arguments:
            case "replace", [old, new, *rest]:
                return gaps.replace(text, self.convert_to_text(old), self.convert_to_text(new), *rest)
            case "index" | "find" | "rindex" | "rfind", [str(needle), *bounds] if not has_gaps(needle):
                return self._find(text, name, needle, bounds)
            case "count", [str(needle)] if not has_gaps(needle):
                # A script counts a string to confirm that it is unique.
                return gaps.require(text, needle).count(needle)
            case "join", [list(items) | tuple(items)]:
                parts = list(map(self.convert_to_text, items))
                gaps.charge_text(sum(map(len, parts)) + len(text) * len(parts))
                return text.join(parts)
            case "rstrip", _:
                return gaps.strip_end(text, *(arguments or [None]))
            case "encode" | "decode", _:
                return text
        if name in _PURE_TEXT_METHODS and not has_gaps(text):
            gaps.charge_text(len(text))
            return getattr(text, name)(*arguments)
        return UNKNOWN_VALUE

    def _find(self, text: str, method: str, needle: str, bounds: list[Any]) -> object:
        """Evaluate `index`, `find`, `rindex` or `rfind`, with the optional start and end offsets in `bounds`."""
        start, end, _ = slice(*[*map(self.convert_to_index, bounds), None, None][:2]).indices(len(text))
        is_reverse = method.startswith("r")
        if not has_gaps(text):
            offset = text.rfind(needle, start, end) if is_reverse else text.find(needle, start, end)
            if offset < 0 and method.endswith("index"):
                raise StaleTextError
            return offset
        if bounds or is_reverse:
            offset = self._gaps.find(text, needle, start, end, reverse=is_reverse)
        elif (offset := text.find(needle)) < 0:
            # Scripts usually find the start of a range first, and its end next.
            previous = self._last_found
            start = self.convert_to_index(previous) if previous and self._gaps.resolve(previous.text) == text else 0
            offset = (
                self._gaps.find(text, needle, start, end) if start else self._gaps.require(text, needle).find(needle)
            )
        if offset < 0:
            return UNKNOWN_VALUE
        self._last_found = TextOffset(self._gaps.resolve(text), offset)
        return self._last_found

    def _substitute_matches(self, pattern: PatternValue, repl: object, string: object, count: int = 0) -> str:
        """Evaluate `re.Pattern.sub`, whose parameter names a script can use."""
        text = self.convert_to_text(string)
        if not isinstance(repl, str) or not isinstance(pattern.flags, int):
            return self._gaps.mark_modified(text)
        flags = pattern.flags & (re.I | re.M | re.S)
        return substitute_pattern(self._gaps, text, compile_pattern(pattern.source, flags), repl, count)


def _call_builtin(name: str, arguments: list[Any]) -> object:
    match name, arguments:
        case "len", [str(items) | list(items) | tuple(items) | dict(items)]:
            return len(items)
        case "list" | "tuple", [list(items) | tuple(items) | dict(items)]:
            return list(items)
        case "enumerate", [list(items) | tuple(items), *start]:
            return list(enumerate(items, *start))
        case "zip", [list(first) | tuple(first), list(second) | tuple(second)]:
            return list(zip(first, second, strict=False))
        case "range", _ if len(numbers := range(*arguments)) <= _MAX_RANGE_LENGTH:
            return list(numbers)
    return UNKNOWN_VALUE
