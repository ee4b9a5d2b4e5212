"""Bundles a theme's ES modules into the one inline script of a page.

Each `import` statement is replaced by the imported module, once, so all modules share one scope. A top-level name that
is declared in two modules, or imported under an alias, gets a new unique name in every module that refers to it.
"""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count
from typing import NamedTuple, NoReturn

import tree_sitter_javascript
from tree_sitter import Language, Node, Parser

from ..common.text import iter_short_names
from .finalize import ThemeError

_JAVASCRIPT = Language(tree_sitter_javascript.language())
_SHORTHAND_NODES = ("shorthand_property_identifier", "shorthand_property_identifier_pattern")
_RESERVED_SHORT_NAMES = ("as", "do", "if", "in", "of")
_VARIABLE_DECLARATIONS = ("lexical_declaration", "variable_declaration")
_NAMED_DECLARATIONS = ("function_declaration", "generator_function_declaration", "class_declaration")
#: Maps a node type to its field that binds names.
_BINDING_FIELDS = {
    **dict.fromkeys((*_NAMED_DECLARATIONS, "variable_declarator"), "name"),
    **dict.fromkeys(("assignment_pattern", "object_assignment_pattern", "for_in_statement"), "left"),
    "pair_pattern": "value",
}
#: A `var` inside one of these nodes is not in the module's scope.
_VAR_SCOPES = frozenset(
    (*_NAMED_DECLARATIONS, "function_expression", "generator_function", "arrow_function", "method_definition", "class")
)


class _Binding(NamedTuple):
    """A top-level declaration: the theme file that has it, and its name there."""

    file_name: str
    name: str


class _ImportedName(NamedTuple):
    file_name: str
    exported_name: str
    line: int


class _SourceEdit(NamedTuple):
    """Replaces the bytes from `start` to `end` with `text`, or with the module `imported_file`."""

    start: int
    end: int
    text: str = ""
    imported_file: str | None = None


@dataclass
class ScriptModule:
    """The parsed theme file `file_name`. Error messages call it `display_path`.

    Raises `ThemeError`, with the line, for a syntax error or a form of `import` or `export` that is not supported.
    """

    file_name: str
    source: str
    display_path: str
    declared_names: list[str] = field(default_factory=list)
    #: Maps each imported file to the line of its first import.
    imported_files: dict[str, int] = field(default_factory=dict)
    #: Maps each local name to what it imports.
    imported_names: dict[str, _ImportedName] = field(default_factory=dict)
    #: Maps each name of an `export { ... }` list to its local name.
    export_aliases: dict[str, str] = field(default_factory=dict)
    identifiers: list[Node] = field(default_factory=list)
    #: Each occurrence of a private member of a class, such as `#size`.
    private_names: list[Node] = field(default_factory=list)
    _edits: list[_SourceEdit] = field(default_factory=list)

    def __post_init__(self) -> None:
        program = Parser(_JAVASCRIPT).parse(self.source.encode()).root_node
        if program.has_error:
            self.fail(_get_line(_find_syntax_error(program)), "invalid JavaScript syntax")
        for statement in program.children:
            if statement.type == "import_statement":
                self._read_import(statement)
            elif statement.type == "export_statement":
                self._read_export(statement)
            else:
                self._read_statement(statement)

    def fail(self, line: int, reason: str) -> NoReturn:
        """Raise a `ThemeError` for `line` of this module."""
        raise ThemeError(f"{self.display_path}, line {line}: {reason}")

    def rewrite(self, new_names: Mapping[str, str], inline_module: Callable[[str], str]) -> str:
        """Return the source without comments and `export` keywords.

        Each identifier in `new_names` is renamed. Each import is replaced by `inline_module(imported file name)`.
        """
        edits = list(self._edits)
        for node in self.identifiers + self.private_names:
            name = _get_text(node)
            if (new_name := new_names.get(name, name)) != name:
                text = f"{name}: {new_name}" if node.type in _SHORTHAND_NODES else new_name
                edits.append(_SourceEdit(node.start_byte, node.end_byte, text))
        source = self.source.encode()
        parts = []
        position = 0
        for edit in sorted(edits):
            parts.append(source[position : edit.start].decode())
            # The semicolons end statements that relied on the import, or on the end of their file, to do so.
            parts.append(f";{inline_module(edit.imported_file)}\n;" if edit.imported_file else edit.text)
            position = edit.end
        parts.append(source[position:].decode())
        return "".join(parts)

    def _read_import(self, statement: Node) -> None:
        line = _get_line(statement)
        specifier = _get_text(statement.child_by_field_name("source"))[1:-1]
        if not specifier.startswith("."):
            self.fail(line, 'an import whose path does not start with "./" or "../" uses the network')
        file_name = posixpath.normpath(posixpath.join(posixpath.dirname(self.file_name), specifier))
        self.imported_files.setdefault(file_name, line)
        self._edits.append(_SourceEdit(statement.start_byte, statement.end_byte, imported_file=file_name))
        for clause in _get_children(statement, "import_clause"):
            if _get_children(clause, "identifier", "namespace_import"):
                self.fail(line, "default and namespace imports are not supported; use `import { name } from`")
            for name, alias in _iter_specifiers(_get_children(clause, "named_imports")[0]):
                self.imported_names[alias] = _ImportedName(file_name, name, line)

    def _read_export(self, statement: Node) -> None:
        line = _get_line(statement)
        if _get_children(statement, "default"):
            self.fail(line, "`export default` is not supported; export a named declaration")
        if statement.child_by_field_name("source"):
            self.fail(line, "`export ... from` is not supported; import the name, then export it")
        if declaration := statement.child_by_field_name("declaration"):
            self._edits.append(_SourceEdit(statement.start_byte, declaration.start_byte))
            self._read_statement(declaration)
            return
        self._edits.append(_SourceEdit(statement.start_byte, statement.end_byte, ";"))
        for name, alias in _iter_specifiers(_get_children(statement, "export_clause")[0]):
            self.export_aliases[alias] = name

    def _read_statement(self, statement: Node) -> None:
        """Record the comments, identifiers and module-scope declarations of the top-level `statement`."""
        if statement.type == "lexical_declaration" or statement.type in _NAMED_DECLARATIONS:
            self.declared_names += _iter_declared_names(statement)
        pending = [(statement, True)]
        while pending:
            node, is_module_scope = pending.pop()
            node_type = node.type
            if node_type == "identifier" or node_type in _SHORTHAND_NODES:
                self.identifiers.append(node)
            elif node_type == "private_property_identifier":
                self.private_names.append(node)
            elif node_type == "comment":
                # The minifier keeps comments. One that spans lines counts as a line break for semicolon insertion.
                separator = "\n" if "\n" in _get_text(node) else " "
                self._edits.append(_SourceEdit(node.start_byte, node.end_byte, separator))
            elif is_module_scope and _get_children(node, "var"):
                self.declared_names += _iter_declared_names(node)
            is_module_scope = is_module_scope and node_type not in _VAR_SCOPES
            pending += [(child, is_module_scope) for child in node.named_children]


def bundle_script(entry_name: str, files: Mapping[str, str], get_display_path: Callable[[str], str]) -> str:
    """Return the module `entry_name` of the theme's `files` as one script, with every module that it imports.

    Raises `ThemeError` with `get_display_path(file name)` and the line for anything that cannot be bundled.
    """
    modules: dict[str, ScriptModule] = {}

    def load_module(file_name: str) -> None:
        module = modules[file_name] = ScriptModule(file_name, files[file_name], get_display_path(file_name))
        for imported_file, line in module.imported_files.items():
            if imported_file not in files:
                module.fail(line, f"imports {imported_file}, which is not a file of the theme")
            if imported_file not in modules:
                load_module(imported_file)

    load_module(entry_name)
    new_names = _assign_names(modules)

    def inline_module(file_name: str) -> str:
        module = modules.pop(file_name, None)
        return module.rewrite(new_names[file_name], inline_module) if module else ""

    return inline_module(entry_name)


# Several pages have the same script.
@lru_cache(16)
def shorten_names(script: str) -> str:
    """Return the bundled `script` with its variables, functions and private members renamed to one or two letters.

    The minifier does not do this, and descriptive names would add half to the script of every page. A name is
    replaced everywhere, and only if each occurrence is in the scope of a declaration of it, so globals are kept.
    """
    module = ScriptModule("bundle", script, "the bundled script")
    scopes_by_name = defaultdict(list)
    for node in module.identifiers:
        if scope := _get_declaration_scope(node):
            scopes_by_name[_get_text(node)].append(range(*scope.byte_range))
    use_counts = Counter[str]()
    global_names = set(_RESERVED_SHORT_NAMES)
    for node in module.identifiers:
        name = _get_text(node)
        use_counts[name] += 1
        if not any(node.start_byte in scope_range for scope_range in scopes_by_name[name]):
            global_names.add(name)

    local_names = [name for name, _ in use_counts.most_common() if name not in global_names]
    short_names = (name for name in iter_short_names() if name not in global_names)
    new_names = dict(zip(local_names, short_names, strict=False))
    private_names = dict.fromkeys(map(_get_text, module.private_names))
    new_names |= {name: f"#{short_name}" for name, short_name in zip(private_names, iter_short_names(), strict=False)}
    return module.rewrite(new_names, inline_module=str)


def _get_declaration_scope(identifier: Node) -> Node | None:
    """Return a node in all of which `identifier` is in scope, if it declares a variable, function or parameter."""
    node = identifier
    while (parent := node.parent) is not None:
        if parent.type == "formal_parameters":
            return parent.parent
        if node == parent.child_by_field_name("parameter"):
            return parent
        if parent.type == "for_in_statement" and parent.child_by_field_name("kind"):
            return parent if node == parent.child_by_field_name("left") else None
        if parent.type in (*_VARIABLE_DECLARATIONS, *_NAMED_DECLARATIONS):
            is_declared = node.type == "variable_declarator" or node == parent.child_by_field_name("name")
            return parent.parent if is_declared else None
        if node not in _get_binding_children(parent):
            return None
        node = parent
    return None


def _assign_names(modules: dict[str, ScriptModule]) -> dict[str, dict[str, str]]:
    """Return, by file name, the name in the bundle of each top-level name of that module.

    A new name occurs nowhere in any module, so no inner declaration can shadow it.
    """
    bindings = {
        file_name: {
            name: _resolve_name(modules, module, name) for name in (*module.declared_names, *module.imported_names)
        }
        for file_name, module in modules.items()
    }
    conflicts = []
    first_declarations: dict[str, _Binding] = {}
    for module_bindings in bindings.values():
        for local_name, binding in module_bindings.items():
            if local_name != binding.name or first_declarations.setdefault(local_name, binding) != binding:
                conflicts.append(binding)

    all_sources = "".join(module.source for module in modules.values())
    suffixes = (f"${number}" for number in count(1) if f"${number}" not in all_sources)
    unique_names = {binding: binding.name + next(suffixes) for binding in conflicts}
    return {
        file_name: {name: unique_names.get(binding, binding.name) for name, binding in module_bindings.items()}
        for file_name, module_bindings in bindings.items()
    }


def _resolve_name(modules: dict[str, ScriptModule], module: ScriptModule, name: str) -> _Binding:
    """Return the declaration that the top-level `name` of `module` refers to, following imports."""
    visited = set()
    while imported := module.imported_names.get(name):
        visited.add((module.file_name, name))
        exporter = modules[imported.file_name]
        name = exporter.export_aliases.get(imported.exported_name, imported.exported_name)
        is_defined = name in exporter.declared_names or name in exporter.imported_names
        if not is_defined or (exporter.file_name, name) in visited:
            module.fail(
                imported.line, f"imports `{imported.exported_name}`, which {exporter.file_name} does not export"
            )
        module = exporter
    return _Binding(module.file_name, name)


def _iter_declared_names(node: Node) -> Iterator[str]:
    """Yield the names that the declaration or destructuring pattern `node` binds."""
    if node.type in ("identifier", "shorthand_property_identifier_pattern"):
        yield _get_text(node)
    for child in _get_binding_children(node):
        yield from _iter_declared_names(child)


def _get_binding_children(node: Node) -> list[Node]:
    """Return the children of the declaration or pattern `node` that bind names, without initializers and keys."""
    if node.type in (*_VARIABLE_DECLARATIONS, "object_pattern", "array_pattern", "rest_pattern"):
        return node.named_children
    field_name = _BINDING_FIELDS.get(node.type)
    return node.children_by_field_name(field_name) if field_name else []


def _iter_specifiers(clause: Node) -> Iterator[tuple[str, str]]:
    """Yield the name and the alias of each item of `{ a, b as c }`. An item without `as` is its own alias."""
    for specifier in _get_children(clause, "import_specifier", "export_specifier"):
        name = specifier.child_by_field_name("name")
        yield _get_text(name), _get_text(specifier.child_by_field_name("alias") or name)


def _find_syntax_error(node: Node) -> Node:
    """Return the innermost node of the first syntax error in `node`."""
    while invalid_child := next((child for child in node.children if child.has_error), None):
        node = invalid_child
    return node


def _get_children(node: Node, *node_types: str) -> list[Node]:
    return [child for child in node.children if child.type in node_types]


def _get_text(node: Node | None) -> str:
    return node.text.decode() if node and node.text else ""


def _get_line(node: Node) -> int:
    return node.start_point.row + 1
