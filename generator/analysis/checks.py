"""A run's checks (tests, linters, type checkers and compilers), and the check status of its turns and commits."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from ..common.formatting import format_count
from ..parsers.check_commands import CheckCommand, find_check_commands, translate_powershell
from ..parsers.check_output import CheckCounts
from ..parsers.check_results import CheckOutcome, parse_check_results
from ..parsers.check_tools import TASK_RUNNER, CheckKind
from ..parsers.shell_script import parse_shell_script
from ..schema.report import Span
from .check_logs import get_script_output, read_later_output
from .commits import RunCommit
from .spans import SpanIndex
from .turns import Turn
from .writes import ResolvedWrite

#: `stale`: a file was written after the checks. `none`: no check has a known result.
CheckStatus = Literal["passed", "failed", "stale", "none"]
#: The index of a call in `SpanIndex.calls`, and the index of a command in that call's script.
type _Position = tuple[int, int]


class Check(Struct, frozen=True, eq=False):
    """The result of one tool in one call. A failed check is not a failed call: a pipe hides its exit code."""

    span: Span
    #: The commands that ran the tool, without wrappers and filters.
    command: str
    kind: CheckKind
    status: CheckOutcome
    counts: CheckCounts | None
    #: The output line or the exit code that `status` rests on; empty if it is unknown.
    evidence: str
    position: _Position
    commands: list[CheckCommand]

    @property
    def count_label(self) -> str:
        """`counts` in words, such as `1 failed, 11 passed` or `3 errors`; empty if there are none."""
        if self.counts is None:
            return ""
        if self.counts.errors:
            return format_count(self.counts.errors, "error")
        counts = {"failed": self.counts.failed, "passed": self.counts.passed, "skipped": self.counts.skipped}
        return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)


class CheckState(Struct, frozen=True):
    """Whether the project's files were checked at one point of a run."""

    status: CheckStatus = "none"
    #: The check that decides `status`. None only for `none`.
    check: Check | None = None
    #: For `stale`, the first write after `check`.
    write: ResolvedWrite | None = None
    #: The passed and failed checks since the last write, without those that a later one repeats.
    current: tuple[Check, ...] = ()


class RunChecks:
    """The checks of `run`, ordered among its `writes`."""

    def __init__(self, run: SpanIndex, writes: Sequence[ResolvedWrite]) -> None:
        self._run = run
        self._call_indexes = {span.i: index for index, span in enumerate(run.calls)}
        #: In chronological order.
        self.all = [check for index, span in enumerate(run.calls) for check in _parse_call(run, span, index)]
        #: By span ID, for the calls that ran a check.
        self.by_span: dict[int, list[Check]] = {}
        for check in self.all:
            self.by_span.setdefault(check.span.i, []).append(check)
        self._conclusive = [check for check in self.all if check.status != "unknown"]
        self._writes = sorted((write for write in writes if write.span and not write.is_outside), key=self._locate)
        self._write_positions = [self._locate(write) for write in self._writes]
        self._last_write_by_sha = {sha: write for write in self._writes for sha in write.write.landed.verified_commits}
        #: The state at the end of the run.
        self.state = self._compute_state((len(run.calls), 0))

    def get_call_status(self, span: Span) -> CheckOutcome:
        """Return the worst status among the checks of `span`, which is a call in `by_span`."""
        return min((check.status for check in self.by_span[span.i]), key=("failed", "unknown", "passed").index)

    def get_turn_state(self, turn: Turn) -> CheckState:
        """Return the state at the end of `turn`. It is `none` if the turn has no write and no conclusive check."""
        checks = (check for span in turn.calls for check in self.by_span.get(span.i, ()))
        if not turn.files and all(check.status == "unknown" for check in checks):
            return CheckState()
        return self._compute_state((self._call_indexes[turn.calls[-1].i] + 1, -1))

    def get_commit_state(self, commit: RunCommit) -> CheckState:
        """Return the state of the files that `commit` recorded. Checks after it count until a write or a prompt."""
        if commit.span in self._call_indexes:
            script = self._run.extras[commit.span].command or ""
            indexes = [command.index for command in parse_shell_script(script) if "commit" in command.arguments]
            return self._compute_state_after((self._call_indexes[commit.span], max(indexes, default=len(script))))
        last_write = self._last_write_by_sha.get(commit.sha)
        return self.get_write_state(last_write) if last_write else CheckState()

    def get_write_state(self, write: ResolvedWrite) -> CheckState:
        """Return the state of the files as `write` left them, from the checks that precede the next write or prompt."""
        return self._compute_state_after(self._locate(write)) if write.span and write.span.is_call else CheckState()

    def _locate(self, write: ResolvedWrite) -> _Position:
        call_index = self._call_indexes.get(write.span.i, 0) if write.span else 0
        return call_index, (write.edit.command_index or 0) if write.edit else 0

    def _compute_state_after(self, position: _Position) -> CheckState:
        """Return the state just before the first write or prompt after `position`."""
        calls, prompts = self._run.calls, self._run.prompts
        ends = [(len(calls), 0), *self._write_positions[bisect_right(self._write_positions, position) :][:1]]
        # Before the next prompt, the user can switch to another branch or edit the files.
        prompt_index = bisect_right(prompts, calls[position[0]].start_ms, key=lambda prompt: prompt.start_ms)
        if prompt_index < len(prompts):
            ends.append((bisect_left(calls, prompts[prompt_index].start_ms, key=lambda call: call.start_ms), -1))
        return self._compute_state(min(ends))

    def _compute_state(self, end: _Position) -> CheckState:
        """Return the state that results from the checks and the writes before `end`."""
        checks = self._conclusive[: bisect_left(self._conclusive, end, key=lambda check: check.position)]
        if not checks:
            return CheckState()
        write_count = bisect_left(self._write_positions, end)
        last_write = self._write_positions[write_count - 1] if write_count else (-1, 0)
        current = _drop_repeated(checks[bisect_left(checks, last_write, key=lambda check: check.position) :])
        if failure := next((check for check in reversed(current) if check.status == "failed"), None):
            return CheckState("failed", failure, None, current)
        if outdated := _find_outdated(checks, current):
            return CheckState(
                "stale", outdated, self._writes[bisect_right(self._write_positions, outdated.position)], current
            )
        return CheckState("passed", max(reversed(current), key=lambda check: check.kind == "test"), None, current)


def _drop_repeated(checks: list[Check]) -> tuple[Check, ...]:
    """Return `checks` without each one that a later one repeats with the same or a wider scope."""
    latest: list[Check] = []
    later_commands: list[CheckCommand] = []
    for check in reversed(checks):
        if not all(any(_is_superset(later, command) for later in later_commands) for command in check.commands):
            latest.append(check)
            later_commands += check.commands
    return tuple(reversed(latest))


def _is_superset(later: CheckCommand, earlier: CheckCommand) -> bool:
    is_same_tool = later.tool is earlier.tool or TASK_RUNNER in (later.tool, earlier.tool)
    return is_same_tool and later.kind == earlier.kind and later.scope <= earlier.scope


def _find_outdated(checks: list[Check], current: tuple[Check, ...]) -> Check | None:
    """Return the one of `checks` that must run again after the last write. A passing linter does not replace tests."""
    covered_kinds = {command.kind for check in current for command in check.commands}
    if "mixed" in covered_kinds:
        covered_kinds |= {"lint", "types", "build"}
    if any(check.counts or check.kind == "test" for check in current):
        # Running the tests also compiles the code.
        covered_kinds |= {"test", "build"}
    last_by_kind = {check.kind: check for check in checks if check.kind not in covered_kinds}
    if "test" in last_by_kind:
        return last_by_kind["test"]
    if not current:
        return checks[-1]
    return next((check for check in last_by_kind.values() if check.status == "failed"), None)


def _parse_call(run: SpanIndex, span: Span, call_index: int) -> list[Check]:
    script = run.extras[span.i].command
    if not script or run.get_status(span) in ("rejected", "denied", "cancelled"):
        return []
    if not (commands := find_check_commands(script)):
        return []
    if (posix_script := translate_powershell(script)) != script:
        script, commands = posix_script, find_check_commands(posix_script)
    output = get_script_output(run, span)
    results = parse_check_results(script, commands, output)
    is_undecided = any(result.status == "unknown" for result in results)
    if is_undecided and (later_output := read_later_output(run, call_index, commands, output)):
        results = parse_check_results(script, commands, later_output)
    checks = [
        Check(
            span=span,
            command="; ".join(dict.fromkeys(command.text for command in result.commands)),
            kind=max((command.kind for command in result.commands), key=lambda kind: kind == "test"),
            status=result.status,
            counts=result.counts,
            evidence=result.evidence,
            position=(call_index, result.commands[-1].pipeline[-1].index),
            commands=result.commands,
        )
        for result in results
    ]
    return sorted(checks, key=lambda check: check.position)
