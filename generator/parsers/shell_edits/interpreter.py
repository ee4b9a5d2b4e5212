"""An abstract interpreter for the subset of Python with which inline scripts edit files."""

import ast
import operator
import posixpath
import re
from collections import ChainMap
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from .gaps import has_gaps
from .script_library import UNKNOWN_VALUE, FileValue, ScriptLibrary, TextOffset, UnknownValue
from .workspace import Workspace

#: What one syntax node costs of the call's work budget.
_WORK_PER_NODE = 500
_MAX_INTEGER = 2**32
_EXIT_FUNCTIONS = frozenset(("sys.exit", "exit", "quit"))
_REGEX_FLAGS = {f"re.{name}": int(flag) for name, flag in re.RegexFlag.__members__.items()}
_SIMPLE_FORMAT = re.compile(r"%[sd%]")
_COMPARISONS: dict[type[ast.cmpop], Callable[[Any, Any], bool]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Is: operator.eq,
    ast.IsNot: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
#: What an operation raises if an operand is unknown or has an unexpected type. Its result is then unknown.
_OPERAND_ERRORS = (TypeError, ValueError, LookupError, AttributeError, ArithmeticError)


class _Jump(Exception):
    """A `return`, `break` or `continue`, or with the `kind` `ast.Raise`, the end of the script."""

    def __init__(self, kind: type[ast.stmt], value: object = None) -> None:
        self.kind, self.value = kind, value


def evaluate_script(workspace: Workspace, statements: list[ast.stmt], arguments: list[str]) -> None:
    """Apply the file operations of `statements` to `workspace`. `arguments` is the value of `sys.argv`."""
    with suppress(_Jump):
        _Interpreter(workspace, arguments).execute_block(statements)


class _Interpreter:
    def __init__(self, workspace: Workspace, arguments: list[str]) -> None:
        self._workspace, self._gaps = workspace, workspace.gaps
        self._library = ScriptLibrary(workspace)
        self._constants: dict[str, object] = {**_REGEX_FLAGS, "sys.argv": arguments, "__name__": "__main__"}
        self._constants["os.environ"] = {"TMPDIR": "/tmp", "HOME": "~"}
        self._variables: ChainMap[str, Any] = ChainMap()
        self._global_names: set[str] = set()

    def execute_block(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            self._gaps.charge_work(_WORK_PER_NODE)
            self._execute(statement)

    def _execute(self, node: ast.stmt) -> None:
        match node:
            case ast.Expr(value):
                self._evaluate(value)
            case ast.Assign(targets, value):
                result = self._evaluate(value)
                for target in targets:
                    self._assign(target, result)
            case ast.AnnAssign(target, _, ast.expr() as value):
                self._assign(target, self._evaluate(value))
            case ast.AugAssign(target, operation, value):
                self._assign(target, self._evaluate(ast.BinOp(target, operation, value)))
            case ast.Delete(targets):
                for target in targets:
                    self._assign(target, [] if isinstance(getattr(target, "slice", None), ast.Slice) else UNKNOWN_VALUE)
            case ast.Import(names) | ast.ImportFrom(_, names):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for alias in names:
                    self._variables[alias.asname or alias.name] = UnknownValue(prefix + alias.name)
            case ast.FunctionDef(name):
                self._variables[name] = node
            case ast.Global(names):
                self._global_names.update(names)
            case ast.With(items, body):
                for item in items:
                    self._assign(item.optional_vars, self._evaluate(item.context_expr))
                self.execute_block(body)
            case ast.Try(body, _, else_body, final_body):
                self.execute_block([*body, *else_body, *final_body])
            case ast.Assert(test):
                if self._evaluate_condition(test) is False:
                    self._workspace.report_contradiction()
            case ast.If():
                self._execute_if(node)
            case ast.For():
                self._execute_for(node)
            case ast.While(_, body):
                self._execute_uncertain(body)
            case ast.Return(value):
                raise _Jump(ast.Return, value and self._evaluate(value))
            case ast.Break() | ast.Continue() | ast.Raise():
                raise _Jump(type(node))

    def _execute_if(self, node: ast.If) -> None:
        condition = self._evaluate_condition(node.test)
        if _is_exit(node.body[-1:]):
            # The exit status can be hidden by a later command, so the message is the evidence of an early exit.
            has_exited = self._has_printed_message(node.body)
            if condition and not has_exited:
                self._workspace.report_contradiction()
            condition = has_exited and condition is not False
        elif condition is None and _is_missing_text_guard(node):
            condition = self._has_printed_message(node.body)
        if condition is None:
            self._execute_uncertain(node.body)
            self._execute_uncertain(node.orelse)
        else:
            self.execute_block(node.body if condition else node.orelse)

    def _has_printed_message(self, statements: list[ast.stmt]) -> bool:
        """Return whether a line of the call's output starts with a string constant of `statements`."""
        nodes = [node for statement in statements for node in ast.walk(statement)]
        self._gaps.charge_work(len(nodes) * _WORK_PER_NODE)
        messages = [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
        return any(f"\n{message}" in f"\n{self._workspace.output}" for message in messages if len(message.strip()) > 2)

    def _execute_for(self, node: ast.For) -> None:
        items = self._evaluate(node.iter)
        if not isinstance(items, list | tuple | dict):
            self._assign(node.target, UNKNOWN_VALUE)
            self._execute_uncertain(node.body)
            return
        for item in list(items):
            self._assign(node.target, item)
            try:
                self.execute_block(node.body)
            except _Jump as jump:
                if jump.kind is ast.Break:
                    return
                if jump.kind is not ast.Continue:
                    raise
        self.execute_block(node.orelse)

    def _execute_uncertain(self, statements: list[ast.stmt]) -> None:
        """Execute `statements` that ran an unknown number of times. What they assign or write becomes unknown."""
        was_uncertain, self._workspace.is_uncertain = self._workspace.is_uncertain, True
        previous_scopes = [dict(scope) for scope in self._variables.maps]
        with suppress(_Jump):
            self.execute_block(statements)
        self._workspace.is_uncertain = was_uncertain
        for scope, previous_scope in zip(self._variables.maps, previous_scopes, strict=True):
            for name, value in scope.items():
                if value is not (previous := previous_scope.get(name)):
                    scope[name] = self._gaps.mark_modified(previous) if isinstance(previous, str) else UNKNOWN_VALUE

    def _assign(self, target: ast.expr | None, value: Any) -> None:
        match target:
            case ast.Name(name):
                self._variables.maps[-1 if name in self._global_names else 0][name] = value
            case ast.Tuple(targets) | ast.List(targets):
                is_known = isinstance(value, list | tuple) and len(value) == len(targets)
                for index, item_target in enumerate(targets):
                    self._assign(item_target, value[index] if is_known else UNKNOWN_VALUE)
            case ast.Subscript(container_node, key):
                container = self._evaluate(container_node)
                try:
                    self._gaps.charge_text(len(container) * 8)
                    container[self._evaluate(key)] = UNKNOWN_VALUE if self._workspace.is_uncertain else value
                except _OPERAND_ERRORS:
                    self._assign(container_node, UNKNOWN_VALUE)

    def _evaluate_condition(self, node: ast.expr) -> bool | None:
        """Return the truth value of `node`, or None if it is unknown."""
        value = self._evaluate(node)
        is_unknown = isinstance(value, UnknownValue | TextOffset) or (isinstance(value, str) and has_gaps(value))
        return None if is_unknown else bool(value)

    def _evaluate(self, node: ast.expr) -> Any:
        self._gaps.charge_work(_WORK_PER_NODE)
        try:
            return self._evaluate_node(node)
        except _OPERAND_ERRORS:
            return UNKNOWN_VALUE

    def _evaluate_node(self, node: ast.expr) -> object:
        evaluate = self._evaluate
        match node:
            case ast.Constant(value):
                return value.decode(errors="replace") if isinstance(value, bytes) else value
            case ast.Name(name):
                return self._variables.get(name, self._constants.get(name, UnknownValue(name)))
            case ast.List(items):
                return list(map(evaluate, items))
            case ast.Tuple(items):
                return tuple(map(evaluate, items))
            case ast.Dict(keys, values):
                entries: dict[object, object] = {}
                for key, item in zip(keys, values, strict=True):
                    entries |= {_check_scalar(evaluate(key)): evaluate(item)} if key else {**evaluate(item)}
                self._gaps.charge_text(len(entries) * 8)
                return entries
            case ast.DictComp(key, item, [generator]):
                pairs: Any = self._evaluate_comprehension(ast.Tuple([key, item]), generator)
                return {_check_scalar(name): entry for name, entry in pairs}
            case ast.JoinedStr(parts):
                return self._library.call_method("", "join", [list(map(evaluate, parts))], {})
            case ast.FormattedValue(item, -1, None):
                return evaluate(item)
            case ast.Attribute(target, name):
                return self._get_attribute(evaluate(target), name)
            case ast.Slice(lower, upper, step):
                bounds = [bound and evaluate(bound) for bound in (lower, upper, step)]
                return slice(*map(self._library.convert_to_index, bounds))
            case ast.Subscript(target, key):
                return self._get_item(evaluate(target), evaluate(key))
            case ast.BinOp(left, operation, right):
                return self._apply_operator(evaluate(left), operation, evaluate(right))
            case ast.UnaryOp(ast.USub(), operand):
                return -evaluate(operand)
            case ast.UnaryOp(ast.Not(), operand) if (condition := self._evaluate_condition(operand)) is not None:
                return not condition
            case ast.BoolOp(operation, operands):
                for operand in operands[:-1]:
                    if (condition := self._evaluate_condition(operand)) is None:
                        return UNKNOWN_VALUE
                    if condition == isinstance(operation, ast.Or):
                        return evaluate(operand)
                return evaluate(operands[-1])
            case ast.IfExp(test, body, else_body) if (condition := self._evaluate_condition(test)) is not None:
                return evaluate(body if condition else else_body)
            case ast.Compare(left, [operation], [right]):
                return self._compare(evaluate(left), operation, evaluate(right))
            case ast.ListComp(element, [generator]) | ast.GeneratorExp(element, [generator]):
                return self._evaluate_comprehension(element, generator)
            case ast.Call():
                return self._call(node)
        return UNKNOWN_VALUE

    def _get_attribute(self, target: object, name: str) -> object:
        match target, name:
            case UnknownValue(prefix), _ if prefix:
                return self._constants.get(f"{prefix}.{name}", UnknownValue(f"{prefix}.{name}"[:100]))
            case FileValue(path), "parent":
                return FileValue(posixpath.dirname(path))
            case FileValue(path), "name":
                return posixpath.basename(path)
        return UNKNOWN_VALUE

    def _get_item(self, target: Any, key: Any) -> object:
        if isinstance(target, str) and has_gaps(target):
            return self._gaps.resolve(target)[key] if isinstance(key, slice) else UNKNOWN_VALUE
        if isinstance(key, slice):
            self._gaps.charge_text(len(target))
        return target[key if isinstance(key, slice) else _check_scalar(key)]

    def _apply_operator(self, left: Any, operation: ast.operator, right: Any) -> object:
        library = self._library
        match left, operation, right:
            case TextOffset(text, offset), ast.Add() | ast.Sub(), int():
                new_offset = offset + (right if isinstance(operation, ast.Add) else -right)
                is_across_gap = has_gaps(text[min(offset, new_offset) : max(offset, new_offset)])
                return UNKNOWN_VALUE if is_across_gap else TextOffset(text, new_offset)
            case int(), ast.Add() | ast.Sub() | ast.BitOr(), int() if abs(left) + abs(right) < _MAX_INTEGER:
                return {ast.Add: left + right, ast.Sub: left - right, ast.BitOr: left | right}[type(operation)]
            case (str(), ast.Add(), _) | (_, ast.Add(), str()):
                return library.call_method("", "join", [[left, right]], {})
            case list() | tuple(), ast.Add(), list() | tuple():
                self._gaps.charge_text((len(left) + len(right)) * 8)
                return [*left, *right]
            case str(), ast.Mult(), int():
                self._gaps.charge_text(len(left) * abs(right))
                return left * right
            case str(), ast.Mod(), _ if "%" not in _SIMPLE_FORMAT.sub("", left):
                values = tuple(map(library.convert_to_text, right if isinstance(right, tuple) else [right]))
                self._gaps.charge_text(sum(map(len, values)))
                return _SIMPLE_FORMAT.sub(lambda match: match[0].replace("d", "s"), left) % values
            case FileValue(path), ast.Div(), _:
                return library.call_function("pathlib.Path", [path, right], {})
        return UNKNOWN_VALUE

    def _compare(self, left: Any, operation: ast.cmpop, right: Any) -> object:
        if isinstance(operation, ast.In | ast.NotIn):
            is_in = isinstance(operation, ast.In)
            if isinstance(right, str) and has_gaps(right) and not has_gaps(left):
                if is_in:
                    # A script tests for the string that it is about to replace.
                    return left in self._gaps.require(right, left)
                return False if left in self._gaps.resolve(right) else UNKNOWN_VALUE
            items = right if isinstance(right, str) else list(map(_check_scalar, right))
            self._gaps.charge_text(len(items))
            return (_check_scalar(left) in items) == is_in
        left, right = (
            self._gaps.resolve(value)
            if isinstance(value, str)
            else _check_scalar(self._library.convert_to_index(value))
            for value in (left, right)
        )
        return _COMPARISONS[type(operation)](left, right)

    def _evaluate_comprehension(self, element: ast.expr, generator: ast.comprehension) -> object:
        results = []
        for item in list(self._evaluate(generator.iter)):
            self._assign(generator.target, item)
            conditions = list(map(self._evaluate_condition, generator.ifs))
            if None in conditions:
                return UNKNOWN_VALUE
            if all(conditions):
                results.append(self._evaluate(element))
        return results

    def _call(self, node: ast.Call) -> object:
        # The target is evaluated first: `open(path, "w")` truncates the file before the arguments are evaluated.
        is_method = isinstance(node.func, ast.Attribute)
        target = self._evaluate(node.func.value if isinstance(node.func, ast.Attribute) else node.func)
        method = getattr(node.func, "attr", "")
        arguments = list(map(self._evaluate, node.args))
        keywords = {keyword.arg or "": self._evaluate(keyword.value) for keyword in node.keywords}
        if isinstance(target, ast.FunctionDef):
            return self._call_defined_function(target, arguments, keywords)
        if isinstance(target, UnknownValue) and target.name:
            name = f"{target.name}.{method}" if is_method else target.name
            if name in _EXIT_FUNCTIONS:
                raise _Jump(ast.Raise)
            return self._library.call_function(name, arguments, keywords)
        return self._library.call_method(target, method, arguments, keywords)

    def _call_defined_function(self, node: ast.FunctionDef, arguments: list[Any], keywords: dict[str, Any]) -> object:
        names = [parameter.arg for parameter in node.args.args]
        scope = dict(zip(reversed(names), map(self._evaluate, reversed(node.args.defaults)), strict=False))
        scope |= dict(zip(names, arguments, strict=False)) | keywords
        if node.args.vararg:
            scope[node.args.vararg.arg] = tuple(arguments[len(names) :])
        caller_state = self._variables, self._global_names
        self._variables, self._global_names = self._variables.new_child(scope), set()
        try:
            self.execute_block(node.body)
        except _Jump as jump:
            if jump.kind is not ast.Return:
                raise
            return jump.value
        finally:
            self._variables, self._global_names = caller_state
        return None


def _check_scalar(value: object) -> object:
    """Return `value`. Raises `TypeError` if it is unknown, or a container, whose comparison can take unbounded time."""
    if value is None or isinstance(value, str | int | FileValue):
        return value
    raise TypeError


def _is_missing_text_guard(node: ast.If) -> bool:
    """Return whether `node` only reports or skips a string that is `not in` a text."""
    is_absence_test = isinstance(node.test, ast.Compare) and isinstance(node.test.ops[0], ast.NotIn)
    source = "\n".join(map(ast.unparse, node.body)) if is_absence_test else ""
    return (
        is_absence_test
        and "write" not in source
        and not any(isinstance(item, ast.Assign | ast.AugAssign) for item in node.body)
    )


def _is_exit(statements: list[ast.stmt]) -> bool:
    match statements:
        case [ast.Raise()]:
            return True
        case [ast.Expr(ast.Call(function))]:
            return ast.unparse(function) in _EXIT_FUNCTIONS
    return False
