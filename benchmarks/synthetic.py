"""Synthetic Claude Code logs of any size, with code and prose sampled from this interpreter's standard library."""

import json
import random
import re
import sysconfig
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

CALLS_PER_PROMPT = 25
_CALLS_PER_REPLY = 4
_START_TIME = datetime(2026, 1, 1, tzinfo=UTC)


class _SourceModule(NamedTuple):
    name: str
    lines: list[str]
    sentences: list[str]


class _SyntheticCall(NamedTuple):
    tool: str
    arguments: dict[str, Any]
    output: str
    structured_result: dict[str, Any] | None = None


class _SyntheticMessage(NamedTuple):
    role: str
    content: Any
    structured_result: dict[str, Any] | None = None


def get_unique_word(session_index: int, call_count: int) -> str:
    """Return the word that only the last call of that session prints."""
    return f"finished{session_index}after{call_count}"


def write_log(directory: Path, session_index: int, call_count: int, seed: int = 0) -> Path:
    """Write a log of `call_count` calls under `directory`, and return its path. Equal arguments give equal bytes."""
    rng = random.Random(f"{seed} {session_index}")
    session_id = str(uuid.UUID(int=rng.getrandbits(128), version=4))
    id_prefix = session_id[:8]
    project = f"project-{session_index % 7}"
    timestamp = _START_TIME + timedelta(hours=session_index)
    path = directory / project / f"{session_id}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    last_output = get_unique_word(session_index, call_count)
    messages = _generate_messages(rng, f"/srv/{project}", id_prefix, call_count, last_output)
    with path.open("w", encoding="utf-8") as file:
        for index, (role, content, structured_result) in enumerate(messages):
            timestamp += timedelta(milliseconds=rng.randrange(200, 9000))
            message = {"role": role, "content": content}
            if role == "assistant":
                usage = {"input_tokens": rng.randrange(9000), "output_tokens": rng.randrange(900)}
                message |= {
                    "type": "message",
                    "id": f"msg_{id_prefix}{index}",
                    "model": "example-model",
                    "usage": usage,
                }
            line = {
                "type": role,
                "uuid": f"{id_prefix}-{index}",
                "sessionId": session_id,
                "cwd": f"/srv/{project}",
                "message": message,
                "timestamp": timestamp.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
                "toolUseResult": structured_result,
                "parentUuid": f"{id_prefix}-{index - 1}" if index else None,
                "isSidechain": False,
                "userType": "external",
                "version": "2.1.0",
            }
            file.write(json.dumps(line) + "\n")
    return path


def _generate_messages(
    rng: random.Random, project_root: str, id_prefix: str, call_count: int, last_output: str
) -> Iterator[_SyntheticMessage]:
    for index in range(call_count):
        module = rng.choice(_load_source_modules())
        if index % CALLS_PER_PROMPT == 0:
            yield _SyntheticMessage("user", rng.choice(module.sentences))
        if index % _CALLS_PER_REPLY == 0:
            text = f"In `{module.name}`: {rng.choice(module.sentences)}\n\n- **Next:** {rng.choice(module.sentences)}"
            yield _SyntheticMessage("assistant", [{"type": "text", "text": text}])
        if index == call_count - 1:
            call = _SyntheticCall("Bash", {"command": "make status"}, last_output)
        else:
            call = _generate_call(rng, f"{project_root}/lib/{module.name}", module.lines)
        call_id = f"toolu_{id_prefix}{index}"
        tool_use = {"type": "tool_use", "id": call_id, "name": call.tool, "input": call.arguments}
        is_error = call.output.startswith("Exit code")
        tool_result = {"type": "tool_result", "tool_use_id": call_id, "content": call.output, "is_error": is_error}
        yield _SyntheticMessage("assistant", [tool_use])
        yield _SyntheticMessage("user", [tool_result], call.structured_result)


def _generate_call(rng: random.Random, path: str, lines: list[str]) -> _SyntheticCall:
    """Return a Read (30%), an Edit (20%), a successful Bash call (47%) or a failed one (3%)."""
    start = rng.randrange(len(lines) - 120)
    selector = rng.random()
    if selector < 0.3:
        text = "\n".join(lines[start : start + rng.randrange(10, 120)])
        return _SyntheticCall("Read", {"file_path": path}, text, {"file": {"content": text, "startLine": start + 1}})
    if selector < 0.5:
        old_lines = lines[start + 3 : start + rng.randrange(4, 12)]
        new_lines = [line.replace("self", "this") + "  # checked" for line in old_lines]
        diff_lines = [f" {line}" for line in lines[start : start + 3]]
        diff_lines += [f"-{line}" for line in old_lines]
        diff_lines += [f"+{line}" for line in new_lines]
        arguments = {"file_path": path, "old_string": "\n".join(old_lines), "new_string": "\n".join(new_lines)}
        hunk = {"oldStart": start + 1, "newStart": start + 1, "lines": diff_lines}
        return _SyntheticCall("Edit", arguments, "Updated", {"structuredPatch": [hunk]})
    matched_lines = lines[start : start + rng.randrange(1, 25)]
    output = "\n".join(f"{line_number}:{line}" for line_number, line in enumerate(matched_lines, start))
    if selector > 0.97:
        output = f"Exit code 1\n{output}"
    return _SyntheticCall("Bash", {"command": f"grep -n -A9 def {path}"}, output)


@cache
def _load_source_modules() -> list[_SourceModule]:
    """Return the standard library's top-level modules of over 20 kB that contain an English sentence."""
    modules = []
    for path in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")):
        if path.stat().st_size > 20_000:
            text = path.read_text("utf-8")
            if sentences := re.findall(r"[A-Z][a-z ,]{30,200}\.", text):
                modules.append(_SourceModule(path.name, text.split("\n"), sentences))
    return modules
