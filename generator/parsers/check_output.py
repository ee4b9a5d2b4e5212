"""Recognition of the summary lines, diagnostics and counts in the output of checks."""

import re
from collections import Counter, defaultdict
from functools import cache

from msgspec import Struct

from ..common.text import strip_ansi_escapes
from .check_tools import CheckTool

_MAX_LINE_LENGTH = 400
#: What a task runner, `grep -n` or `uniq -c` puts before a tool's line.
_LINE_PREFIX = re.compile(
    r"\[[a-z][\w:-]*\] +(?!Code style)|[\w@/.-]+[ :](?:test|lint|check|build|type)[\w:-]*: +|\d+[:-] *(?=\D|\d+ [a-z])"
    r"|\d+ (?=FAIL|ok\s|--- |test result)"
)
_COUNT_NAMES = {
    **dict.fromkeys(("passed", "passing", "pass"), "passed"),
    **dict.fromkeys(("failed", "failing", "fail", "failure", "error", "issue", "remaining", "cancelled"), "failed"),
    **dict.fromkeys(("skipped", "ignored", "pending", "todo", "excluded"), "skipped"),
    **dict.fromkeys(("test", "doctest", "property", "propertie", "example", "run"), "total"),
}
_COUNT = re.compile(
    r"(?<![\w.])(?P<count>\d{1,9}) (?P<name>[a-z]+?)(?:(?<!s)s)?\b"
    r"|(?<!expected )\b(?P<label>run|fail|failure|error|pass|skipped|cancelled)s?(?:: |=| )(?P<value>\d{1,9})\b",
    re.IGNORECASE,
)


class CheckCounts(Struct, frozen=True):
    """The numbers in a check's summary lines: of tests, or of the `errors` that a linter or a compiler found."""

    passed: int = 0
    failed: int = 0
    skipped: int = 0
    errors: int = 0

    @property
    def is_passing(self) -> bool:
        """Whether it counts no failure and no error."""
        return not (self.failed or self.errors)


class ToolLines(Struct):
    """The output lines that match one tool's patterns."""

    passes: list[str] = []
    failures: list[str] = []
    diagnostics: list[str] = []
    counts: Counter[str] | None = None


def has_count(line: str) -> bool:
    """Return whether `line` has a number with a label, such as `3 passed`."""
    return _COUNT.search(line) is not None


def normalize_line(line: str) -> str:
    """Return `line` without escape sequences, overwritten progress text, indentation and a runner's prefix."""
    line = line[:_MAX_LINE_LENGTH]
    if "\x1b" in line:
        line = strip_ansi_escapes(line)
    line = line.rstrip().rpartition("\r")[2].strip()
    prefix = _LINE_PREFIX.match(line)
    return line[prefix.end() :] if prefix else line


@cache
def _compile_pattern(pattern: str | None) -> re.Pattern[str]:
    return re.compile(pattern or "(?!)")


def match_tool_lines(lines: list[str], tools: tuple[CheckTool, ...]) -> dict[CheckTool, ToolLines]:
    """Return the summary and diagnostic `lines` of each of `tools` that has any."""
    patterns = [pattern for tool in tools for pattern in (tool.summary, tool.diagnostic) if pattern]
    is_candidate = _compile_pattern("|".join(patterns)).match
    lines_by_tool: dict[CheckTool, ToolLines] = defaultdict(ToolLines)
    reporters: list[CheckTool] = []
    for line in lines:
        if not is_candidate(line):
            reporters = []
            continue
        # ruff, Biome and tsc share a summary line, which must be counted once.
        if summary_tool := next((tool for tool in tools if _compile_pattern(tool.summary).match(line)), None):
            _add_summary_line(lines_by_tool[summary_tool], summary_tool, line)
        # The compiler errors that directly follow a test runner's diagnostic are the runner's own.
        test_runners = [tool for tool in reporters if tool.kind == "test"]
        reporters = [tool for tool in tools if _compile_pattern(tool.diagnostic).match(line)]
        if test_runners and [tool.kind for tool in reporters] == ["build"]:
            reporters = test_runners
        for tool in reporters:
            lines_by_tool[tool].diagnostics.append(line)
    return dict(lines_by_tool)


def _add_summary_line(tool_lines: ToolLines, tool: CheckTool, line: str) -> None:
    summary = _compile_pattern(tool.summary).match(line)
    counts: Counter[str] = Counter()
    for match in _COUNT.finditer(summary[summary.lastindex] if summary and summary.lastindex else line):
        if name := _COUNT_NAMES.get((match["name"] or match["label"]).lower()):
            counts[name] += int(match["count"] or match["value"])
    is_failure = counts["failed"] > 0 or "FAIL" in line
    (tool_lines.failures if is_failure else tool_lines.passes).append(line)
    if counts:
        tool_lines.counts = (tool_lines.counts or Counter()) + counts


def sum_counts(matches: dict[CheckTool, ToolLines]) -> CheckCounts | None:
    """Return the test counts in `matches`, or the error counts if it has no test counts or only those show failures."""
    test_counts: Counter[str] = Counter()
    error_count = 0
    has_tests = False
    for tool, lines in matches.items():
        if lines.counts is not None and tool.kind == "test":
            has_tests = True
            test_counts += lines.counts
        elif lines.counts is not None:
            error_count += lines.counts["failed"]
    failed, skipped = test_counts["failed"], test_counts["skipped"]
    if error_count and not failed:
        return CheckCounts(errors=error_count)
    passed = test_counts["passed"] or max(test_counts["total"] - failed - skipped, 0)
    return CheckCounts(passed, failed, skipped) if has_tests else None
