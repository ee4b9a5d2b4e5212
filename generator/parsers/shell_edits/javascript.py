"""Translation of an inline Node.js script into the Python syntax tree that `interpreter` evaluates."""

import ast
import re
from functools import cache

import tree_sitter_javascript
from tree_sitter import Language, Node, Parser

from ..shell_script import get_node_text
from ..shell_words import decode_escapes
from .patterns import convert_replacement

#: Error recovery takes superlinear time, so a longer script is not parsed.
_MAX_SCRIPT_LENGTH = 30_000
_FLAGS = {"i": re.I, "m": re.M, "s": re.S}
_OPERATORS = {"+": "+", "-": "-", "===": "==", "==": "==", "!==": "!=", "!=": "!=", "<": "<", "&&": "and", "||": "or"}
#: Python expressions by function or method name. `{0}` is the method's object, and the arguments follow.
_CALL_TEMPLATES = {
    **dict.fromkeys(("readFileSync", "readFile"), "open({1}).read()"),
    **dict.fromkeys(("writeFileSync", "writeFile"), "pathlib.Path({1}).write_text({2})"),
    **dict.fromkeys(("appendFileSync", "appendFile"), "open({1}, 'a').write({2})"),
    **dict.fromkeys(("unlinkSync", "unlink"), "os.remove({1})"),
    **dict.fromkeys(("renameSync", "rename"), "os.rename({1}, {2})"),
    **dict.fromkeys(("copyFileSync", "copyFile"), "shutil.copy({1}, {2})"),
    **dict.fromkeys(("slice", "substring"), "{0}[{1}:{2}]"),
    "replace": "{0}.replace({1}, {2}, 1)",
    "replaceAll": "{0}.replace({1}, {2})",
    "indexOf": "{0}.find({1}, {2})",
    "lastIndexOf": "{0}.rfind({1})",
    "includes": "({1} in {0})",
    "split": "{0}.split({1})",
    "join": "{1}.join({0})",
    "trimEnd": "{0}.rstrip()",
    "toString": "{0}",
    "exit": "exit()",
}
#: An expression whose value the interpreter does not know.
_UNKNOWN = "(lambda: None)"


def translate_javascript(script: str) -> list[ast.stmt] | None:
    """Return the statements of `script`, or None if it is too long or invalid. Unsupported expressions are unknown."""
    if len(script) > _MAX_SCRIPT_LENGTH:
        return None
    root = _get_parser().parse(script.encode(errors="replace")).root_node
    return None if root.has_error else _translate_statement(root)


@cache
def _get_parser() -> Parser:
    return Parser(Language(tree_sitter_javascript.language()))


def _translate_statement(node: Node | None) -> list[ast.stmt]:
    if node is None:
        return []
    get_field = node.child_by_field_name
    match node.type:
        case "program" | "statement_block" | "lexical_declaration" | "variable_declaration" | "else_clause":
            return [statement for child in node.named_children for statement in _translate_statement(child)]
        case "expression_statement":
            return _translate_statement(node.named_children[0])
        case "try_statement":
            return _translate_statement(get_field("body"))
        case "variable_declarator":
            return [ast.Assign([_parse_expression(get_field("name"))], _parse_expression(get_field("value")))]
        case "assignment_expression":
            return [ast.Assign([_parse_expression(get_field("left"))], _parse_expression(get_field("right")))]
        case "augmented_assignment_expression":
            value = ast.BinOp(_parse_expression(get_field("left")), ast.Add(), _parse_expression(get_field("right")))
            return [ast.Assign([value.left], value)]
        case "if_statement":
            branches = _translate_statement(get_field("consequence")), _translate_statement(get_field("alternative"))
            return [ast.If(_parse_expression(get_field("condition")), *branches)]
        case "for_in_statement":
            target, items = _parse_expression(get_field("left")), _parse_expression(get_field("right"))
            return [ast.For(target, items, _translate_statement(get_field("body")), [])]
        case "for_statement" | "while_statement":
            return [ast.While(ast.Constant(True), _translate_statement(get_field("body")), [])]
        case "function_declaration":
            parameters = (get_field("parameters") or node).named_children
            signature = ast.arguments(args=[ast.arg(_translate_expression(parameter)) for parameter in parameters])
            return [
                ast.FunctionDef(
                    _translate_expression(get_field("name")), signature, _translate_statement(get_field("body"))
                )
            ]
        case "return_statement":
            return [ast.Return(_parse_expression(next(iter(node.named_children), None)))]
        case "throw_statement":
            return [ast.Raise()]
    return [ast.Expr(_parse_expression(node))]


def _parse_expression(node: Node | None) -> ast.expr:
    return ast.parse(_translate_expression(node), mode="eval").body


def _translate_expression(node: Node | None) -> str:
    """Return the Python source of the expression `node`."""
    if node is None:
        return "None"
    get_field, text = node.child_by_field_name, get_node_text(node)
    children = [child for child in node.named_children if child.type != "comment"]
    match node.type:
        case "identifier":
            # The prefix avoids Python's keywords and builtins.
            return "js_" + text.encode().hex()
        case "number" if text.isdecimal():
            return str(int(text[:18]))
        case "string_fragment" | "escape_sequence":
            return repr(decode_escapes(text))
        case "string" | "template_string":
            return f"''.join([{', '.join(map(_translate_expression, children))}])"
        case "parenthesized_expression" | "await_expression" | "template_substitution":
            return _translate_expression(children[-1])
        case "array" | "array_pattern":
            return f"[{', '.join(map(_translate_expression, children))}]"
        case "unary_expression" if text[0] in "!-":
            return f"({'not' if text[0] == '!' else '-'} {_translate_expression(children[0])})"
        case "binary_expression" if operator := _OPERATORS.get(get_node_text(get_field("operator"))):
            return f"({_translate_expression(children[0])} {operator} {_translate_expression(children[1])})"
        case "member_expression" if get_node_text(get_field("property")) == "length":
            return f"len({_translate_expression(children[0])})"
        case "call_expression" if len(children) == 2:
            return _translate_call(children[0], children[1].named_children)
    return _UNKNOWN


def _translate_call(function: Node, argument_nodes: list[Node]) -> str:
    name = get_node_text(function.child_by_field_name("property") or function)
    target = _translate_expression(function.child_by_field_name("object"))
    arguments = list(map(_translate_expression, argument_nodes))
    if name.startswith("replace") and len(arguments) == 2 and argument_nodes[0].type == "regex":
        regex, replacement = argument_nodes
        source, letters = (get_node_text(regex.child_by_field_name(field)) for field in ("pattern", "flags"))
        template = _UNKNOWN
        if replacement.type == "string":
            template = repr(convert_replacement(get_node_text(replacement)[1:-1], r"\$([\d&])"))
        flags = sum({int(_FLAGS.get(letter, 0)) for letter in letters})
        return f"re.sub({source!r}, {template}, {target}, {int('g' not in letters)}, flags={flags})"
    if name == "join" and get_node_text(function) == "path.join":
        return f"os.path.join({', '.join(arguments)})"
    if name in _CALL_TEMPLATES:
        return _CALL_TEMPLATES[name].format(target, *arguments, "None", "None")
    return f"{_translate_expression(function)}({', '.join(arguments)})" if function.type == "identifier" else _UNKNOWN
