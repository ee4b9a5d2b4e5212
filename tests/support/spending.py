"""Logs with known costs, in several months, with each kind of waste."""

from datetime import datetime
from pathlib import Path

from .archive import write_text_file
from .logs import ClaudeLog, add_command

#: The default response of a `ClaudeLog` has one input token, which costs $1.
PRICES = """
prices.model-a = { input = 1e6, output = 0, cache_read = 50, cache_write = 200 }
prices.model-b = { input = 1e6, output = 0 }
"""


def write_spending_logs():
    """Write a site.toml, and logs of a thread that crosses into April 2026 and of a wasteful session in May."""
    write_text_file("site.toml", PRICES)
    first = ClaudeLog("first", "/srv/api", to_epoch_ms("2026-03-31T23:00Z")).add_user("Link the server")
    for _ in range(3):
        add_command(first, "cc main.c", "Exit code 1\nerror: linker is missing", error=True)
    first.now = to_epoch_ms("2026-04-01T09:00Z")
    add_command(first, "ls").save(Path("logs"))

    resumed = ClaudeLog("resumed", "/srv/api", first.now)
    resumed.lines = [line | {"sessionId": "resumed"} for line in first.lines]
    resumed.add_user("Sum it up").add_reply("Done.", model="model-b", usage={"input_tokens": 2}).save(Path("logs"))

    log = ClaudeLog("wasteful", "/srv/web", to_epoch_ms("2026-05-05T09:00Z")).add_user("Tidy the styles")
    for text in ("old", "old", "new"):
        log.add_call("Read", {"file_path": "/srv/web/a.css"}, f"1\t{text}")
    for command in ("cp a b", "cp a c"):
        log.add_tool_use(command, "Bash", {"command": command}, usage={"input_tokens": 5})
        log.add_tool_result(command, "Exit code 1\nfatal: disk is full", error=True)
    log.add_reply("Warm.", usage={"cache_read_input_tokens": 210_000})
    log.add_reply("Cold.", usage={"cache_creation_input_tokens": 472_500})
    log.add_user("The summary.", isCompactSummary=True)
    log.add_call("Read", {"file_path": "/srv/web/a.css"}, "1\tnew").save(Path("logs"))


def to_epoch_ms(timestamp):
    return int(datetime.fromisoformat(timestamp).timestamp() * 1000)
