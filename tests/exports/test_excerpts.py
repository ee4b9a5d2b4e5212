"""`--turns`: an excerpt has no text of another turn, says that it is an excerpt, and keeps its turn numbers."""

import json
from pathlib import Path

import pytest

from support.archive import read_all_text, write_text_file
from support.checkouts import CheckoutSession
from support.documents import T0, make_bundle, make_report, make_span, save_json
from support.logs import ClaudeLog

for_each_format = pytest.mark.parametrize(
    "command",
    [
        "report",
        "report --format html",
        "report --format md --detail full",
        "share --out -",
        "share --format json --out -",
    ],
)


@pytest.fixture
def export_text(runshelf):
    """Return a function that runs an export command and returns all its text, including a page's packed chunks."""

    def export(command, *arguments):
        write_text_file("out/result", runshelf(*command.split(), *arguments).out.decode())
        return read_all_text("out")

    return export


@pytest.fixture
def three_turns():
    """The path of a log whose turns are about an anchovy, a bream and a carp."""
    log = ClaudeLog(gitBranch="carp-branch")
    for word in ("anchovy", "bream", "carp"):
        log.add_user(f"Ask {word}").add_assistant({"type": "thinking", "thinking": f"Ponder {word}"})
        log.add_call("Edit", {"file_path": f"/srv/demo/{word}.py", "old_string": "a", "new_string": f"new_{word}"})
        log.add_call("Bash", {"command": "git commit"}, f"[main {word.encode().hex()[:7]}] Commit {word}")
        log.add_reply(f"Reply {word}")
    return log.add_line("custom-title", customTitle="About anchovy").save(Path("logs"))


def make_subagent_log(start_second):
    return ClaudeLog(start_ms=T0 + 1000 * start_second, agentId="a1", isSidechain=True)


def save_logs(main_log, subagent_log):
    subagent_log.save(Path("logs/s1/subagents"), "agent-a1.jsonl")
    return main_log.save(Path("logs"))


def add_notification(log, result):
    ids = "<task-id>a1</task-id><tool-use-id>launch</tool-use-id>"
    text = f"<task-notification>{ids}<status>completed</status><result>{result}</result></task-notification>"
    log.add_line("queue-operation", operation="enqueue", content=text)


@for_each_format
def test_excerpt_has_no_text_of_other_turns(export_text, three_turns, command):
    text = export_text(command, three_turns, "--turns", "2-2")
    assert "bream" in text
    for other in ("anchovy", "carp", b"anchovy".hex()[:7]):
        assert other not in text


@for_each_format
@pytest.mark.parametrize(("turn", "expected", "other"), [(1, "anchovy", "carp"), (2, "carp", "anchovy")])
def test_resumed_subagent_is_divided_between_the_turns(export_text, command, turn, expected, other):
    result = {"status": "completed", "agentId": "a1"}
    log = ClaudeLog().add_user("First").add_tool_use("t1", "Agent", {"prompt": "Find anchovy"})
    subagent = make_subagent_log(2).add_user("Find anchovy").add_call("Bash", {"command": "grep anchovy"})
    subagent.add_reply("Found anchovy")
    log.now = T0 + 10_000
    log.add_tool_result("t1", "Found anchovy", toolUseResult=result).add_reply("Done")
    log.add_user("Second").add_tool_use("t2", "Agent", {"prompt": "Find carp", "resume": "a1"})
    subagent.now = log.now
    subagent.add_user("Find carp").add_reply("Found carp")
    log.now = subagent.now
    log.add_tool_result("t2", "Found carp", toolUseResult=result).add_reply("Done")
    text = export_text(command, save_logs(log, subagent), "--turns", turn)
    assert f"Found {expected}" in text
    assert other not in text


@for_each_format
def test_background_subagent_is_kept_until_a_later_turn_instructs_it(export_text, command):
    log = ClaudeLog().add_user("First").add_tool_use("launch", "Agent", {"prompt": "Find anchovy"})
    log.add_tool_result("launch", "launched", toolUseResult={"status": "async_launched", "agentId": "a1"})
    log.add_reply("Started").add_user("Second")
    subagent = make_subagent_log(2).add_user("Find anchovy")
    subagent.now = log.now
    subagent.add_call("Bash", {"command": "grep anchovy"})
    # No call in the main log is linked to this instruction.
    subagent.add_user("Find carp").add_call("Bash", {"command": "grep carp"}).add_reply("Found carp")
    log.now = subagent.now
    add_notification(log, "Found carp")
    text = export_text(command, save_logs(log, subagent), "--turns", 1)
    assert "grep anchovy" in text
    assert "carp" not in text


@pytest.fixture
def log_with_shell_input():
    log = ClaudeLog().add_user("First").add_call("Bash", {"command": "ls"}).add_reply("Done")
    log.add_user("<bash-input>cat carp.txt</bash-input>").add_user("<bash-stdout>carp terms</bash-stdout>")
    return log.add_user("Second").add_reply("Done").save(Path("logs"))


@for_each_format
def test_shell_command_after_the_last_selected_turn_is_omitted(export_text, log_with_shell_input, command):
    assert "carp" not in export_text(command, log_with_shell_input, "--turns", 1)


def test_shell_command_between_selected_turns_is_kept(export_text, log_with_shell_input):
    assert "carp terms" in export_text("report", log_with_shell_input, "--turns", "1-2")


def test_recap_between_selected_turns_is_omitted_but_a_shell_command_is_kept(export_text):
    log = ClaudeLog().add_user("Find anchovy").add_reply("Done").add_user("Second").add_reply("Done")
    log.add_user("<bash-input>cat carp.txt</bash-input>").add_user("<bash-stdout>carp terms</bash-stdout>")
    log.add_line("system", subtype="away_summary", content="So far: found anchovy")
    path = log.add_user("Third").save(Path("logs"))
    assert "found anchovy" in export_text("report", path)
    text = export_text("report", path, "--turns", "2-3")
    assert "anchovy" not in text
    assert "carp terms" in text


def test_interruption_of_the_last_selected_turn_is_kept(export_text):
    log = ClaudeLog().add_user("First").add_reply("Working").add_user("[Request interrupted by user]")
    path = log.add_user("Second").save(Path("logs"))
    assert "was interrupted" in export_text("report --format md --detail brief", path, "--turns", 1)


def test_later_commit_keeps_its_sha_but_not_its_subject(runshelf, tmp_path):
    checkout = CheckoutSession(tmp_path / "shop", {"a.py": "first = 1\n"})
    checkout.edit_file("a.py", "first = 1", "first = compute_first()")
    checkout.log.add_reply("Done").add_user("Commit it")
    sha = checkout.commit("Prepare for carp")
    checkout.log.add_call("Bash", {"command": "git commit"}, f"[main {sha[:7]}] Prepare for carp")
    output = runshelf("report", checkout.save(), "-p", checkout.directory, "--turns", 1).out
    assert json.loads(output)["writes"][0]["landed"]["commits"] == [sha]
    assert b"carp" not in output


def test_unknown_keys_and_duplicate_span_ids_carry_no_other_turn(export_text):
    spans = [make_span(0, kind="prompt"), make_span(1, kind="prompt"), make_span(0, parent=1, name="carp")]
    spans[2]["start_ms"] = T0 + 5000
    path = save_json(Path("r.json"), make_report(spans, digest="carp", runshelf={"version": 2, "digest": "carp"}))
    assert "carp" not in export_text("report", path, "--turns", 1)


@pytest.mark.parametrize(
    "command",
    [
        "report --format html",
        "report --format md",
        "report --format md --detail brief",
        "share --out -",
        "share --redact --out -",
        "share --format json --out -",
    ],
)
def test_excerpt_states_its_range(export_text, three_turns, command):
    assert "turns 2–3 of 3" in export_text(command, three_turns, "--turns", "2-")


@pytest.mark.parametrize("command", ["report", "share --format json -o -", "share --redact --format json -o -"])
def test_json_excerpt_records_its_range(runshelf, three_turns, command):
    tree = json.loads(runshelf(*command.split(), three_turns, "--turns", "2-9").out)
    assert tree["runshelf"]["excerpt"] == {"first_turn": 2, "last_turn": 3, "turn_count": 3}


@for_each_format
def test_complete_session_is_not_marked_as_an_excerpt(export_text, three_turns, command):
    text = export_text(command, three_turns)
    assert "Excerpt:" not in text
    assert "is an excerpt" not in text
    assert "first_turn" not in text


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("report --format md", "## Turn 3"),
        ("report --format html", "data-n=3"),
        ("share --out -", "Turn 3: Ask carp"),
    ],
)
def test_saved_excerpt_keeps_its_turn_numbers(runshelf, export_text, three_turns, command, expected):
    runshelf("report", three_turns, "--turns", 3, "-o", "excerpt.json")
    assert expected in export_text(command, "excerpt.json")


def test_excerpt_of_an_excerpt_uses_the_original_numbers(runshelf, three_turns):
    runshelf("report", three_turns, "--turns", "2-3", "-o", "excerpt.json")
    assert runshelf("report", "excerpt.json", "--turns", 3).out == runshelf("report", three_turns, "--turns", 3).out


def test_show_prints_an_excerpt(runshelf, three_turns):
    runshelf("import", three_turns)
    expected = runshelf("report", three_turns, "--format", "md", "--turns", 2).out
    assert runshelf("show", "s1", "--turns", 2).out == expected


def test_excerpt_of_an_ambits_report_does_not_claim_that_replies_are_missing(export_text):
    path = save_json(Path("r.json"), make_report([make_span(0, kind="prompt"), make_span(1, kind="prompt")]))
    text = export_text("report --format md --detail brief", path, "--turns", 2)
    assert "turn 2 of 2" in text
    assert "no final reply" not in text


def test_shared_excerpt_has_its_own_default_file_name(runshelf, three_turns):
    runshelf("share", three_turns)
    runshelf("share", three_turns, "--turns", "2-3")
    assert sorted(path.name for path in Path().glob("*.html")) == ["path-s1.html", "path-s1.turns-2-3.html"]


def test_range_beyond_the_last_turn_is_refused(runshelf, three_turns):
    assert "no turn 4; it has turns 1 to 3" in runshelf("report", three_turns, "--turns", 4, status=1).err


@pytest.mark.parametrize("value", ["0", "3-2", "-2", "two"])
def test_malformed_range_is_refused(runshelf, three_turns, value):
    assert "is not a range of turns" in runshelf("report", three_turns, f"--turns={value}", status=2).err


def test_turns_are_refused_for_a_bundle(runshelf):
    path = save_json(Path("b.json"), make_bundle())
    assert "a bundle has no turns" in runshelf("share", path, "--turns", 1, status=1).err
