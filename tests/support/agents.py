"""The same small run in each agent's log format: a prompt, a failed command, an edit of `a.py`, a commit and a reply.

The run uses 100 input tokens, 60 of them cached, and 7 output tokens. Each `write_*_log` function writes the log under
`directory` and returns its path; `failure` is the output of the failed command.
"""

import json
from datetime import UTC, datetime

from .documents import T0
from .logs import ClaudeLog

PROMPT, REPLY, FAILURE = "Mend the parser", "It is mended.", "ValueError: no grammar"
COMMIT_COMMAND, COMMIT_OUTPUT = "git commit -am Mend", "[main abc1234] Mend"
PATCH = "*** Begin Patch\n*** Update File: a.py\n@@\n keep\n-old\n+new\n+newer\n*** End Patch"
OLD, NEW = "keep\nold", "keep\nnew\nnewer"
CWD = "/srv/demo"


def format_timestamp(seconds):
    """Return the ISO timestamp of `seconds` after `T0`."""
    return datetime.fromtimestamp(T0 / 1000 + seconds, UTC).isoformat().replace("+00:00", "Z")


def write_lines(path, lines):
    """Write `lines` to `path` as JSON Lines, and return `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def add_timestamps(lines, start=0):
    """Return `lines` with timestamps one second apart, the first `start` seconds after `T0`."""
    return [{"timestamp": format_timestamp(start + index)} | line for index, line in enumerate(lines)]


def write_claude_code_log(directory, failure=FAILURE):
    zero_usage = {"input_tokens": 0, "output_tokens": 0}
    log = ClaudeLog("run").add_user(PROMPT)
    log.add_tool_use("c1", "Bash", {"command": "pytest"}, usage=zero_usage).add_tool_result(
        "c1", f"Exit code 1\n{failure}", error=True
    )
    edit = {"file_path": f"{CWD}/a.py", "old_string": OLD, "new_string": NEW}
    log.add_tool_use("c2", "Edit", edit, usage=zero_usage).add_tool_result("c2")
    log.add_tool_use("c3", "Bash", {"command": COMMIT_COMMAND}, usage=zero_usage).add_tool_result("c3", COMMIT_OUTPUT)
    return log.add_reply(REPLY, usage={"input_tokens": 40, "cache_read_input_tokens": 60, "output_tokens": 7}).save(
        directory
    )


def make_codex_item(type, **keys):
    return {"type": "response_item", "payload": {"type": type} | keys}


def make_codex_event(type, **keys):
    return {"type": "event_msg", "payload": {"type": type} | keys}


def make_codex_header(id="run", **keys):
    return {"type": "session_meta", "payload": {"id": id, "cwd": CWD, "cli_version": "0.100.0"} | keys}


def make_codex_command(id, command, output, code=0):
    wrapped_output = f"Exit code: {code}\nWall time: 1 seconds\nOutput:\n{output}"
    return [
        make_codex_item("function_call", name="shell_command", call_id=id, arguments=json.dumps({"command": command})),
        make_codex_item("function_call_output", call_id=id, output=wrapped_output),
    ]


def make_codex_lines(failure=FAILURE):
    usage = {"input_tokens": 100, "cached_input_tokens": 60, "output_tokens": 7}
    token_count_event = make_codex_event("token_count", info={"total_token_usage": usage, "last_token_usage": usage})
    injected_context = [{"type": "input_text", "text": "<environment_context>shell: sh</environment_context>"}]
    return [
        make_codex_header(),
        {"type": "turn_context", "payload": {"model": "model-a"}},
        make_codex_item("message", role="user", content=injected_context),
        make_codex_item("message", role="user", content=[{"type": "input_text", "text": PROMPT}]),
        make_codex_event("user_message", message=PROMPT),
        *make_codex_command("c1", "pytest", failure, 1),
        make_codex_item("custom_tool_call", name="apply_patch", call_id="c2", input=PATCH),
        make_codex_item("custom_tool_call_output", call_id="c2", output="Success."),
        *make_codex_command("c3", COMMIT_COMMAND, COMMIT_OUTPUT),
        make_codex_item("message", role="assistant", content=[{"type": "output_text", "text": REPLY}]),
        token_count_event,
        token_count_event,
    ]


def write_codex_log(directory, failure=FAILURE):
    return write_lines(directory / "rollout-run.jsonl", add_timestamps(make_codex_lines(failure)))


def make_gemini_chat(failure=FAILURE):
    def make_call(id, name, output, **arguments):
        result = [{"functionResponse": {"response": {"output": output}}}]
        return {"id": id, "name": name, "args": arguments, "status": "success", "result": result}

    calls = [
        make_call("c1", "run_shell_command", f"Output: {failure}\nExit Code: 1", command="pytest"),
        make_call("c2", "replace", "Done.", file_path=f"{CWD}/a.py", old_string=OLD, new_string=NEW),
        make_call("c3", "run_shell_command", f"Output: {COMMIT_OUTPUT}", command=COMMIT_COMMAND),
    ]
    context = f"<session_context>\nI'm currently working in the directory: {CWD}\n</session_context>"
    tokens = {"input": 100, "cached": 60, "output": 4, "thoughts": 3}
    messages = [
        {"id": "m0", "type": "user", "content": context},
        {"id": "m1", "type": "user", "content": PROMPT},
        {"id": "m2", "type": "gemini", "content": "", "toolCalls": calls},
        {"id": "m3", "type": "gemini", "content": REPLY, "model": "model-a", "tokens": tokens},
    ]
    return {"sessionId": "run", "projectHash": "0" * 64}, add_timestamps(messages)


def write_gemini_log(directory, failure=FAILURE):
    header, messages = make_gemini_chat(failure)
    return write_lines(directory / "session-run.jsonl", [header, *messages, messages[-1]])


def write_gemini_json_log(directory, failure=FAILURE):
    header, messages = make_gemini_chat(failure)
    return write_lines(directory / "session-run.json", [header | {"messages": messages}])


def make_opencode_export(failure=FAILURE):
    def make_call(id, tool, output, exit=0, **arguments):
        state = {"status": "completed", "input": arguments, "output": output, "metadata": {"exit": exit}}
        return {"type": "tool", "tool": tool, "callID": id, "state": state | {"time": {"end": T0 + 1500}}}

    calls = [
        make_call("c1", "bash", failure, 1, command="pytest"),
        make_call("c2", "edit", "Done.", filePath=f"{CWD}/a.py", oldString=OLD, newString=NEW),
        make_call("c3", "bash", COMMIT_OUTPUT, command=COMMIT_COMMAND),
    ]
    usage_keys = {"modelID": "model-a", "tokens": {"input": 40, "output": 7, "cache": {"read": 60}}}
    message_parts = [
        ({"role": "user"}, [{"type": "text", "text": PROMPT}, {"type": "text", "text": "Be brief", "synthetic": True}]),
        ({"role": "assistant"}, calls),
        ({"role": "assistant"} | usage_keys, [{"type": "text", "text": REPLY}]),
    ]
    messages = [
        {"info": info | {"id": f"m{index}", "time": {"created": T0 + 1000 * index}}, "parts": parts}
        for index, (info, parts) in enumerate(message_parts)
    ]
    return {"info": {"id": "run", "projectID": "p", "directory": CWD, "time": {"created": T0}}, "messages": messages}


def write_opencode_log(directory, failure=FAILURE):
    return write_lines(directory / "export.json", [make_opencode_export(failure)])


def write_copilot_log(directory, failure=FAILURE):
    def make_call(id, name, output, **arguments):
        request = {"toolCallId": id, "name": name, "arguments": arguments}
        tool_result = {"toolCallId": id, "success": True, "result": {"content": output}}
        return [("assistant.message", {"toolRequests": [request]}), ("tool.execution_complete", tool_result)]

    usage = {"inputTokens": 100, "cacheReadTokens": 60, "outputTokens": 7}
    events = [
        ("session.start", {"sessionId": "run", "context": {"cwd": CWD}}),
        ("user.message", {"content": PROMPT}),
        ("user.message", {"content": "Go on", "isAutopilotContinuation": True}),
        *make_call("c1", "bash", f"{failure}\n<exited with exit code 1>", command="pytest"),
        *make_call("c2", "edit", "Done.", path=f"{CWD}/a.py", old_str=OLD, new_str=NEW),
        *make_call("c3", "bash", f"{COMMIT_OUTPUT}\n<exited with exit code 0>", command=COMMIT_COMMAND),
        ("assistant.message", {"content": REPLY, "outputTokens": 7, "model": "model-a"}),
        ("session.shutdown", {"modelMetrics": {"model-a": {"usage": usage}}}),
    ]
    lines = [{"id": f"e{index}", "type": type, "data": data} for index, (type, data) in enumerate(events)]
    return write_lines(directory / "run" / "events.jsonl", add_timestamps(lines))


def write_pi_log(directory, failure=FAILURE):
    def make_call(id, name, output, is_error=False, **arguments):
        tool_call = {"type": "toolCall", "id": id, "name": name, "arguments": arguments}
        tool_result = {"role": "toolResult", "toolCallId": id, "content": output, "isError": is_error}
        return [{"role": "assistant", "content": [tool_call]}, tool_result]

    usage_keys = {"model": "model-a", "usage": {"input": 40, "cacheRead": 60, "output": 7}}
    messages = [
        {"role": "user", "content": PROMPT},
        *make_call("c1", "bash", f"{failure}\n\nCommand exited with code 1", True, command="pytest"),
        *make_call("c2", "edit", "Done.", path="a.py", oldText=OLD, newText=NEW),
        *make_call("c3", "bash", COMMIT_OUTPUT, command=COMMIT_COMMAND),
        {"role": "assistant", "content": [{"type": "text", "text": REPLY}]} | usage_keys,
    ]
    lines = [
        {"type": "message", "id": f"m{index}", "parentId": f"m{index - 1}" if index else None, "message": message}
        for index, message in enumerate(messages)
    ]
    return write_lines(directory / "run.jsonl", add_timestamps([{"type": "session", "id": "run", "cwd": CWD}, *lines]))


def make_trajectory(id="run", failure=FAILURE, start=0):
    def make_call(id, name, output, **arguments):
        tool_call = {"tool_call_id": id, "function_name": name, "arguments": arguments}
        observation = {"results": [{"source_call_id": id, "content": output}]}
        return {"source": "agent", "tool_calls": [tool_call], "observation": observation}

    metrics = {"prompt_tokens": 100, "cached_tokens": 60, "completion_tokens": 7}
    steps = [
        {"source": "system", "message": "You are an agent."},
        {"source": "user", "message": PROMPT},
        make_call("c1", "bash", json.dumps({"returncode": 1, "output": failure}), command="pytest"),
        make_call("c2", "edit", "Done.", path="a.py", old_string=OLD, new_string=NEW),
        make_call("c3", "bash", COMMIT_OUTPUT, command=COMMIT_COMMAND),
        {"source": "agent", "message": REPLY, "metrics": metrics},
    ]
    agent = {"name": "mini", "model_name": "model-a", "extra": {"cwd": CWD}}
    steps = [{"step_id": index} | step for index, step in enumerate(add_timestamps(steps, start), 1)]
    return {"schema_version": "ATIF-v1.6", "session_id": id, "agent": agent, "steps": steps}


def write_atif_log(directory, failure=FAILURE):
    return write_lines(directory / "trajectory.json", [make_trajectory(failure=failure)])


def write_harbor_trial(job_directory, name, task, **result):
    """Write the trial `name` of `task`, with `result` in its result.json, and return its directory."""
    write_lines(job_directory / name / "agent" / "trajectory.json", [make_trajectory(name, start=sum(name.encode()))])
    write_lines(job_directory / name / "result.json", [{"id": name, "trial_name": name, "task_name": task} | result])
    return job_directory / name


LOG_WRITERS = [
    write_claude_code_log,
    write_codex_log,
    write_gemini_log,
    write_gemini_json_log,
    write_opencode_log,
    write_copilot_log,
    write_pi_log,
    write_atif_log,
]
