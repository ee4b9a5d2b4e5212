"""The supported languages, and the tree-sitter node types that are symbols in each."""

import posixpath
from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class Grammar:
    """The rules for finding the symbols of one language in its syntax tree."""

    #: The function that returns the tree-sitter language, as `module:function`.
    loader: str
    #: The node types that are symbols, mapped to the language's term for them.
    kinds_by_type: Mapping[str, str]
    #: The node types that are searched for symbols, in addition to a symbol's `body`.
    container_types: frozenset[str]
    #: The container types, such as `export`, that are part of their symbol if they contain only one.
    wrapper_types: frozenset[str] = frozenset()
    #: The node types, such as decorators, that are part of the following symbol.
    attribute_types: frozenset[str] = frozenset()
    #: The symbol kinds whose bodies are not searched.
    leaf_kinds: frozenset[str] = frozenset()


def _split_words(words: str) -> frozenset[str]:
    return frozenset(words.split())


PYTHON = Grammar(
    "tree_sitter_python:language",
    {"function_definition": "def", "class_definition": "class"},
    _split_words(
        "block if_statement elif_clause else_clause try_statement except_clause finally_clause with_statement"
    ),
    wrapper_types=_split_words("decorated_definition"),
)

RUST = Grammar(
    "tree_sitter_rust:language",
    {f"{word}_item": word for word in ("struct", "enum", "union", "trait", "impl", "mod", "const", "static", "type")}
    | {"function_item": "fn", "function_signature_item": "fn", "macro_definition": "macro"},
    _split_words("foreign_mod_item declaration_list"),
    attribute_types=_split_words("attribute_item"),
    leaf_kinds=_split_words("fn struct enum union"),
)

GO = Grammar(
    "tree_sitter_go:language",
    {"function_declaration": "func", "method_declaration": "func", "type_spec": "type", "type_alias": "type"}
    | {"const_spec": "const", "var_spec": "var"},
    _split_words("var_spec_list"),
    wrapper_types=_split_words("type_declaration const_declaration var_declaration"),
    leaf_kinds=_split_words("func"),
)

JAVA = Grammar(
    "tree_sitter_java:language",
    {f"{word}_declaration": word for word in ("class", "interface", "enum", "record", "method", "constructor")}
    | {"compact_constructor_declaration": "constructor", "annotation_type_declaration": "@interface"},
    _split_words("enum_body_declarations"),
    leaf_kinds=_split_words("method constructor"),
)


def _build_javascript_grammar(loader: str) -> Grammar:
    return Grammar(
        loader,
        {
            "function_declaration": "function",
            "generator_function_declaration": "function",
            "function_signature": "function",
            "class_declaration": "class",
            "abstract_class_declaration": "class",
            "method_definition": "method",
            "method_signature": "method",
            "abstract_method_signature": "method",
            "field_definition": "field",
            "public_field_definition": "field",
            "variable_declarator": "variable",
            "assignment_expression": "variable",
            "interface_declaration": "interface",
            "type_alias_declaration": "type",
            "enum_declaration": "enum",
            "internal_module": "namespace",
            "module": "namespace",
        },
        # A script is often one immediately invoked function expression.
        _split_words("expression_statement unary_expression call_expression parenthesized_expression statement_block")
        | _split_words("function_expression arrow_function object"),
        wrapper_types=_split_words("export_statement lexical_declaration variable_declaration ambient_declaration"),
        attribute_types=_split_words("decorator"),
        leaf_kinds=_split_words("enum"),
    )


JAVASCRIPT = _build_javascript_grammar("tree_sitter_javascript:language")
TYPESCRIPT = _build_javascript_grammar("tree_sitter_typescript:language_typescript")
TSX = _build_javascript_grammar("tree_sitter_typescript:language_tsx")

MARKDOWN = Grammar(
    "tree_sitter_markdown:language", {"atx_heading": "heading", "setext_heading": "heading"}, _split_words("section")
)

_GRAMMARS_BY_EXTENSION = {
    extension: grammar
    for extensions, grammar in {
        ".py .pyi": PYTHON,
        ".rs": RUST,
        ".go": GO,
        ".java": JAVA,
        ".js .jsx .mjs .cjs": JAVASCRIPT,
        ".ts .mts .cts": TYPESCRIPT,
        ".tsx": TSX,
        ".md .markdown": MARKDOWN,
    }.items()
    for extension in extensions.split()
}
GRAMMARS_BY_LOADER = {grammar.loader: grammar for grammar in _GRAMMARS_BY_EXTENSION.values()}


def get_grammar(path: str) -> Grammar | None:
    """Return the grammar for the extension of `path`, or None if its language is not supported."""
    return _GRAMMARS_BY_EXTENSION.get(posixpath.splitext(path)[1].lower())
