"""Comparison of several runs: their summaries, steps, reasons for failure, final replies and file changes."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from msgspec import Struct

from ..projects.shell_paths import resolve_stored_path
from ..schema.extras import VERIFIER_MESSAGE_ID
from ..schema.report import Span
from .checks import Check
from .edits import FileEdit
from .failure_causes import split_program
from .run import DocumentView, Run, get_summary
from .summary import RunSummary
from .writes import ResolvedWrite

_FILE_ARGUMENT = re.compile(r"(?<!\S)[\w./~][\w./~-]*\.[A-Za-z]\w{0,4}(?![^\s;])")
_SUBCOMMAND = re.compile(r" +([a-z][a-z-]*)(?![^\s;])")
_PROGRAMS_WITH_SUBCOMMANDS = ("git", "gh", "go", "cargo", "npm", "pnpm", "yarn", "pip", "uv", "make", "docker")
_READING_PROGRAMS = ("cat", "head", "tail", "nl")

#: What a call does, such as `read` or `run git merge`, and to which files. It is the same for every client.
type StepSignature = tuple[str, str]


class ComparedRun(Struct):
    """The parts of one run that a comparison shows."""

    summary: RunSummary
    session_id: str
    task: str = ""
    #: The main agent's last reply.
    answer: str | None = None
    #: Whether `answer` ended the run.
    is_final: bool = False
    #: The main agent's calls, each preceded by the signature that it is compared by.
    steps: list[tuple[StepSignature, Span]] = []
    #: The writes to each project-relative path.
    changes: dict[str, list[ResolvedWrite]] = {}
    #: See `Run.net_changes`.
    net_changes: dict[str, FileEdit | None] = {}
    #: The index and the text of the message with the verifier's output.
    verifier: tuple[int, str] | None = None
    #: The checks since the last write or, if there are none, the last check before it.
    checks: list[Check] = []
    #: Each failed call with its reason.
    failures: list[tuple[Span, str]] = []


class RunComparison(Struct):
    """The result of `compare_runs`."""

    runs: list[ComparedRun]
    #: The number of leading calls that have the same signature in every run.
    common_step_count: int
    #: The changed paths, in descending order of the number of runs that changed them.
    files: list[str]
    #: For each distinct step, its calls in each run. The steps that more runs took come first.
    steps: dict[StepSignature, list[list[Span]]]


def build_compared_run(view: DocumentView) -> ComparedRun:
    """Return the parts of `view` that a comparison shows. A bundle contributes only its summary."""
    if not isinstance(view, Run):
        return ComparedRun(get_summary(view), view.root_id)
    session_id = view.report.session_id
    last_reply = next((turn.reply for turn in reversed(view.turns) if turn.reply), None)
    writes_by_path = defaultdict(list)
    for change in view.changes:
        if not change.is_outside:
            writes_by_path[change.write.file].append(change)
    return ComparedRun(
        summary=view.summary,
        session_id=session_id,
        task=(view.task.detail or view.task.name) if view.task else "",
        answer=last_reply.text if last_reply else None,
        is_final=bool(view.turns) and view.turns[-1].status == "answered",
        steps=[(_get_call_signature(view, span), span) for span in view.calls if span.agent == session_id],
        changes=dict(writes_by_path),
        net_changes=view.net_changes,
        verifier=next(
            ((index, message.text) for index, message in enumerate(view.messages) if message.id == VERIFIER_MESSAGE_ID),
            None,
        ),
        checks=list(view.checks.state.current) or list(filter(None, [view.checks.state.check])),
        failures=[(span, view.get_failure_reason(span)) for span in view.failures],
    )


def compare_runs(runs: Sequence[ComparedRun]) -> RunComparison:
    """Return `runs` with the length of their common call prefix and the paths that any of them changed."""
    common_step_count = 0
    for steps in zip(*(run.steps for run in runs), strict=False):
        if len({signature for signature, _ in steps}) > 1:
            break
        common_step_count += 1
    run_counts = Counter(path for run in runs for path in run.changes)
    files = sorted(run_counts, key=lambda path: (-run_counts[path], path))
    calls_by_step: dict[StepSignature, list[list[Span]]] = defaultdict(lambda: [[] for _ in runs])
    for index, run in enumerate(runs):
        for signature, span in run.steps:
            calls_by_step[signature][index].append(span)
    ranked_steps = sorted(calls_by_step.items(), key=lambda item: item[1].count([]))
    return RunComparison(list(runs), common_step_count, files, dict(ranked_steps))


def _get_call_signature(run: Run, span: Span) -> StepSignature:
    extras = run.extras[span.i]
    if written_paths := run.get_written_paths(span):
        return "edit", " ".join(sorted(set(written_paths)))
    if extras.action == "run" and extras.command:
        return _get_command_signature(run, extras.command)
    if extras.action in ("read", "edit"):
        return extras.action, " ".join(extras.paths)
    return extras.action if extras.action in ("search", "delegate") else span.tool, ""


def _get_command_signature(run: Run, command: str) -> StepSignature:
    program, arguments = split_program(command)
    if program in _PROGRAMS_WITH_SUBCOMMANDS and (subcommand := _SUBCOMMAND.match(arguments)):
        program += f" {subcommand[1]}"
    file = _FILE_ARGUMENT.search(re.split(r"[\n|&'\"]", arguments, maxsplit=1)[0])
    path = resolve_stored_path(run.report, file[0]) if file else ""
    return "read" if path and program in _READING_PROGRAMS else f"run {program}".strip(), path
