"""A builder of Claude Code logs."""

import json
from datetime import UTC, datetime

from .documents import T0


class ClaudeLog:
    """A log whose lines are one second apart. Keyword arguments of the `add_*` methods become keys of the line."""

    def __init__(self, session="s1", cwd="/srv/demo", start_ms=T0, **common):
        self.session, self.now = session, start_ms
        self.common = {"sessionId": session, "cwd": str(cwd), "version": "2.1.235", "isSidechain": False} | common
        self.prefix = common.get("agentId", session)
        self.lines = []

    def add_line(self, type, **keys):
        self.now += 1000
        timestamp = (
            datetime.fromtimestamp(self.now / 1000, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        )
        self.lines.append(
            {"type": type, "uuid": f"{self.prefix}-u{len(self.lines)}", "timestamp": timestamp} | self.common | keys
        )
        return self

    def add_user(self, content, **keys):
        return self.add_line("user", message={"role": "user", "content": content}, **keys)

    def add_assistant(self, *blocks, id=None, usage=None, model="model-a", **keys):
        message = {"role": "assistant", "id": id or f"{self.prefix}-m{len(self.lines)}", "model": model}
        message |= {"content": list(blocks), "usage": usage or {"input_tokens": 1, "output_tokens": 2}}
        return self.add_line("assistant", message=message, **keys)

    def add_reply(self, text, **keys):
        return self.add_assistant({"type": "text", "text": text}, **keys)

    def add_tool_use(self, id, tool, input, **keys):
        return self.add_assistant({"type": "tool_use", "id": id, "name": tool, "input": input}, **keys)

    def add_tool_result(self, id, content="ok", error=False, **keys):
        return self.add_user(
            [{"type": "tool_result", "tool_use_id": id, "content": content, "is_error": error}], **keys
        )

    def add_call(self, tool, input, content="ok", **keys):
        """Add a call and its result. `keys`, such as `toolUseResult`, are added to the line of the result."""
        id = f"{self.prefix}-t{len(self.lines)}"
        return self.add_tool_use(id, tool, input).add_tool_result(id, content, **keys)

    def save(self, directory, name=None):
        path = directory / (name or f"{self.session}.jsonl")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(json.dumps(line) + "\n" for line in self.lines), encoding="utf-8")
        return path


def add_command(log, command, output="", **keys):
    """Add a Bash call to the `ClaudeLog` `log`, and return `log`."""
    return log.add_call("Bash", {"command": command}, output, **keys)
