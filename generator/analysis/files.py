"""The files that a run read or wrote, and their directory tree."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from ..parsers.shell import FILE_READER_DEPTHS, parse_read_pipelines
from ..schema.report import File, Span, Symbol
from .edits import FileEdit
from .spans import SpanIndex
from .writes import LineTotal, ResolvedWrite, get_file_total, is_outside_project

OUTSIDE_PROJECT_LABEL = "Outside the project"


class UsedFile(Struct):
    """A file with the calls and prompts that showed it to an agent, and its writes."""

    file: File
    #: The label of its row in the file tree. `build_file_tree` sets it.
    name: str = ""
    reads: list[Span] = []
    changes: list[ResolvedWrite] = []
    #: The combined effect of `changes`, if it can be reconstructed.
    net: FileEdit | None = None

    @property
    def lines(self) -> LineTotal | None:
        """Its net lines or, if those are unknown, the sum over its writes. None without writes."""
        return get_file_total(self.changes, self.net)

    @property
    def is_outside(self) -> bool:
        """Whether the file is outside the project."""
        return is_outside_project(self.file.path)

    @property
    def is_new(self) -> bool:
        """Whether its first write created it."""
        first_edit = self.changes[0].edit if self.changes else None
        return first_edit is not None and first_edit.kind == "create"

    @property
    def is_deleted(self) -> bool:
        """Whether its last write deleted it."""
        last_edit = self.changes[-1].edit if self.changes else None
        return last_edit is not None and last_edit.kind == "delete"

    @property
    def is_written_unread(self) -> bool:
        """Whether the file is known to have existed, and was not read before its first write, by an edit tool."""
        first_edit = self.changes[0].edit if self.changes else None
        if first_edit is None or first_edit.kind != "update" or first_edit.is_inferred:
            return False
        first_write = self.changes[0].span
        if first_write and self.reads:
            return all((read.start_ms, read.i) > (first_write.start_ms, first_write.i) for read in self.reads)
        return not (self.reads or self.file.symbols_read or any(symbol.reads for symbol in self.file.symbols))

    def list_symbol_usage(self) -> list[tuple[Symbol, list[Span], list[ResolvedWrite], bool]]:
        """Return each symbol, the calls that read it, its writes, and whether it was written without being read."""
        reads_by_symbol = defaultdict(list)
        for span in self.reads:
            for symbol_id, _ in span.read:
                reads_by_symbol[symbol_id].append(span)
        writes_by_op = {change.write.op: change for change in self.changes}
        created_ids = {symbol_id for change in self.changes for symbol_id in change.write.created}
        usage = []
        for symbol in self.file.symbols:
            writes = [writes_by_op[op] for op in symbol.writes if op in writes_by_op]
            is_written_unread = bool(symbol.writes) and not symbol.reads and symbol.id not in created_ids
            usage.append((symbol, reads_by_symbol.get(symbol.id, []), writes, is_written_unread))
        return usage


class DirectoryNode(Struct):
    """A directory of the file tree. The symbol counts include its unused files."""

    name: str
    subdirectories: dict[str, DirectoryNode] = {}
    files: list[UsedFile] = []
    #: The files that were neither read nor written, relative to this directory.
    unused_paths: list[str] = []
    total_symbols: int = 0
    symbols_read: int = 0


class UnusedFiles(Struct):
    """The row that stands for a directory's unused files."""

    paths: list[str]


def collect_used_files(
    run: SpanIndex, writes: list[ResolvedWrite], net_changes: dict[str, FileEdit | None]
) -> dict[str, UsedFile]:
    """Return the files that `run` used, by path: those with used symbols, then those in `writes`, then the others."""
    report_files = {file.path: file for file in run.report.files}
    used_paths = [path for path, file in report_files.items() if file.symbols_read or file.symbols_written]
    used_paths += [change.write.file for change in writes]
    spans = [span for span in run.ordered_spans if run.has_taken_effect(span) or run.extras[span.i].action == "run"]
    for span in spans:
        extras = run.extras[span.i]
        if extras.action == "read":
            used_paths += extras.paths
        elif extras.action == "search":
            # The path of a search can be a directory.
            used_paths += [path for path in extras.paths if path in report_files]
    used_files = {
        path: UsedFile(report_files.get(path) or File(path), net=net_changes.get(path))
        for path in dict.fromkeys(used_paths)
    }
    if not used_files:
        return {}

    for change in writes:
        used_files[change.write.file].changes.append(change)
    for span in spans:
        paths = (_match_used_path(path, used_files, run.report.project.name) for path in _iter_read_paths(run, span))
        for path in dict.fromkeys(filter(None, paths)):
            used_files[path].reads.append(span)
    return used_files


def build_file_tree(
    run: SpanIndex, used_files: dict[str, UsedFile]
) -> list[tuple[DirectoryNode | UsedFile | UnusedFiles, int]]:
    """Return each row of the file tree with its depth, depth first. Only directories with `used_files` have rows."""
    root, outside = DirectoryNode(""), DirectoryNode(OUTSIDE_PROJECT_LABEL)
    for path, used_file in sorted(used_files.items()):
        if is_outside_project(path):
            used_file.name = path
            outside.files.append(used_file)
            continue
        *directory_names, used_file.name = path.split("/")
        directory = root
        for name in directory_names:
            directory = directory.subdirectories.setdefault(name, DirectoryNode(name))
        directory.files.append(used_file)
    for file in run.report.files:
        _add_report_file(root, file, is_used=file.path in used_files)

    top_level = [*_list_children(root), outside] if outside.files else _list_children(root)
    rows = []
    stack = [(item, 0) for item in reversed(top_level)]
    while stack:
        item, depth = stack.pop()
        if isinstance(item, DirectoryNode):
            item = _collapse_directory_chain(item)
            stack.extend((child, depth + 1) for child in reversed(_list_children(item)))
        rows.append((item, depth))
    return rows


def _iter_read_paths(run: SpanIndex, span: Span) -> Iterator[str]:
    """Yield the paths of the files that `span` may have shown to its agent."""
    extras = run.extras[span.i]
    if span.kind == "prompt" or extras.action in ("read", "search"):
        yield from extras.paths
    for symbol_id, _ in span.read:
        yield symbol_id.partition("::")[0]
    # A command can print a file and then fail.
    has_run = run.get_status(span) in ("ok", "failed", "unrecorded")
    if not (extras.command and has_run and any(program in extras.command for program in FILE_READER_DEPTHS)):
        return
    for pipeline in parse_read_pipelines(extras.command):
        directory = pipeline.directory
        if not is_outside_project(directory):
            directory = posixpath.join(extras.cwd or "", directory)
        for path in pipeline.path_arguments:
            yield posixpath.normpath(path if path.startswith("~") else posixpath.join(directory, path))


def _match_used_path(path: str, used_files: dict[str, UsedFile], project_name: str) -> str | None:
    """Return the key of `used_files` that `path` refers to.

    A report does not store the project's absolute path, so an absolute `path` is matched by its suffix.
    """
    if path in used_files:
        return path
    if not is_outside_project(path):
        return None
    components = path.replace("\\", "/").split("/")
    for index in range(1, len(components)):
        suffix = "/".join(components[index:])
        # A bare file name, such as README.md, is too common to match without the project's name above it.
        if suffix in used_files and ("/" in suffix or project_name in components[:index]):
            return suffix
    return None


def _add_report_file(root: DirectoryNode, file: File, *, is_used: bool) -> None:
    """Add the symbol counts of `file` to its ancestors. An unused file is listed in the deepest of them."""
    directory, components, depth = root, file.path.split("/"), 0
    while depth < len(components) - 1 and components[depth] in directory.subdirectories:
        directory = directory.subdirectories[components[depth]]
        directory.total_symbols += file.total_symbols
        directory.symbols_read += file.symbols_read
        depth += 1
    if not is_used:
        directory.unused_paths.append("/".join(components[depth:]))


def _list_children(directory: DirectoryNode) -> list[DirectoryNode | UsedFile | UnusedFiles]:
    unused_rows = [UnusedFiles(sorted(directory.unused_paths))] if directory.unused_paths else []
    return [*directory.subdirectories.values(), *directory.files, *unused_rows]


def _collapse_directory_chain(directory: DirectoryNode) -> DirectoryNode:
    """Follow directories that contain only one subdirectory, and return the last, renamed to the joined path."""
    names = [directory.name]
    while len(directory.subdirectories) == 1 and not directory.files and not directory.unused_paths:
        (directory,) = directory.subdirectories.values()
        names.append(directory.name)
    directory.name = "/".join(names)
    return directory
