"""Prompts, titles and subagents' answers that arrive by another route, and client text that is none of them."""

import pytest

from runshelf.analysis.run import Run

from support.agents import (
    PROMPT,
    REPLY,
    add_timestamps,
    make_codex_event,
    make_codex_header,
    make_codex_item,
    make_gemini_chat,
    write_codex_log,
    write_lines,
    write_pi_log,
)
from support.imported import LOG_DIRECTORY, select_fields
from support.logs import ClaudeLog
from support.read_logs import read_run


def list_prompts(run):
    return [prompt.detail for prompt in run.prompts]


def list_texts(run, kind):
    return [message.text for message in run.messages if message.kind == kind]


def read_rollout(*records):
    return read_run(write_lines(LOG_DIRECTORY / "rollout-run.jsonl", add_timestamps([make_codex_header(), *records])))


def make_goal_event(objective, **keys):
    return make_codex_event("thread_goal_updated", goal={"objective": objective}, **keys)


@pytest.mark.parametrize(("text", "expected"), [("Tool loaded.", ["Go"]), ("Use tabs", ["Go", "Use tabs"])])
def test_text_beside_a_tool_result_is_a_prompt_only_if_the_user_typed_it(text, expected):
    log = ClaudeLog().add_user("Go").add_tool_use("t1", "ToolSearch", {})
    log.add_user([{"type": "tool_result", "tool_use_id": "t1"}, {"type": "text", "text": text}])
    assert list_prompts(read_run(log.save(LOG_DIRECTORY))) == expected


def test_tool_loaded_prompt_of_an_older_reader_is_corrected():
    report = read_run(ClaudeLog().add_user("Go").add_user("Tool loaded.").save(LOG_DIRECTORY)).report
    report.runshelf.reader_version = 1
    assert list_prompts(Run(report)) == ["Go"]


def test_background_command_is_not_an_agent():
    log = ClaudeLog().add_user("Go").add_call("Bash", {"command": "make"}, toolUseResult={"backgroundTaskId": "b1"})
    log.add_call("Skill", {"skill": "review"}, toolUseResult={"agentId": "a1"})
    summary = read_run(log.save(LOG_DIRECTORY)).summary
    assert (summary.agents, summary.missing_logs) == (2, 1)


def test_channel_message_is_a_prompt_without_its_wrapper():
    log = ClaudeLog().add_user(
        '<channel source="chat">\nDeploy it\n</channel>', isMeta=True, origin={"kind": "channel"}
    )
    assert list_prompts(read_run(log.save(LOG_DIRECTORY))) == ["Deploy it"]


def test_handed_back_report_is_the_answer_without_its_preamble():
    log = ClaudeLog().add_user("Go").add_call("Agent", {"prompt": "Count"}, toolUseResult={"agentId": "a1"})
    log.add_user('<agent-message from="a1">\n[Subagent hand-back] A warning:\n  Two:\n    a, b\n</agent-message>')
    pointer = "This agent's report was delivered to you as a message."
    log.add_user(f"<task-notification><task-id>a1</task-id><result>{pointer}</result></task-notification>")
    run = read_run(log.save(LOG_DIRECTORY))
    assert run.extras[run.calls[0].i].answers == list_texts(run, "instruction") == ["Two:\n  a, b"]


def test_codex_goal_is_one_prompt_unless_the_model_set_it():
    run = read_rollout(make_goal_event("Halve it"), make_goal_event("Halve it"), make_goal_event("Own", turnId="t"))
    assert list_prompts(run) == ["Halve it"]


def test_codex_goal_leaves_the_ids_of_later_prompts_as_they_were_stored():
    run = read_rollout(make_goal_event("Halve it"), make_codex_event("user_message", message="Stop"))
    assert run.extras[run.prompts[1].i].id == "prompt-1"


def test_codex_thread_that_another_started_has_its_input_as_the_prompt():
    output = "<codex_delegation>\n<input>Check a &lt; b</input>\n</codex_delegation>"
    run = read_rollout(make_codex_item("function_call_output", name="create_thread", output=output))
    assert list_prompts(run) == ["Check a < b"]


@pytest.mark.parametrize("has_error_event", [True, False])
def test_codex_turn_error_is_one_notice(has_error_event):
    records = [make_codex_event("error", message="Out of quota")] * has_error_event
    records.append(make_codex_event("task_complete", error={"message": "Out of quota"}))
    run = read_rollout(make_codex_event("user_message", message="Go"), *records)
    assert list_texts(run, "notice") == ["Out of quota"]


def test_codex_final_answer_reaches_the_delegation_without_its_header():
    text = "Message Type: FINAL_ANSWER\nSender: /root/scout\nPayload:\nTwo."
    run = read_rollout(
        make_codex_item("function_call", name="spawn_agent", call_id="d", arguments="{}"),
        make_codex_event("sub_agent_activity", event_id="d", agent_thread_id="child", agent_path="/root/scout"),
        make_codex_item("function_call_output", call_id="d", output="{}"),
        make_codex_item("agent_message", author="/root/scout", content=[{"text": text}]),
    )
    assert run.extras[run.calls[0].i].answers == list_texts(run, "instruction") == ["Two."]


def test_codex_title_follows_the_index_although_the_rollout_is_unchanged(runshelf, answer):
    write_codex_log(LOG_DIRECTORY / "sessions/2026/12/01")
    entries = [{"id": "other", "thread_name": "Unrelated"}]
    for title in ("First name", "Second name"):
        entries.append({"id": "run", "thread_name": title})
        write_lines(LOG_DIRECTORY / "session_index.jsonl", entries)
        runshelf("import", LOG_DIRECTORY)
        assert select_fields(answer("list"), "title") == [{"title": title}]


def test_gemini_compaction_repeats_no_turn():
    header, messages = make_gemini_chat()
    history = ["<state_snapshot>So far</state_snapshot>", "Got it. Thanks for the additional context!", PROMPT, REPLY]
    copies = [
        {"id": f"copy{index}", "type": "gemini" if index % 2 else "user", "content": [{"text": text}]}
        for index, text in enumerate(history)
    ]
    later_records = [{"$patch": {"removeIds": ["m1", "m2", "m3"]}}, {"id": "m4", "type": "user", "content": "Next"}]
    run = read_run(write_lines(LOG_DIRECTORY / "session-run.jsonl", [header, *messages, *copies, *later_records]))
    assert list_prompts(run) == [PROMPT, "Next"]
    assert (list_texts(run, "reply"), list_texts(run, "summary")) == ([REPLY], history[:1])


def test_pi_title_line_precedes_the_header():
    path = write_pi_log(LOG_DIRECTORY)
    path.write_text('{"type": "title", "title": "Parser work"}\n' + path.read_text())
    run = read_run(path)
    assert (run.report.session_id, run.summary.title, run.summary.project) == ("run", "Parser work", "demo")
