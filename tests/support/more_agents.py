"""The run of `support.agents` in the formats of Antigravity, Droid, Kimi Code, Qwen Code and Copilot Chat."""

import json

from .agents import (
    COMMIT_COMMAND,
    COMMIT_OUTPUT,
    CWD,
    FAILURE,
    NEW,
    OLD,
    PROMPT,
    REPLY,
    add_timestamps,
    format_timestamp,
    write_lines,
)
from .documents import T0

EDITED_PATH = f"{CWD}/a.py"


def make_antigravity_step(index, type, content=None, **keys):
    source = "MODEL" if type in ("PLANNER_RESPONSE", "GENERIC") else "SYSTEM"
    step = {"step_index": index, "source": source, "type": type, "status": "DONE"}
    return step | {"created_at": format_timestamp(index), "content": content} | keys


def make_antigravity_prompt(index, text):
    return make_antigravity_step(index, "USER_INPUT", f"<USER_REQUEST>\n{text}\n</USER_REQUEST>\n<ADDITIONAL_METADATA>")


def make_antigravity_calls(index, *calls, **keys):
    tool_calls = [{"name": name, "args": arguments} for name, arguments in calls]
    return make_antigravity_step(index, "PLANNER_RESPONSE", tool_calls=tool_calls, **keys)


def write_antigravity_steps(directory, steps, id="run", name="transcript_full.jsonl"):
    return write_lines(directory / "brain" / id / ".system_generated" / "logs" / name, steps)


def write_antigravity_log(directory, failure=FAILURE):
    header = f"Created At: {format_timestamp(1)}\nCompleted At: {format_timestamp(2)}\n"
    calls = [
        ("run_command", {"CommandLine": "pytest", "Cwd": CWD}),
        ("edit_file", {"Path": EDITED_PATH, "Target": OLD, "Replacement": NEW}),
        ("run_command", {"CommandLine": COMMIT_COMMAND}),
    ]
    steps = [
        make_antigravity_prompt(0, PROMPT),
        make_antigravity_calls(1, *calls, model="model-a", input_tokens=30, cache_read_tokens=60, output_tokens=5),
        make_antigravity_step(2, "GENERIC", f"{header}Command exited with code 1.\n\nCommand output:\n{failure}"),
        make_antigravity_step(3, "GENERIC", "Applied 1 edit."),
        make_antigravity_step(4, "GENERIC", f"Command exited with code 0.\n\nCommand output:\n{COMMIT_OUTPUT}"),
        make_antigravity_step(5, "PLANNER_RESPONSE", REPLY, model="model-a", input_tokens=10, output_tokens=2),
    ]
    return write_antigravity_steps(directory, steps)


def make_droid_message(role, *blocks, **keys):
    content = [{"type": "text", "text": block} if isinstance(block, str) else block for block in blocks]
    model = {"modelId": "model-a"} if role == "assistant" else {}
    return {"type": "message", "message": {"role": role, "content": content} | model | keys}


def make_droid_call(id, name, arguments, output, is_error=False):
    return [
        make_droid_message("assistant", {"type": "tool_use", "id": id, "name": name, "input": arguments}),
        make_droid_message("user", {"type": "tool_result", "tool_use_id": id, "content": output, "is_error": is_error}),
    ]


def write_droid_records(directory, records, id="run", start=0, **header):
    header = {"type": "session_start", "id": id, "title": "Truncated...", "version": 2, "cwd": CWD} | header
    return write_lines(directory / f"{id}.jsonl", [header, *add_timestamps(records, start)])


def write_droid_log(directory, failure=FAILURE):
    failed_output = f"Error: Command failed (exit code: 1)\n{failure}\n\n[Process exited with code 1]"
    records = [
        make_droid_message("user", "<system-reminder>Context</system-reminder>", visibility="llm_only"),
        make_droid_message("user", PROMPT),
        *make_droid_call("c1", "Execute", {"command": "pytest"}, failed_output, is_error=True),
        *make_droid_call("c2", "Edit", {"file_path": EDITED_PATH, "old_str": OLD, "new_str": NEW}, "{}"),
        *make_droid_call("c3", "Execute", {"command": COMMIT_COMMAND}, COMMIT_OUTPUT),
        make_droid_message("assistant", REPLY),
    ]
    usage = {"inputTokens": 40, "cacheReadTokens": 60, "outputTokens": 7, "thinkingTokens": 3}
    write_lines(directory / "run.settings.json", [{"model": "model-a", "tokenUsage": usage}])
    return write_droid_records(directory, records)


def make_kimi_prompt(text, **origin):
    return {"type": "turn.prompt", "input": [{"type": "text", "text": text}], "origin": origin or {"kind": "user"}}


def make_kimi_event(type, **keys):
    return {"type": "context.append_loop_event", "event": {"type": type} | keys}


def make_kimi_call(id, name, arguments, output, **result):
    return [
        make_kimi_event("tool.call", toolCallId=id, name=name, args=arguments, display={"cwd": CWD}),
        make_kimi_event("tool.result", toolCallId=id, result={"output": output} | result),
    ]


def write_kimi_records(directory, records, agent="main", start=0):
    lines = [{"type": "metadata", "protocol_version": "1.5", "created_at": T0}]
    lines += [record | {"time": T0 + 1000 * seconds} for seconds, record in enumerate(records, start)]
    return write_lines(directory / "wd_demo" / "run" / "agents" / agent / "wire.jsonl", lines)


def write_kimi_log(directory, failure=FAILURE):
    usage = {"inputOther": 40, "inputCacheRead": 60, "output": 7}
    records = [
        make_kimi_prompt(PROMPT),
        {"type": "context.append_message", "message": {"role": "user", "content": [{"text": PROMPT}]}},
        {"type": "llm.request", "model": "model-a", "modelAlias": "alias"},
        *make_kimi_call("c", "Bash", {"command": "pytest"}, f"{failure}\nCommand failed with exit code: 1."),
        *make_kimi_call("c", "Edit", {"path": "a.py", "old_string": OLD, "new_string": NEW}, "Replaced"),
        *make_kimi_call("c", "Bash", {"command": COMMIT_COMMAND}, COMMIT_OUTPUT),
        make_kimi_event("content.part", part={"type": "text", "text": REPLY}),
        make_kimi_event("step.end", usage=usage),
        {"type": "usage.record", "model": "alias", "usage": usage},
    ]
    return write_kimi_records(directory, records)


def make_qwen_message(type, *parts, **keys):
    parts = [{"text": part} if isinstance(part, str) else part for part in parts]
    return {"type": type, "message": {"parts": parts}} | keys


def make_qwen_call(id, name, arguments, output, **outcome):
    response = {"id": id, "name": name, "response": {"output": output}}
    return [
        make_qwen_message("assistant", {"functionCall": {"id": id, "name": name, "args": arguments}}),
        make_qwen_message("tool_result", {"functionResponse": response}, toolCallResult={"callId": id} | outcome),
    ]


def make_qwen_telemetry(input_tokens, cached_tokens, output_tokens):
    event = {"event.name": "qwen-code.api_response", "model": "model-a", "input_token_count": input_tokens}
    event |= {"cached_content_token_count": cached_tokens, "output_token_count": output_tokens}
    return {"type": "system", "subtype": "ui_telemetry", "systemPayload": {"uiEvent": event}}


def write_qwen_records(path, records, **keys):
    common_keys = {"parentUuid": None, "sessionId": "run", "cwd": CWD, "version": "0.26.0"} | keys
    lines = [common_keys | {"uuid": f"u{index}"} | record for index, record in enumerate(records)]
    return write_lines(path, add_timestamps(lines))


def write_qwen_log(directory, failure=FAILURE):
    failed_output = f"Command: pytest\nDirectory: (root)\nOutput: {failure}\nError: (none)\nExit Code: 1\nSignal: 0"
    usage = {"promptTokenCount": 100, "cachedContentTokenCount": 60, "candidatesTokenCount": 7}
    records = [
        make_qwen_message("user", PROMPT),
        *make_qwen_call("c1", "run_shell_command", {"command": "pytest"}, failed_output, status="success"),
        *make_qwen_call("c2", "edit", {"file_path": EDITED_PATH, "old_string": OLD, "new_string": NEW}, "Done"),
        *make_qwen_call("c3", "run_shell_command", {"command": COMMIT_COMMAND}, COMMIT_OUTPUT),
        make_qwen_telemetry(100, 60, 7),
        make_qwen_message("assistant", REPLY, model="model-a", usageMetadata=usage),
    ]
    return write_qwen_records(directory / "chats" / "run.jsonl", records)


def make_chat_invocation(tool_id, **keys):
    return {"kind": "toolInvocationSerialized", "toolId": tool_id, "isConfirmed": True, "isComplete": True} | keys


def make_chat_request(failure=FAILURE):
    calls = [
        ("run_in_terminal", {"command": "pytest"}, failure),
        ("replace_string_in_file", {"filePath": EDITED_PATH, "oldString": OLD, "newString": NEW}, "Edited"),
        ("run_in_terminal", {"command": COMMIT_COMMAND}, COMMIT_OUTPUT),
    ]
    tool_calls = [
        {"id": f"c{number}", "name": name, "arguments": json.dumps(arguments)}
        for number, (name, arguments, _) in enumerate(calls)
    ]
    metadata = {
        "renderedGlobalContext": [{"text": f"I am working in a workspace with the following folders:\n- {CWD} \n"}],
        "toolCallRounds": [{"response": "", "toolCalls": tool_calls}, {"response": REPLY, "toolCalls": []}],
        "toolCallResults": {
            f"c{number}": {"content": [{"value": {"node": {"children": [{"text": output}]}}}]}
            for number, (_, _, output) in enumerate(calls)
        },
    }
    terminal = {"commandLine": {"original": "pytest"}, "terminalCommandState": {"exitCode": 1}}
    return {
        "requestId": "request_1",
        "message": {"text": PROMPT},
        "response": [make_chat_invocation("run_in_terminal", toolSpecificData=terminal), {"value": REPLY}],
        "result": {"metadata": metadata, "usage": {"promptTokens": 100, "completionTokens": 7}},
        "timestamp": T0,
        "modelId": "copilot/model-a",
    }


def write_chat_export(directory, requests):
    return write_lines(directory / "chat.json", [{"responderUsername": "Copilot", "requests": requests}])


def write_copilot_chat_log(directory, failure=FAILURE):
    request = make_chat_request(failure)
    result = request.pop("result")
    changes = [
        {"kind": 0, "v": {"responderUsername": "Copilot", "sessionId": "run", "requests": []}},
        {"kind": 2, "k": ["requests"], "v": [{"requestId": "request_0", "message": {"text": "Removed"}}]},
        {"kind": 2, "k": ["requests"], "i": 0, "v": [request]},
        {"kind": 1, "k": ["requests", 0, "result"], "v": result},
        {"kind": 1, "k": ["inputState"], "v": {"inputText": "Never sent"}},
    ]
    return write_lines(directory / "chatSessions" / "run.jsonl", changes)


MORE_LOG_WRITERS = [write_antigravity_log, write_droid_log, write_kimi_log, write_qwen_log, write_copilot_chat_log]
