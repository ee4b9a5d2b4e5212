"""Step counts for tests of work limits. Unlike timings, they are the same on every machine."""

import re
import sys
from contextlib import contextmanager
from re import _compiler as compiler
from re import _parser as parser

_SINGLE_CHARACTER_NODES = (parser.LITERAL, parser.NOT_LITERAL, parser.ANY, parser.IN)
_BACKTRACKING_REPEATS = (parser.MAX_REPEAT, parser.MIN_REPEAT)
#: A node of the simulator's own, which records the text of a capturing group.
_GROUP_END = "group end"


class StepLimitExceeded(BaseException):
    """Not an `Exception`, so that no handler in the product can catch it."""


class StepCounter:
    """Raises `StepLimitExceeded` after more than `max_steps` steps."""

    def __init__(self, max_steps):
        self.max_steps = max_steps
        self.steps = 0

    def add(self, steps=1):
        self.steps += steps
        if self.steps > self.max_steps:
            raise StepLimitExceeded

    @contextmanager
    def count_calls(self):
        """Count one step for each call of a Python or C function."""
        sys.setprofile(lambda frame, event, value: event.endswith("call") and self.add())
        try:
            yield
        finally:
            sys.setprofile(None)

    def make_matcher(self, tree, flags):
        """Return the `match` function of the parse tree `tree`, counting one step for each node that it tries."""
        compiled = compiler.compile(tree, flags)
        simulator = _BacktrackingSimulator(self)

        def match(text, start=0, end=sys.maxsize):
            simulator.text, simulator.end = text, min(end, len(text))
            simulated = simulator.run(tree, compiled.flags, start, {})
            actual = compiled.match(text, start, end)
            assert (simulated and simulated[0]) == (actual and actual.end())
            return actual

        return match


class _BacktrackingSimulator:
    """Repeats the steps of `re`, which does not report how many it took.

    A continuation is what remains to be matched: None, or a linked list of (node, flags, continuation).
    """

    def __init__(self, counter):
        self.counter = counter
        self.text = ""
        self.end = 0
        self._compiled_nodes = {}

    def run(self, tree, flags, position, groups):
        """Return the end offset and the groups of the match of `tree` at `position`, or None."""
        pending = [(_prepend_nodes(tree, flags, None), position, groups)]
        while pending:
            continuation, position, groups = pending.pop()
            if continuation is None:
                return position, groups
            self.counter.add()
            pending += reversed(self._get_successors(*continuation, position, groups))
        return None

    def _get_successors(self, node, flags, rest, position, groups):
        """Return the (continuation, position, groups) states that can follow `node`, in order of preference."""
        kind, value = node
        if kind in _SINGLE_CHARACTER_NODES or kind is parser.AT:
            match = self._compile_node(node, flags).match(self.text, position, self.end)
            return [(rest, match.end(), groups)] if match else []
        if kind is parser.BRANCH:
            return [(_prepend_nodes(branch, flags, rest), position, groups) for branch in value[1]]
        if kind is parser.SUBPATTERN:
            group, added_flags, removed_flags, body = value
            after_body = ((_GROUP_END, (group, position)), flags, rest)
            return [(_prepend_nodes(body, flags & ~removed_flags | added_flags, after_body), position, groups)]
        if kind == _GROUP_END:
            group, start = value
            return [(rest, position, groups | {group: self.text[start:position]})]
        if kind is parser.GROUPREF:
            is_match = value in groups and self.text.startswith(groups[value], position, self.end)
            return [(rest, position + len(groups[value]), groups)] if is_match else []
        if kind is parser.GROUPREF_EXISTS:
            group, if_matched, otherwise = value
            branch = if_matched if group in groups else otherwise or ()
            return [(_prepend_nodes(branch, flags, rest), position, groups)]
        if kind in (parser.ASSERT, parser.ASSERT_NOT):
            direction, body = value
            start = position if direction > 0 else position - body.getwidth()[0]
            result = self.run(body, flags, start, groups) if start >= 0 else None
            if kind is parser.ASSERT_NOT:
                return [] if result else [(rest, position, groups)]
            return [(rest, position, result[1])] if result else []
        if kind in (parser.ATOMIC_GROUP, parser.POSSESSIVE_REPEAT):
            body = value if kind is parser.ATOMIC_GROUP else [(parser.MAX_REPEAT, value)]
            result = self.run(body, flags, position, groups)
            return [(rest, *result)] if result else []
        if kind in _BACKTRACKING_REPEATS:
            min_count, max_count, body, *previous_start = value
            was_empty = previous_start == [position]
            successors = []
            if max_count and not was_empty:
                next_iteration = (kind, (max(min_count - 1, 0), max_count - 1, body, position))
                successors.append((_prepend_nodes(body, flags, (next_iteration, flags, rest)), position, groups))
            if not min_count or was_empty:
                successors.append((rest, position, groups))
            return successors if kind is parser.MAX_REPEAT else successors[::-1]
        assert kind is parser.FAILURE
        return []

    def _compile_node(self, node, flags):
        key = (id(node), flags)
        if key not in self._compiled_nodes:
            tree = parser.SubPattern(parser.State(), [node])
            self._compiled_nodes[key] = compiler.compile(tree, flags & ~re.UNICODE | re.ASCII)
        return self._compiled_nodes[key]


def _prepend_nodes(nodes, flags, continuation):
    for node in reversed(list(nodes)):
        continuation = (node, flags, continuation)
    return continuation
