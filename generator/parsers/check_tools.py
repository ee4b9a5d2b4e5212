"""The table of test runners, linters, type checkers and compilers: their commands and the lines that they print."""

from typing import Literal, NamedTuple

#: `mixed` is a script, such as `make check`, that can run tools of every kind.
CheckKind = Literal["test", "lint", "types", "build", "mixed"]


class CheckTool(NamedTuple):
    """One tool. Each pattern is matched at the start of a stripped line, or of a command without its wrappers."""

    name: str
    kind: CheckKind
    command: str
    #: A line that states a result. It is a failure if it counts one, or has `FAIL` in capitals. The counts are read
    #: from the last matched group, or else from the whole line.
    summary: str | None = None
    #: A line that reports a single failure.
    diagnostic: str | None = None
    #: Whether it prints nothing on success.
    is_silent: bool = False
    #: Whether it prints a summary for each package, so that a passing summary does not cover the whole command.
    is_per_package: bool = False
    #: A command that tests one package or target for each match, so that the number of its summaries is known.
    single_target: str | None = None
    #: Text that the output has after every failure, so that a `grep` for any part of it cannot hide one.
    failure_markers: tuple[str, ...] = ()


_PYTEST_COUNT = r"\d+ (?:passed|failed|errors?|skipped|deselected|xfailed|xpassed|warnings?|rerun|subtests \w+)"
_CARGO_BUILD_ERROR = (
    r"error: (?:could not compile|failed to run custom build)|error\[E\d+\]|(?:warning: )?build \w* ?failed"
)
_JVM_GOALS = r"(?: \S+){0,40}? \S{0,60}(?:[tT]est|check|verify|build|package|install|compile|assemble)\w{0,40}"

CHECK_TOOLS = (
    CheckTool(
        "pytest",
        "test",
        r"py\.?test",
        summary=rf"(?:=+ )?{_PYTEST_COUNT}(?:, {_PYTEST_COUNT})* in [\d.]+ ?s|[.sx]+ +\[100%\]$",
        diagnostic=r"(?:FAILED|ERROR) \S+\.py\b|=+ (?:FAILURES|ERRORS) =|\S+\.py::\S+ (?:FAILED|ERROR)\b",
    ),
    CheckTool(
        "unittest",
        "test",
        r"unittest|manage\.py test",
        summary=r"Ran \d+ tests? in [\d.]+s$|OK(?: \(\w[\w ]*=\d+.*\))?$|FAILED \(\w[\w ]*=\d+",
        diagnostic=r"(?:FAIL|ERROR): \w+ \([\w.]+\)",
    ),
    CheckTool(
        "Jest",
        "test",
        r"jest",
        summary=r"Tests: +\d+ \w+, .*total$",
        diagnostic=r"Test Suites: +[1-9]\d* failed|FAIL +\S+\.[cm]?[jt]sx?\b|Jest: .* coverage threshold"
        r"|✕ \S.* \(\d+ ms\)$",
    ),
    CheckTool(
        "Vitest",
        "test",
        r"vitest",
        summary=r"Tests +\d+ (?:passed|failed|skipped|todo)\b",
        diagnostic=r"Test Files +[1-9]\d* failed|Errors +[1-9]\d* errors?$|FAIL +(?:\S+ +)?\S+\.[cm]?[jt]sx?\b"
        r"|⎯+ (?:Failed|Unhandled|Startup) |ERROR: Coverage for |× \S.* \d+ms$|Plugin: vite:",
    ),
    CheckTool(
        "Playwright",
        "test",
        r"playwright test",
        summary=r"\d+ passed \([\d.]+(?:ms|[smh])\)$|\d+ (?:failed|skipped)$",
        diagnostic=r"\d+\) \[[\w -]+\] › |✘ +\d+ |[1-9]\d* interrupted$",
    ),
    CheckTool(
        "node:test",
        "test",
        r"(?:node|tsx)(?: -\S+(?: \w+)?){0,9} --test",
        summary=r"[#ℹ] (?:pass|fail|cancelled|skipped) \d+$",
        diagnostic=r"✖ failing tests:|not ok \d+ - (?!.*# TODO)",
    ),
    CheckTool(
        "bun test",
        "test",
        r"bun test",
        summary=r"\d+ (?:pass|fail)$",
        diagnostic=r"\(fail\) \S|# Unhandled error between tests",
    ),
    CheckTool("Mocha", "test", r"mocha", summary=r"\d+ passing \(\d+\w+\)$|\d+ (?:failing|pending)$"),
    CheckTool(
        "go test",
        "test",
        r"go test|gotestsum",
        summary=r"ok\s+\S+\s+(?:[\d.]+s|\(cached\))(?!.*no tests to run)|FAIL\s+\S+\s+(?:[\d.]+s|\[\w+ failed\])"
        r"|(?:PASS|FAIL)$|--- (?:PASS|FAIL): ()|DONE \d+ tests?\b",
        diagnostic=r"panic: |WARNING: DATA RACE|# \S+ \[\S+\.test\]$",
        is_per_package=True,
        single_target=r" \.(?:/\S*)?(?<!\.\.\.)(?= |$)",
        failure_markers=("--- FAIL",),
    ),
    CheckTool(
        "go build",
        "build",
        r"go (?:build|vet)",
        diagnostic=r"vet: \S|\S+\.go:\d+:\d+: (?!.*\(\w+\)$)|want \(.*\)$",
        is_silent=True,
    ),
    CheckTool(
        "golangci-lint",
        "lint",
        r"golangci-lint run",
        summary=r"\d+ issues?[.:]$",
        diagnostic=r"\S+\.go:\d+(?::\d+)?: .*\(\w+\)$|\* [a-z]\w+: [1-9]\d*$",
    ),
    CheckTool(
        "cargo test",
        "test",
        r"cargo(?: \+\S+)? (?:test|nextest run)",
        summary=r"test result: (?:ok|FAILED)\. |Summary \[ *[\d.]+s\] \S+ tests? run: (.*)",
        diagnostic=r"test \S+ \.\.\. FAILED|error: (?:test|doctest) failed|" + _CARGO_BUILD_ERROR,
        is_per_package=True,
        single_target=r" --(?:lib|test|bin|doc)\b(?!s)",
        failure_markers=("test result:",),
    ),
    CheckTool(
        "cargo build",
        "build",
        r"cargo(?: \+\S+)? (?:build|check|clippy)",
        summary=r"Finished `?\w+`? (?:profile )?\[",
        diagnostic=_CARGO_BUILD_ERROR,
        failure_markers=("error:",),
    ),
    CheckTool(
        "mix test",
        "test",
        r"mix test",
        summary=r"(?:\d+ (?:doctests?|propert(?:y|ies)|tests?), )+\d+ failures?",
        diagnostic=r"\d+\) (?:doc)?test .*\(\w[\w.]*\)$|== Compilation error",
        is_per_package=True,
    ),
    CheckTool(
        "mix compile",
        "build",
        r"mix compile",
        diagnostic=r"== Compilation error|Compilation failed due to warnings",
        is_silent=True,
    ),
    CheckTool("RSpec", "test", r"rspec", summary=r"\d+ examples?, \d+ failures?", diagnostic=r"rspec \./\S+ # "),
    CheckTool(
        "Maven",
        "test",
        rf"mvnw?{_JVM_GOALS}",
        summary=r"(?:\[\w+\] )?(?:Tests run: \d+, Failures: \d+, Errors: \d+, Skipped: \d+$"
        r"|BUILD (?:SUCCESS|FAILURE)$)",
        diagnostic=r"\[ERROR\] (?:Failed to execute goal|COMPILATION ERROR|Tests run: )",
        is_per_package=True,
    ),
    CheckTool(
        "Gradle",
        "test",
        rf"gradlew?{_JVM_GOALS}",
        summary=r"BUILD (?:SUCCESSFUL|FAILED) in |\d+ tests? completed, \d+ failed",
        diagnostic=r"> Task \S+ FAILED|FAILURE: Build ",
    ),
    CheckTool(
        "ruff",
        "lint",
        r"ruff (?:check|format(?: \S+){0,40}? --check)",
        summary=r"All checks passed!|Found \d+ errors?(?: \(\d+ fixed, (\d+ remaining)\))?\.$"
        r"|\d+ files? already formatted",
        diagnostic=r"\S+\.pyi?:\d+:\d+: [A-Z]+\d+ |Would reformat: |\d+ files? would be reformatted|\[\*\] \d+ fixable"
        r"|No fixes available \(",
    ),
    CheckTool(
        "mypy",
        "types",
        r"mypy",
        summary=r"Success: no issues found|Found \d+ errors? in \d+ files? \(",
        diagnostic=r"\S+\.pyi?:\d+(?::\d+)?: error: ",
    ),
    CheckTool("Pyright", "types", r"(?:based)?pyright", summary=r"\d+ errors?, \d+ warnings?, \d+ (?:inform|note)"),
    CheckTool(
        "ESLint",
        "lint",
        r"eslint",
        summary=r"✖ \d+ problems? \(\d+ errors?, ",
        diagnostic=r"\d+:\d+ +error +\S|ESLint found too many warnings|Oops! Something went wrong"
        r"|[1-9]\d* errors? and \d+ warnings? potentially fixable",
        is_silent=True,
        failure_markers=("error",),
    ),
    CheckTool(
        "Oxlint",
        "lint",
        r"oxlint",
        summary=r"Found \d+ warnings? and \d+ errors?",
        diagnostic=r"\S+:\d+:\d+: error [\w-]+\(|[x×] [\w-]+\([\w/-]+\): ",
        is_silent=True,
        failure_markers=("error ",),
    ),
    CheckTool(
        "Biome",
        "lint",
        r"(?:@biomejs/)?biome (?:check|lint|ci)",
        summary=r"Checked \d+ files? in [\d.]+\w+\. (?:No fixes|Fixed) ()|Found \d+ errors?\.$",
        diagnostic=r"[×✖] (?:Some (?:errors|warnings) were emitted|Formatter would have|File content differs)"
        r"|(?:at )?\S+ (?:format|parse|assist/\S+) [A-Z ]*━",
    ),
    CheckTool(
        "Prettier",
        "lint",
        r"(?:prettier|oxfmt)(?: \S+){0,40}? --check",
        summary=r"All matched files use ",
        diagnostic=r"(?:\[warn\] )?(?:Code style|Format) issues found",
    ),
    CheckTool(
        "tsc",
        "types",
        r"(?:vue-)?tsc|tsgo",
        summary=r"Found \d+ errors?(?: in (?!\d+ files? \()|\.$)",
        diagnostic=r"(?:\d+ )?(?:\S+(?:\(\d+,\d+\):| -) )?error TS\d+\b",
        is_silent=True,
        failure_markers=("error TS",),
    ),
    CheckTool(
        "astro check",
        "types",
        r"astro check|svelte-check",
        summary=r"- \d+ errors?$|svelte-check found \d+ errors? and ",
        diagnostic=r"(?:\d+ )?\S+:\d+:\d+ - error ts\(\d+\)",
    ),
    CheckTool(
        "Vite",
        "build",
        r"(?:vite|astro) build|tsdown|tsup",
        summary=r"✓ built in |✔ Build complete in |[A-Z]{3,4} ⚡\S? Build success in |[\d:]+ \[build\] Complete!",
        diagnostic=r"error during build:|(?:ERROR +|[x✗] |[A-Z]{3,4} )Build failed|DTS Build error",
    ),
    CheckTool(
        "Next.js",
        "build",
        r"next build",
        summary=r"[○ƒ●] +\((?:Static|Dynamic|SSG)\) ",
        diagnostic=r"Failed to (?:compile|type check)\.$|> Build (?:error occurred|failed)"
        r"|Next\.js build worker exited with code: [1-9]",
    ),
)

#: The common forms of a summary, for a task that runs a tool that `CHECK_TOOLS` lacks. They have no command.
GENERIC_TOOLS = (
    CheckTool(
        "test runner",
        "test",
        "",
        summary=r"(?:(?i:tests?|results?|total|summary): +|\w+ \| )?\d+ (?:tests? )?passed(?:,| \|) \d+ failed\b",
    ),
    CheckTool(
        "linter",
        "lint",
        "",
        summary=r"(?:Found |Summary: )?\d+ errors?(?:\(s\))?(?:(?:,| and) \d+ warnings?(?:\(s\))?)?\.?$"
        r"|(?i:success: no issues found)",
    ),
)

#: Package scripts, make targets and the like. They can run any of `CHECK_TOOLS`, so the lines of all of them apply.
#: The `command` pattern also matches the scripts that are no checks.
TASK_RUNNER = CheckTool(
    "script",
    "mixed",
    r"p?npm|yarn|bun|make|just|task|mise|nx|turbo|rake|tox|ultracite(?:@\S+)?|node --run"
    r"|run[-_]?(?:vi)?test[\w.-]*|(?:test|lint|check)\.sh",
    summary=r"NX +Successfully ran ()|Tasks: +(?P<task_count>[1-9]\d*) successful, (?P=task_count) total",
    diagnostic=r"\[?ELIFECYCLE\b|(?:Error: )?\[?ERR_PNPM_(?!\w*NO_SCRIPT|RECURSIVE_EXEC)|Exit status [1-9]\d*$"
    r"|× \"pnpm .*\" failed|npm (?:ERR!|error) "
    r"|error Command failed with exit code"
    r"|make(?:\[\d+\])?: \*\*\* |(?:mise )?ERROR +(?:task failed|run failed|\S+ exited with)|error: Recipe `"
    r"|NX +Running targets? .* failed|Failed tasks:|task: Failed to run|error: (?:script )?\"\S+\" exited|rake aborted!"
    r"|(?:\S+ )?Exited with code [1-9]",
)
