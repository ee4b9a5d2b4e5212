from pathlib import Path

import pytest
from msgspec import structs

from support.agents import add_timestamps, make_codex_header, make_codex_item, write_lines
from support.logs import ClaudeLog, add_command

EDIT = ("echo 'RATE = 1' >> cool.py", "")
PASS = ("pytest 2>&1 | tail -1", "12 passed in 0.3s")
FAIL = ("pytest 2>&1 | tail -1", "1 failed, 11 passed in 0.3s")
PASS_ONE = ("pytest tests/test_door.py | tail -1", "2 passed in 0.1s")
FAIL_ONE = ("pytest tests/test_door.py | tail -1", "2 failed in 0.1s")
LINT = ("ruff check . | tail -1", "All checks passed!")
LINT_FAIL = ("ruff check . | tail -1", "Found 1 error.")
UNKNOWN = ("pytest | grep slow", "")


def make_commit(sha, command="git commit -am Cool", output=""):
    return command, f"{output}[main {sha}] Cool"


def make_log(*steps, session="s1"):
    """Return a log with a prompt for each string of `steps`, and a command for each pair of a script and an output."""
    log = ClaudeLog(session).add_user("Add a cooling step")
    for step in steps:
        if isinstance(step, str):
            log.add_reply("Done.").add_user(step)
        else:
            add_command(log, *step)
    return log.add_reply("All tests pass.")


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([EDIT], "none"),
        ([EDIT, UNKNOWN], "none"),
        ([EDIT, FAIL, EDIT, PASS], "passed"),
        ([EDIT, FAIL, PASS, UNKNOWN], "passed"),
        ([PASS, ("echo x > /tmp/scratch.txt", "")], "passed"),
        ([PASS, EDIT], "stale"),
        ([FAIL, EDIT], "stale"),
        ([EDIT, FAIL, LINT], "failed"),
        ([EDIT, FAIL, PASS_ONE], "failed"),
        ([EDIT, FAIL_ONE, PASS], "passed"),
        ([PASS, EDIT, LINT], "stale"),
        ([LINT, EDIT, PASS], "passed"),
        ([LINT_FAIL, EDIT, PASS], "stale"),
        ([(f"{EDIT[0]} && {PASS[0]}", PASS[1])], "passed"),
        ([(f"{PASS[0]} && {EDIT[0]}", PASS[1])], "stale"),
    ],
)
def test_session_status_follows_the_checks_since_the_last_write(load_run, steps, expected):
    assert load_run(make_log(*steps)).summary.check_status == expected


def test_failed_check_behind_a_pipe_is_no_failed_call(load_run):
    run = load_run(make_log(FAIL))
    (check,) = run.checks.all
    assert (check.command, check.status, check.count_label) == ("pytest", "failed", "1 failed, 11 passed")
    assert run.summary.failures == 0


@pytest.mark.parametrize(("exit_code", "expected"), [(0, "passed"), (2, "failed")])
def test_powershell_exit_code_decides_a_piped_check(load_run, exit_code, expected):
    script = 'npm test 2>&1 | Select-Object -Last 1; "exit $LASTEXITCODE"'
    assert load_run(make_log((script, f"done\nexit {exit_code}"))).checks.all[0].status == expected


def test_each_turn_has_the_status_at_its_end(load_run):
    run = load_run(make_log(EDIT, FAIL, "Fix it", EDIT, PASS, "Explain it", "Tune it", EDIT))
    assert [run.checks.get_turn_state(turn).status for turn in run.turns] == ["failed", "passed", "none", "stale"]


def test_each_commit_has_the_status_of_its_files(load_run):
    steps = [EDIT, make_commit("0000aaa"), EDIT, PASS, make_commit("1111aaa"), EDIT, make_commit("2222aaa")]
    steps += [EDIT, make_commit("3333aaa"), FAIL, EDIT]
    steps += [make_commit("4444aaa", f"{PASS[0]} && git commit -am Cool && {EDIT[0]}", PASS[1] + "\n")]
    run = load_run(make_log(*steps))
    statuses = [run.checks.get_commit_state(commit).status for commit in run.commits]
    assert statuses == ["none", "passed", "stale", "failed", "passed"]


def test_check_in_a_later_turn_does_not_apply_to_a_commit(load_run):
    run = load_run(make_log(EDIT, PASS, make_commit("1111aaa"), "Review the other branch", FAIL))
    assert run.checks.get_commit_state(run.commits[0]).status == "passed"


@pytest.mark.parametrize(("exit_code", "expected"), [(None, "unknown"), (0, "passed"), (1, "failed")])
def test_background_check_takes_the_exit_code_of_its_notification(load_run, exit_code, expected):
    run = load_run(make_log(("pytest", "Command running in background with ID: b1.")))
    if exit_code is not None:
        run.extras[run.calls[0].i].answers = [f'Background command "Test" completed (exit code {exit_code})']
    assert run.checks.all[0].status == expected


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("Starting", "unknown"),
        ('{"session_id":7,"output":""}', "unknown"),
        ('{"exit_code":0,"output":""}', "passed"),
        ('{"exit_code":2,"output":""}', "failed"),
        ("Process running with session ID 7", "unknown"),
        ("Process exited with code 0", "passed"),
        ("Process exited with code 2", "failed"),
        ('{"session_id":7,"output":"F.\\n1 failed in 0.1s\\n"}', "failed"),
    ],
)
def test_success_of_a_javascript_call_says_nothing_about_its_commands(load_run, output, expected):
    run = load_run(make_log(("make test", output)))
    run.report.runshelf.reader = "codex"
    run.extras[run.calls[0].i].syntax = {"input": "js"}
    assert run.checks.all[0].status == expected


@pytest.mark.parametrize("is_json", [True, False], ids=["stored JSON", "status lines"])
def test_poll_in_a_javascript_call_belongs_to_the_call_that_started_the_process(load_run, is_json):
    def format_result(output, key, value):
        status = f"exited with code {value}" if key == "exit_code" else f"running with session ID {value}"
        return f'{{"{key}":{value},"output":"{output}"}}' if is_json else f"{output}\nProcess {status}"

    poll_and_start = "tools.write_stdin({session_id: 7}); tools.exec_command({cmd: 'make test'})"
    outputs = [format_result("1 failed in 0.1s", "exit_code", 1), format_result("", "exit_code", 0)]
    run = load_run(make_log(("pytest", format_result("", "session_id", 7)), ("make test", "\n".join(outputs))))
    run.report.runshelf.reader = "codex"
    for span in run.calls:
        run.extras[span.i].syntax = {"input": "js"}
    run.calls[1].args[:] = [structs.replace(run.calls[1].args[0], value=poll_and_start)]
    assert [check.status for check in run.checks.all] == ["failed", "passed"]


@pytest.mark.parametrize(("exit_code", "expected"), [(None, "unknown"), (0, "passed")])
def test_codex_command_without_an_exit_code_may_still_be_running(load_run, exit_code, expected):
    run = load_run(make_log(("go vet ./...", "")))
    run.report.runshelf.reader = "codex"
    run.extras[run.calls[0].i].exit_code = exit_code
    assert run.checks.all[0].status == expected


@pytest.fixture
def archive(runshelf, tmp_path):
    for session, steps in {"s1": [EDIT, FAIL, EDIT, PASS, EDIT], "s2": [EDIT, PASS]}.items():
        runshelf("import", make_log(*steps, session=session).save(tmp_path / "logs"))


def test_list_filters_by_check_status(archive, answer):
    (session,) = answer("list", "--checks", "stale")
    expected = {"id": "s1", "check_status": "stale", "agents": 1, "active_ms": 11_000}
    assert {key: session[key] for key in expected} == expected


def test_index_filter_and_summary_lead_to_the_evidence(archive, build, page, tmp_path):
    build()
    page.goto((tmp_path / "public/index.html").absolute().as_uri())
    page.get_by_label("Filter by checks").select_option("stale")
    page.locator("#sessions tbody tr:visible a").click()
    assert "passed, then cool.py was edited" in page.inner_text(".turns")
    page.get_by_role("link", name="checks stale pytest").click()
    page.get_by_text("Check passed: pytest · 12 passed").wait_for()


def test_exit_code_of_a_polled_codex_process_decides_its_check(runshelf, answer):
    start = "Chunk ID: a\nProcess running with session ID 7\nOutput:\n"
    end = "Chunk ID: b\nProcess exited with code 0\nOutput:\n"
    items = [
        make_codex_item("function_call", name="exec_command", call_id="v", arguments='{"cmd": "go vet ./..."}'),
        make_codex_item("function_call_output", call_id="v", output=start),
        make_codex_item("function_call", name="write_stdin", call_id="p", arguments='{"session_id": 7}'),
        make_codex_item("function_call_output", call_id="p", output=end),
    ]
    runshelf("import", write_lines(Path("logs/rollout-1.jsonl"), add_timestamps([make_codex_header("run"), *items])))
    assert answer("list")[0]["check_status"] == "passed"


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("(no output)\n\n<shell_metadata>\nUser aborted the command\n</shell_metadata>", "unknown"),
        ("Command moved to the background (shell ID: sh_1).", "unknown"),
        ("Exited with code -1.", "unknown"),
        ("Exited with code 2.", "failed"),
    ],
)
def test_notice_of_the_client_outweighs_a_successful_call(load_run, output, expected):
    assert load_run(make_log(("tsc", output))).checks.all[0].status == expected


BACKGROUND_NOTICE = "Command running in background with ID: b7. Output is being written to: /tmp/tasks/b7.output"
LOGGED = ('LOG=/tmp/run.log; pytest > "$LOG" 2>&1; echo "exit=$?" >> "$LOG"', "")


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([LOGGED], ["unknown"]),
        ([LOGGED, ("tail /tmp/run.log", FAIL[1])], ["failed"]),
        ([LOGGED, ("tail /tmp/run.log", "..."), ("grep exit /tmp/run.log", "exit=0")], ["passed"]),
        ([LOGGED, ("tail /tmp/first-run.log", PASS[1])], ["unknown"]),
        ([LOGGED, LOGGED, ("tail /tmp/run.log", PASS[1])], ["unknown", "passed"]),
        ([LOGGED, (f"head -1 /tmp/run.log; {PASS_ONE[0]}", PASS_ONE[1])], ["unknown", "passed"]),
        ([("go test ./... > /tmp/run.log; ls", ""), ("grep ^ok /tmp/run.log", "ok  \tkiln\t0.1s")], ["unknown"]),
        ([("go test ./... > /tmp/run.log; ls", ""), ("cat /tmp/run.log", "ok  \tkiln\t0.1s")], ["passed"]),
        ([("go test ./... > /tmp/run.log; ls", ""), ("ls; cat /tmp/run.log", "ok  \tkiln\t0.1s")], ["passed"]),
        ([(PASS[0], BACKGROUND_NOTICE), ("cat /tmp/tasks/b7.output", FAIL[1])], ["failed"]),
        ([("tsc | tail", BACKGROUND_NOTICE), ("cat /tmp/tasks/b7.output", "")], ["unknown"]),
    ],
)
def test_later_read_of_the_output_decides_a_check(load_run, steps, expected):
    assert [check.status for check in load_run(make_log(*steps)).checks.all] == expected


def test_summary_that_is_read_twice_is_counted_once(load_run):
    run = load_run(make_log(LOGGED, ("tail /tmp/run.log", PASS[1]), ("grep -n passed /tmp/run.log", PASS[1])))
    assert run.checks.all[0].count_label == "12 passed"


def test_exit_code_of_a_polled_background_task_decides_its_check(load_run):
    log = make_log(("make test", BACKGROUND_NOTICE))
    log.add_call("TaskOutput", {"task_id": "b7"}, "<status>failed</status>\n<exit_code>2</exit_code>")
    assert load_run(log).checks.all[0].evidence == "Exit code 2"
