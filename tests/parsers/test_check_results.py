import pytest

from runshelf.parsers.check_commands import find_check_commands
from runshelf.parsers.check_context import ScriptOutput
from runshelf.parsers.check_output import CheckCounts
from runshelf.parsers.check_results import parse_check_results
from runshelf.parsers.check_tools import CHECK_TOOLS

#: For each tool: a command, its output and counts on success, and its output and counts on failure.
TOOL_CASES = [
    (
        "uv run python -m pytest -q",
        ("==== 7 passed, 1 skipped, 2 warnings in 0.40s ====", CheckCounts(7, 0, 1)),
        ("2 failed, 5 passed, 1 error in 61.02s (0:01:01)", CheckCounts(5, 3)),
    ),
    (
        "python3 -m unittest",
        ("Ran 7 tests in 0.020s\n\nOK (skipped=2, expected failures=1)", CheckCounts(5, 0, 2)),
        ("Ran 7 tests in 0.020s\n\nFAILED (failures=1, errors=2)", CheckCounts(4, 3)),
    ),
    (
        "npx jest",
        ("Test Suites: 2 passed, 2 total\nTests:       7 passed, 7 total", CheckCounts(7)),
        ("Tests:       1 failed, 2 skipped, 4 passed, 7 total", CheckCounts(4, 1, 2)),
    ),
    (
        "pnpm --filter web exec vitest run",
        (" Test Files  2 passed (2)\n      Tests  \x1b[32m7 passed\x1b[39m (7)", CheckCounts(7)),
        (" Test Files  1 failed | 1 passed (2)\n      Tests  1 failed | 6 passed (7)", CheckCounts(6, 1)),
    ),
    (
        "npx playwright test",
        ("  1 skipped\n  7 passed (4.2s)", CheckCounts(7, 0, 1)),
        ("  2 failed\n    [chromium] › cart.spec.ts:3:1 › pays\n  5 passed (1.1m)", CheckCounts(5, 2)),
    ),
    (
        "node --test",
        ("ℹ tests 7\nℹ pass 7\nℹ fail 0\nℹ cancelled 0\nℹ skipped 0", CheckCounts(7)),
        ("# tests 7\n# pass 6\n# fail 1", CheckCounts(6, 1)),
    ),
    ("bun test", (" 7 pass\n 0 fail\n 9 expect() calls", CheckCounts(7)), (" 6 pass\n 1 fail", CheckCounts(6, 1))),
    ("mocha", ("  7 passing (20ms)", CheckCounts(7)), ("  6 passing (20ms)\n  1 failing", CheckCounts(6, 1))),
    (
        "go test ./...",
        ("ok  \texample.com/kiln\t0.3s\n?   \texample.com/kiln/cmd\t[no test files]", None),
        ("FAIL\texample.com/kiln/door\t0.1s\nok  \texample.com/kiln\t(cached)\nFAIL", None),
    ),
    ("go vet ./...", ("", None), ("# example.com/kiln\nvet: door.go:4:2: undefined: hinge", None)),
    ("golangci-lint run", ("0 issues.", None), ("2 issues:\n* errcheck: 2", CheckCounts(errors=2))),
    (
        "cargo test",
        ("test result: ok. 7 passed; 0 failed; 1 ignored;\ntest result: ok. 0 passed; 0 failed;", CheckCounts(7, 0, 1)),
        ("test result: FAILED. 6 passed; 1 failed; 0 ignored; 0 measured", CheckCounts(6, 1)),
    ),
    (
        "cargo clippy",
        ("    Finished `dev` profile [unoptimized + debuginfo] target(s) in 0.5s", None),
        ("error: could not compile `kiln` (lib) due to 1 previous error", None),
    ),
    (
        "mix test",
        ("1 doctest, 6 tests, 0 failures", CheckCounts(7)),
        ("7 tests, 2 failures, 1 skipped", CheckCounts(4, 2, 1)),
    ),
    ("mix compile", ("Generated kiln app", None), ("== Compilation error in file lib/kiln.ex ==", None)),
    (
        "bundle exec rspec",
        ("7 examples, 0 failures, 1 pending", CheckCounts(6, 0, 1)),
        ("7 examples, 1 failure", CheckCounts(6, 1)),
    ),
    (
        "./mvnw -q clean verify",
        ("[INFO] Tests run: 7, Failures: 0, Errors: 0, Skipped: 1\n[INFO] BUILD SUCCESS", CheckCounts(6, 0, 1)),
        ("[ERROR] Tests run: 7, Failures: 1, Errors: 1, Skipped: 0\n[INFO] BUILD FAILURE", CheckCounts(5, 2)),
    ),
    (
        "./gradlew :app:test",
        ("BUILD SUCCESSFUL in 4s", None),
        ("7 tests completed, 2 failed\nBUILD FAILED in 4s", CheckCounts(5, 2)),
    ),
    (
        "ruff check --fix .",
        ("Found 2 errors (2 fixed, 0 remaining).", None),
        ("Found 3 errors (2 fixed, 1 remaining).", CheckCounts(errors=1)),
    ),
    (
        ".venv/bin/mypy src",
        ("Success: no issues found in 9 source files", None),
        ("Found 2 errors in 1 file (checked 9 source files)", CheckCounts(errors=2)),
    ),
    (
        "pyright",
        ("0 errors, 1 warning, 0 informations", None),
        ("1 error, 0 warnings, 0 informations", CheckCounts(errors=1)),
    ),
    (
        "yarn eslint src",
        ("✖ 2 problems (0 errors, 2 warnings)", None),
        ("✖ 3 problems (1 error, 2 warnings)", CheckCounts(errors=1)),
    ),
    (
        "oxlint",
        ("Found 1 warning and 0 errors.", None),
        ("Found 0 warnings and 2 errors.", CheckCounts(errors=2)),
    ),
    (
        "biome check",
        ("Checked 9 files in 12ms. Fixed 1 file.", None),
        ("Checked 9 files in 12ms. No fixes applied.\nFound 2 errors.", CheckCounts(errors=2)),
    ),
    (
        "prettier . --check",
        ("All matched files use Prettier code style!", None),
        ("[warn] Code style issues found in 2 files.", None),
    ),
    ("npx tsc --noEmit", ("", None), ("src/door.ts(4,2): error TS2304: Cannot find name 'hinge'.", None)),
    ("astro check", ("Result (9 files):\n- 0 errors", None), ("Result (9 files):\n- 2 errors", CheckCounts(errors=2))),
    ("vite build", ("✓ built in 1.2s", None), ("error during build:", None)),
    ("next build", ("○  (Static)  prerendered as static content", None), ("Failed to compile.", None)),
]
TOOL_IDS = [command for command, *_ in TOOL_CASES]


def parse_results(script, output="", exit_code=0, is_complete=True):
    lines = output.split("\n") if output else []
    return parse_check_results(script, find_check_commands(script), ScriptOutput(lines, exit_code, is_complete))


def parse_statuses(*arguments):
    return [result.status for result in parse_results(*arguments)]


def test_every_tool_has_a_case():
    assert [find_check_commands(command)[0].tool for command in TOOL_IDS] == list(CHECK_TOOLS)


@pytest.mark.parametrize(("command", "success", "failure"), TOOL_CASES, ids=TOOL_IDS)
def test_piped_output_gives_the_status_and_the_counts(command, success, failure):
    for status, (output, counts) in (("passed", success), ("failed", failure)):
        (result,) = parse_results(f"{command} 2>&1 | tail -20", output)
        assert (result.status, result.counts) == (status, counts)


@pytest.mark.parametrize("output", [failure[0] for *_, failure in TOOL_CASES], ids=TOOL_IDS)
def test_task_fails_with_the_failure_of_any_tool(output):
    assert parse_statuses("npm run check 2>&1 | tail -20", output) == ["failed"]


@pytest.mark.parametrize(
    "script",
    [
        "cat pytest.log",
        "grep -rn 'go test' docs",
        "git commit -m 'Run pytest'",
        "cat > notes.md <<'EOF'\nnpm test\nEOF",
        "pip install pytest",
        "pnpm add -D vitest",
        "npm ci",
        "npm run dev",
        "make clean",
        "pytest --collect-only",
        "tsc --version",
        "ruff format .",
    ],
)
def test_command_that_checks_nothing_is_no_check(script):
    assert parse_statuses(script, "3 passed in 0.1s") == []


@pytest.mark.parametrize(
    ("script", "output", "exit_code", "expected"),
    [
        ("make test", "", 0, ["passed"]),
        ("cd api && make test", "", 2, ["failed"]),
        ("pytest", "7 passed in 0.1s\nCoverage is too low", 1, ["failed"]),
        ("pytest && git push", "7 passed in 0.1s\nerror: failed to push", 1, ["passed"]),
        ("git pull && pytest", "fatal: no remote", 1, ["unknown"]),
        ("pytest", "sh: pytest: not found", 127, ["unknown"]),
        ("uv run pytest", "error: Failed to open the cache\nCaused by: Operation not permitted", 2, ["unknown"]),
        ("npm run pack && npm run lint", "> kiln@1.0.0 lint", 1, ["failed"]),
        ("npm run pack && npm run lint", "> kiln@1.0.0 pack", 1, ["unknown"]),
        ("npm run lint && npm run pack", "> kiln@1.0.0 lint\n> kiln@1.0.0 pack", 1, ["passed"]),
        ("npm run lint && npm run pack", "> npm run pack && eslint\n> kiln@1.0.0 pack", 1, ["unknown"]),
        ("npm run lint && npm run build", "> kiln@1.0.0 lint\n> kiln@1.0.0 prebuild", 1, ["passed", "failed"]),
        ("npm run format && npm run build", "✖ 1 problem (0 errors, 1 warning)", 1, ["unknown"]),
        ("pnpm typecheck", "ERR_PNPM_NO_SCRIPT  Missing script: typecheck", 1, ["unknown"]),
        ("pnpm exec vitest | tail -1", "ERR_PNPM_X Command failed with exit code 1: vitest", 0, ["failed"]),
        ("npm run fmt && npm run lint", "> kiln@1.0.0 fmt\n[warn] Code style issues found", 1, ["unknown"]),
        ("set -eu\nnpm test > log\nls", "", 0, ["passed"]),
        ("set -eu\nnpm test > log && ls\nls", "", 0, ["unknown"]),
        ("{ tsc; ls; } > log 2>&1; ls", "log", 0, ["unknown"]),
        ("{ ls && npm test; } > log 2>&1; echo exit=$?", "exit=0", 0, ["passed"]),
        ("npm test > log || exit 1; ls", "", 0, ["passed"]),
        ("npm test > log; s=$?; if [ $s -ne 0 ]; then cat log; fi; exit $s", "", 0, ["passed"]),
        ('npm test > log; echo "exit=$? at $(date)"', "exit=1 at noon", 0, ["failed"]),
        ('npm test > log; echo "slow=$(grep -c slow log)"; echo $?', "slow=0\n1", 0, ["unknown"]),
        ("tsc | grep -c 'error TS'", "3", 0, ["failed"]),
        (
            "npm run check:types | grep -c 'error TS'; npm test | tail -1",
            "2\nTests  7 passed (7)",
            0,
            ["failed", "passed"],
        ),
        ("tsc && echo Compiled && ls", "Usage: tsc", 1, ["failed"]),
        ("go test . > log && echo GOOD || go test -v .", "GOOD", 0, ["passed"]),
        ("npm run check && npm test", "> kiln@1.0.0 check\nFound 1 error.", 1, ["failed", "unknown"]),
        (
            "vitest | tail -1; npm run check:docs | tail -1",
            "Tests  1 failed (1)\nAll links are valid.",
            0,
            ["failed", "passed"],
        ),
        ("cargo check -p typo 2>&1 | tail", "error: package ID `typo` did not match", 0, ["failed"]),
        ("git pull; cargo check 2>&1 | grep door", "error: cannot pull", 0, ["unknown"]),
        ("biome check src/[id]", "zsh:1: no matches found: src/[id]", 1, ["unknown"]),
        ("pnpm exec biome check", 'ERR_PNPM_RECURSIVE_EXEC_FIRST_FAIL Command "biome" not found', 254, ["unknown"]),
        ("npm test -- typo", "No test files found, exiting with code 1", 1, ["unknown"]),
        ("bun run tsc | grep -v door", 'error: "tsc" exited with code 2', 0, ["failed"]),
        ("pnpm build", "sh: tsc: command not found\nELIFECYCLE Command failed", 1, ["failed"]),
        ("tsc && echo OK; eslint . && echo DONE", "bash: -c: line 2: unexpected EOF", 2, ["unknown", "unknown"]),
        ("npm run check && npx vitest", "npm notice run 'vitest'\nTests  1 failed (1)", 1, ["passed", "failed"]),
        ("npm run lint && tsc && npm run build", "a.ts(1,1): error TS2304: x", 2, ["passed", "unknown", "failed"]),
        ("time -f 'make %e' uv run --with ruff pytest", "7 passed in 0.1s", 0, ["passed"]),
        ("bun run typecheck | tail -1", "web typecheck: Exited with code 2", 0, ["failed"]),
        ("pytest &", "", 0, ["unknown"]),
        ("! pytest", "", 0, ["unknown"]),
        ("(tsc && pytest) 2>&1 | grep passed", "", 0, ["unknown", "unknown"]),
        ("cat > ci.sh <<EOF\nset -o pipefail\nEOF\npytest | tail -1", "", 0, ["unknown"]),
        ("pytest || true", "", 0, ["unknown"]),
        ("pytest > log; git status", "", 0, ["unknown"]),
        ("set -o pipefail; npm test | tail -1", "done", 1, ["failed"]),
        ("npm test > log 2>&1; echo exit $?", "exit 1", 0, ["failed"]),
        ('npm test > log 2>&1; echo "exit=$?"', "exit=0", 0, ["passed"]),
        ('npm test | tail -1; echo "exit=$?"', "done\nexit=0", 0, ["unknown"]),
        ("npm test > log && echo GOOD || echo BAD", "BAD", 0, ["failed"]),
        ("npm test > log && echo GOOD || echo BAD", "GOOD", 0, ["passed"]),
        ("ruff check . && mypy .", "Found 1 error.", 1, ["failed", "unknown"]),
        ("pytest && tsc | head; ls", "1 failed in 0.1s", 0, ["failed", "unknown"]),
    ],
)
def test_exit_code_counts_only_for_the_command_that_returned_it(script, output, exit_code, expected):
    assert parse_statuses(script, output, exit_code) == expected


@pytest.mark.parametrize(
    ("script", "output"),
    [
        ("go test ./... | head -1", "ok  \tkiln\t0.1s"),
        ("echo TESTS; go test ./... | grep -v ^ok | head -2; echo END", "TESTS\nlog 1\nlog 2\nEND"),
        ("go test ./... | grep ^ok", "ok  \tkiln\t0.1s"),
        ("go test ./door ./fan | grep ^ok", "ok  \tkiln/door\t0.1s"),
        ("pnpm check | head -24", "\n".join(["> biome check", *["│ import door"] * 22])),
        ("npm run typecheck | grep 'error TS' | grep -v door", ""),
        ("npm run check:docs | tail -1", "3/4 links are valid"),
        ("npm run build | tail -1", "Tasks:    2 successful, 3 total"),
        ("pytest -qq | grep 100", "....  [100%]"),
        ("bun run typecheck | tail -1", "  Property 'hinge' is missing"),
        ("pnpm test --run 2>&1 | tail", "\u2009ERROR\u2009 Unknown option: 'run'"),
        ("go test ./... | grep FAIL", ""),
        ("go test ./... | tail -1", "\tgo get kiln"),
        ("go test -run Typo .", "ok  \tkiln\t0.1s [no tests to run]"),
        ("go build ./... 2>/dev/null | tail", ""),
        ("tsc | tail -1", "  Property 'hinge' is missing."),
        ("tsc | grep -v door.test", ""),
        ("tsc | grep 'error TS2304'", ""),
        ("tsc | grep 'error TS' | grep door", ""),
        ("eslint . | tail -1", ""),
        ("go test ./... > log; grep ^ok log", "ok  \tkiln\t0.1s"),
        ("cargo test typo | tail", "test result: ok. 0 passed; 0 failed; 0 ignored; 0 measured; 7 filtered out"),
        ("cargo check | head -1", "Compiling kiln v0.1.0"),
        ("tsc 2>&1 | head", "sh: tsc: command not found"),
        ("pytest | tail -1", "3 skipped in 0.1s"),
        ("npm test | head -1", "Tests  7 passed (7)"),
        ("npm test | tail", "Tests  7 passed (7)\nError: the next step crashed"),
        ("pnpm test | tail -1", "Install the required Node version."),
    ],
)
def test_output_that_can_hide_a_failure_is_unknown(script, output):
    assert parse_statuses(script, output) == ["unknown"]


@pytest.mark.parametrize(
    ("script", "output"),
    [
        ("go test ./... 2>&1 | grep -v ^ok | head", ""),
        ("go test ./... | grep -E '^(ok|FAIL)' | sort | uniq -c", "      2 ok  \tkiln\t0.1s"),
        ("gofmt -w . && go vet ./... 2>&1 | head; ls", "door.go"),
        ("ls; echo TESTS; go test ./... | grep -v ^ok | head -2; echo END $N", "a\nb\nTESTS\nEND 3"),
        ("tsc 2>&1 | grep 'error TS' | head", ""),
        ("tsc 2>&1 | grep -c 'error TS'", "0"),
        ("cargo clippy 2>&1 | grep -E '^(error|warning)'", ""),
        ("go test ./door ./fan | grep ^ok", "ok  \tkiln/door\t0.1s\nok  \tkiln/fan\t0.1s"),
        ("cargo test --lib | grep 'test result' | head -1", "test result: ok. 7 passed; 0 failed"),
        ("npm run check 2>&1 | grep -E 'Result|error'", "Result (9 files):\n- 0 errors"),
        ("npm run check:docs | tail -1", "The link check passed."),
        ("pytest -qq | tail -1", "..s.  [100%]"),
        ("cargo check -q 2>&1 | tail", ""),
        ("cargo test 2>&1 | grep '^test result'", "test result: ok. 7 passed; 0 failed"),
        ("cargo test 2>&1 | tail -1", "test result: ok. 0 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out"),
        ("ls; eslint . 2>&1 | tail -2", "a.js\nb.js"),
        ("cat x; echo LINT; eslint . 2>&1 | tail", "cat: x: No such file or directory\nLINT"),
        ("pnpm build 2>&1 | tail -1", "ESM ⚡️ Build success in 9ms"),
        (r"pnpm build 2>&1 | sed 's/\x1b\[[0-9;]*m//g' | tail -1", "> nest build"),
        ("npm run lint 2>&1 | tail", "> kiln@1.0.0 lint\n> eslint"),
        ("bun run test 2>&1 | tail", "error: an expected rejection\n 7 pass\n 0 fail"),
        ("bun test 2>&1 | tail -2", " 0 fail\nRan 7 tests across 1 file."),
        ("mise run lint 2>&1 | tail -1", "Finished in 2.1s"),
        ("npm run typecheck 2>&1 | tail", "> tsc --noEmit"),
    ],
)
def test_absence_of_a_failure_that_would_be_visible_is_a_pass(script, output):
    assert parse_statuses(script, output) == ["passed"]


def test_silence_of_an_unfinished_command_is_unknown():
    assert parse_statuses("go vet ./...", "", None, False) == ["unknown"]


def test_first_summary_of_an_unfinished_task_is_unknown():
    assert parse_statuses("npm test", "Tests  7 passed (7)", None, False) == ["unknown"]


def test_failure_in_one_of_two_runs_of_a_tool_fails_the_check():
    (result,) = parse_results("pytest a | tail -1; pytest b | tail -1", "1 failed in 0.1s\n3 passed in 0.1s")
    assert (result.status, result.counts) == ("failed", CheckCounts(3, 1))


def test_suite_that_fails_to_load_outweighs_the_passed_tests():
    (result,) = parse_results("vitest run | tail", "Test Files  1 failed | 1 passed (2)\nTests  7 passed (7)")
    assert (result.status, result.counts) == ("failed", None)


def test_uncaught_exception_without_a_summary_is_a_failure():
    assert parse_statuses("vitest run | tail", "Error: Cannot find package 'hinge'") == ["failed"]


def test_compiler_error_in_a_test_file_fails_only_the_tests():
    output = "# kiln [kiln.test]\ndoor_test.go:4:2: undefined: hinge\nFAIL\tkiln [build failed]"
    assert parse_statuses("go build ./... | head; go test ./... | tail", output) == ["passed", "failed"]


def test_task_runner_prefix_is_ignored():
    assert parse_statuses("mise run lint | tail", "[lint:go] 0 issues.\n[lint:docs] ERROR task failed") == ["failed"]


@pytest.mark.parametrize(
    ("script", "output", "expected"),
    [
        ("npm run typecheck 2>&1 | tail -3", "> kiln@1.0.0 typecheck\n> tsc -b && tsc -p web\n", ["passed"]),
        ("npm run lint; cat notes.md", "> kiln@1.0.0 lint\n> eslint .\n\nFire it twice", ["passed"]),
        ("npm run lint; cat notes.md", "> kiln@1.0.0 lint\n> eslint . && ./audit\n\nFire it twice", ["unknown"]),
        ("npm run typecheck 2>&1 | tail -3", "> @kiln/web@1.0.0 typecheck\n> tsc\n", ["unknown"]),
        ("npm run lint 2>&1 | tail -4", "> kiln@1.0.0 lint\n> eslint .\n\nsh: eslint: not found", ["unknown"]),
        ("cat door.ts; tsc 2>&1 | grep 'error TS'", "Error: the door is open", ["passed"]),
        ("npm test | tail -1", "Results: 9 passed, 0 failed", ["passed"]),
        ("npm test | tail -1", "Results: 8 passed, 1 failed", ["failed"]),
        ("npm run lint | tail -1", "Summary: 0 error(s)", ["passed"]),
        ("npm run lint | tail -1", "Summary: 2 error(s)", ["failed"]),
        ("npm run lint 2>&1 | tail -2", "> eslint\n", ["passed"]),
        ("npx tsc 2>&1 | head", "This is another program with that name", ["unknown"]),
        ("cargo clippy 2>&1 | head -2", "error: this can be collapsed\n --> src/door.rs:4:9", ["failed"]),
        ("npm run lint | tail -1", "0 errors, 2 warnings", ["passed"]),
        ("npm run lint | tail -1", "Found 3 errors and 2 warnings.", ["failed"]),
        ("mise run hooks | tail; mise run lint | tail", "[hooks] ERROR task failed\nAll checks passed!", ["passed"]),
        ("mise run hooks | tail; mise run lint | tail", "[lint] ERROR task failed", ["failed"]),
        ("npm run lint; echo lint $?; vitest run | tail", "lint 0\n FAIL  door.test.ts", ["passed", "failed"]),
        ("bun run --filter db typecheck 2>&1 | head", "error: No packages matched the filter", ["unknown"]),
    ],
)
def test_check_is_judged_by_its_own_lines(script, output, expected):
    assert parse_statuses(script, output) == expected
