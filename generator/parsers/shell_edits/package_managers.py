"""The commands of package managers that change a project's dependencies, and the files that they write."""

import posixpath
from typing import NamedTuple


class DependencyChange(NamedTuple):
    """What one command of a package manager writes."""

    #: Relative to the command's directory.
    directory: str
    #: The path of the manifest that it writes, or None if it may write any manifest below `directory`, or none.
    manifest_path: str | None
    #: The names of its manifests and lock files.
    file_names: tuple[str, ...]


class _PackageManager(NamedTuple):
    #: The manifest is first.
    file_names: tuple[str, ...]
    #: The subcommands that write the manifest if they name a package.
    editing_subcommands: tuple[str, ...]
    #: The subcommands that write only what is outdated.
    updating_subcommands: tuple[str, ...]


_NODE_MANAGER = _PackageManager(
    ("package.json", "package-lock.json", "pnpm-lock.yaml", "pnpm-workspace.yaml", "yarn.lock", "bun.lock"),
    ("add", "install", "i", "remove", "rm", "uninstall"),
    ("update", "up", "upgrade"),
)
_MANAGERS_BY_PROGRAM = {
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), _NODE_MANAGER),
    **dict.fromkeys(
        ("uv", "poetry"),
        _PackageManager(("pyproject.toml", "uv.lock", "poetry.lock"), ("add", "remove"), ("update", "lock")),
    ),
    "cargo": _PackageManager(("Cargo.toml", "Cargo.lock"), ("add", "remove", "rm"), ("update",)),
    "go": _PackageManager(("go.mod", "go.sum"), ("get",), ("mod tidy", "mod vendor")),
}
_DIRECTORY_OPTIONS = ("-C", "--dir", "--prefix", "--cwd", "--directory", "--project")
#: The options that select workspace packages by name, whose directories are unknown.
_PACKAGE_OPTIONS = ("--filter", "-F", "--workspace", "-p", "--package", "--manifest-path", "--script")
_RECURSIVE_OPTIONS = frozenset(("-r", "--recursive", "--workspaces", "-ws"))
_NON_WRITING_OPTIONS = frozenset(("-g", "--global", "--no-save", "--dry-run", "--check", "--help", "-h", "-diff"))


def parse_dependency_change(program: str, arguments: list[str]) -> DependencyChange | None:
    """Return what `program` writes with `arguments`, or None if that is no command that changes dependencies."""
    manager = _MANAGERS_BY_PROGRAM.get(program)
    if manager is None or not _NON_WRITING_OPTIONS.isdisjoint(arguments):
        return None
    # To pnpm, `-w` is the workspace's root, and takes no value.
    package_options = (*_PACKAGE_OPTIONS, "-w") if program == "npm" else _PACKAGE_OPTIONS
    directory, operands = ".", []
    has_selection = not _RECURSIVE_OPTIONS.isdisjoint(arguments)
    words = iter(arguments)
    for word in words:
        option, separator, value = word.partition("=")
        if option in _DIRECTORY_OPTIONS:
            directory = value if separator else next(words, ".")
        elif option in package_options:
            has_selection = True
            if not separator:
                next(words, "")
        elif not word.startswith("-"):
            operands.append(word)
    if len(operands) > 1 and operands[0] in manager.editing_subcommands:
        manifest_path = None if has_selection else posixpath.join(directory, manager.file_names[0])
        return DependencyChange(directory, manifest_path, manager.file_names)
    is_update = any(" ".join(operands[:length]) in manager.updating_subcommands for length in (1, 2))
    return DependencyChange(directory, None, manager.file_names) if is_update else None
