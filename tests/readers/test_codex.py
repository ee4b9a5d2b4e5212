"""Features of Codex's rollouts."""

from compression import zstd
from pathlib import Path

from support.agents import (
    CWD,
    add_timestamps,
    format_timestamp,
    make_codex_command,
    make_codex_event,
    make_codex_header,
    make_codex_item,
    make_codex_lines,
    write_codex_log,
    write_lines,
)
from support.imported import LOG_DIRECTORY, list_prompts, load_stored_report, select_fields


def write_rollout(name, records, start_seconds=0):
    return write_lines(LOG_DIRECTORY / f"rollout-{name}.jsonl", add_timestamps(records, start_seconds))


def test_compressed_rollout_gives_the_same_report(runshelf):
    path = write_codex_log(LOG_DIRECTORY)
    expected_report = runshelf("report", path).out
    Path(f"{path}.zst").write_bytes(zstd.compress(path.read_bytes()))
    assert runshelf("report", f"{path}.zst").out == expected_report


def test_legacy_rollout_has_no_times_or_tokens(runshelf, answer):
    metadata = {"id": "run", "timestamp": format_timestamp(0), "instructions": None}
    items = [line["payload"] for line in make_codex_lines() if line["type"] == "response_item"]
    runshelf("import", write_lines(LOG_DIRECTORY / "rollout-old.jsonl", [metadata, *items]))
    assert select_fields(answer("list"), "prompts", "calls", "tokens") == [{"prompts": 1, "calls": 3, "tokens": None}]
    assert "times" in load_stored_report()["runshelf"]["gaps"]


def test_subagent_thread_is_nested_under_its_delegation(runshelf, answer):
    spawn_items = [
        make_codex_item("function_call", name="spawn_agent", call_id="d", arguments='{"message": "Look"}'),
        make_codex_item("function_call_output", call_id="d", output='{"agent_id": "child"}'),
    ]
    write_rollout("1", [*make_codex_lines(), *spawn_items])
    child_records = [
        make_codex_header("child", parent_thread_id="run"),
        make_codex_event("user_message", message="Look"),
    ]
    write_rollout("2", [*child_records, *make_codex_command("x", "ls", "a.py")], start_seconds=30)
    runshelf("import", LOG_DIRECTORY)
    assert select_fields(answer("list"), "id", "prompts", "calls") == [{"id": "run", "prompts": 1, "calls": 5}]
    *_, delegation, child_call = load_stored_report()["spans"]
    assert child_call["parent"] == delegation["i"]
    assert child_call["agent"] == "child"


def test_fork_is_a_separate_session_in_the_same_thread(runshelf, answer):
    write_rollout("1", make_codex_lines())
    fork_records = [make_codex_header("fork", forked_from_id="run"), make_codex_event("user_message", message="Retry")]
    write_rollout("2", fork_records, start_seconds=60)
    runshelf("import", LOG_DIRECTORY)
    assert select_fields(answer("list"), "id", "thread", "prompts", "calls") == [
        {"id": "fork", "thread": "run", "prompts": 1, "calls": 0},
        {"id": "run", "thread": "run", "prompts": 1, "calls": 3},
    ]


def test_multi_file_patch_is_one_call_with_a_write_per_file(runshelf, answer):
    patch = "*** Begin Patch\n*** Add File: b.py\n+one\n+two\n*** Update File: a.py\n@@\n-old\n*** End Patch"
    call = make_codex_item("custom_tool_call", name="apply_patch", call_id="p", input=patch)
    output = make_codex_item("custom_tool_call_output", call_id="p", output="Success.")
    runshelf("import", write_rollout("1", [make_codex_header(), call, output]))
    assert select_fields(answer("list"), "calls", "added", "removed") == [{"calls": 1, "added": 2, "removed": 1}]
    assert [write["file"] for write in load_stored_report()["writes"]] == ["b.py", "a.py"]


def test_editor_context_is_separated_from_the_prompt(runshelf, answer):
    text = "# Context from my IDE setup:\n\n## Open tabs:\n- a.py\n\n## My request for Codex:\nFix the parser\n"
    runshelf("import", write_rollout("1", [make_codex_header(), make_codex_event("user_message", message=text)]))
    assert list_prompts(load_stored_report()) == ["Fix the parser"]
    assert [match["kind"] for match in answer("search", "tabs")] == ["context"]


def test_command_results_that_a_script_prints_are_stored_as_text(runshelf):
    lines = [
        '{"chunk_id":"a","exit_code":2,"output":"first\\nsecond\\n"}',
        '{"chunk_id":"b","session_id":7,"output":""}',
        '{"chunk_id":"c","exit_code":0,"output":"trunca',
        '{"status":"fulfilled","value":{"chunk_id":"d","exit_code":1,"output":"third}"}}',
        '{"i":0,"result":{"status":"fulfilled","value":{"chunk_id":"e","exit_code":0,"output":""}}}',
    ]
    call = make_codex_item("custom_tool_call", name="exec", call_id="s", input='tools.exec_command({cmd: "make"})')
    text = "\n".join(["Script completed", "Output:", *lines])
    output = make_codex_item("custom_tool_call_output", call_id="s", output=text)
    runshelf("import", write_rollout("1", [make_codex_header(), call, output]))
    expected = ["first", "second", "Process exited with code 2", "Process running with session ID 7", lines[2]]
    expected += ["third}", "Process exited with code 1", "Process exited with code 0"]
    assert load_stored_report()["spans"][-1]["content"]["lines"] == expected


def test_script_keeps_its_patch_and_its_shell_edits_after_a_failed_test(runshelf, answer):
    script = 'tools.apply_patch(patch); tools.exec_command({cmd: "echo b >> b.py; pytest"})'
    result = '{"chunk_id":"a","exit_code":1,"output":"1 failed in 0.1s"}'
    records = [
        make_codex_header(),
        make_codex_item("custom_tool_call", name="exec", call_id="s", input=script),
        make_codex_event("patch_apply_end", call_id="exec-1", changes={"a.py": {"type": "add", "content": "a\n"}}),
        make_codex_event("exec_command_end", call_id="exec-2", exit_code=1),
        make_codex_item("custom_tool_call_output", call_id="s", output=f"Script completed\nOutput:\n{result}"),
    ]
    runshelf("import", write_rollout("1", records))
    assert [write["file"] for write in load_stored_report()["writes"]] == ["a.py", "b.py"]
    (session,) = answer("list")
    assert (session["added"], session["check_status"]) == (2, "failed")
    assert "failures" in session["lower_bounds"]


def test_each_command_of_a_script_runs_in_its_own_directory(runshelf):
    arguments = [
        f'{{cmd: "echo a > a.py", workdir: "{CWD}/src"}}',
        f'{{workdir: "{CWD}/web app", cmd: "echo {{b}} > b.py"}}',
        '{cmd: "echo c > c.py"}',
    ]
    script = "; ".join(f"tools.exec_command({argument})" for argument in arguments)
    call = make_codex_item("custom_tool_call", name="exec", call_id="s", input=script)
    output = make_codex_item("custom_tool_call_output", call_id="s", output="Script completed\nOutput:\n")
    runshelf("import", write_rollout("1", [make_codex_header(), call, output]))
    assert [write["file"] for write in load_stored_report()["writes"]] == ["src/a.py", "web app/b.py", "c.py"]
