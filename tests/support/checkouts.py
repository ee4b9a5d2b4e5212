"""A real git repository, and a simulated agent that works in it and logs its calls as Claude Code does."""

import difflib
import json
import os
import subprocess

from .logs import ClaudeLog

SHOP_SOURCE = """\
import math


def total(prices):
    return math.fsum(prices)


def discount(price, rate):
    reduced = price * (1 - rate)
    return round(reduced, 2)


class Cart:
    currency = "EUR"

    def add(self, item):
        self.items.append(item)

    def clear(self):
        self.items = []
"""


class CheckoutSession:
    """A session in a new repository. Calls and commits share one clock, and `files` are committed a day earlier."""

    def __init__(self, directory, files=None, *, session="s1", subdirectory="", init=()):
        self.directory, self.cwd = directory, directory / subdirectory
        self.log = ClaudeLog(session, self.cwd).add_user("Improve the shop")
        self.cwd.mkdir(parents=True, exist_ok=True)
        self.run_git("init", "-b", "main", *init)
        for path, text in (files or {}).items():
            self.write_external(path, text)
        self.base = self.commit("Start", after=-86_400) if files else None

    def run_git(self, *arguments, after=0):
        date = f"{self.log.now // 1000 + after} +0000"
        environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        for role in ("AUTHOR", "COMMITTER"):
            environment |= {f"GIT_{role}_NAME": "Test", f"GIT_{role}_EMAIL": "test@example.com"}
            environment[f"GIT_{role}_DATE"] = date
        command = ["git", "-C", self.directory, *arguments]
        return subprocess.run(command, env=environment, check=True, capture_output=True, text=True).stdout

    def commit(self, subject, *options, after=1):
        """Commit everything outside the session, `after` seconds from now, and return the SHA."""
        self.run_git("add", "-A")
        self.run_git("commit", "--allow-empty", "-m", subject, *options, after=after)
        self.log.now += max(after, 0) * 1000
        return self.get_head()

    def get_head(self):
        return self.run_git("rev-parse", "HEAD").strip()

    def write_external(self, path, text):
        """Write a file without logging a call."""
        (self.cwd / path).parent.mkdir(parents=True, exist_ok=True)
        (self.cwd / path).write_bytes(text.encode())

    def read_text(self, path):
        return (self.cwd / path).read_text(encoding="utf-8")

    def edit_without_call(self, path, old, new):
        """Replace `old` with `new` in a file without logging a call."""
        assert old in self.read_text(path)
        self.write_external(path, self.read_text(path).replace(old, new))

    def read(self, path, offset=None, limit=None, structured=True):
        lines = self.read_text(path).split("\n")
        start = offset or 1
        shown_lines = lines[start - 1 :][: limit or 2000]
        file = {
            "content": "\n".join(shown_lines),
            "startLine": start,
            "numLines": len(shown_lines),
            "totalLines": len(lines),
        }
        self._log_call(
            "Read",
            {"file_path": str(self.cwd / path), "offset": offset, "limit": limit},
            "\n".join(f"{number:6}→{line}" for number, line in enumerate(shown_lines, start)),
            {"type": "text", "file": file} if structured else None,
        )

    def edit_file(self, path, old, new, structured=True, **result):
        before = self.read_text(path)
        self.edit_without_call(path, old, new)
        structured_result = {"oldString": old, "newString": new, "originalFile": before, "userModified": False}
        structured_result |= {
            "replaceAll": before.count(old) > 1,
            "structuredPatch": make_structured_patch(before, self.read_text(path)),
        }
        arguments = {"file_path": str(self.cwd / path), "old_string": old, "new_string": new}
        self._log_call(
            "Edit", arguments, "The file has been updated.", structured_result | result if structured else None
        )

    def write(self, path, text, structured=True, **result):
        before = self.read_text(path) if (self.cwd / path).exists() else None
        self.write_external(path, text)
        structured_result = {"type": "create", "content": text, "originalFile": before, "structuredPatch": []}
        if before is not None:
            structured_result |= {"type": "update", "structuredPatch": make_structured_patch(before, text)}
        result_text = "File created successfully" if before is None else "The file has been updated."
        arguments = {"file_path": str(self.cwd / path), "content": text}
        self._log_call("Write", arguments, result_text, structured_result | result if structured else None)

    def run_shell(self, command):
        process = subprocess.run(command, shell=True, cwd=self.cwd, capture_output=True, text=True)
        self.log.add_call("Bash", {"command": command}, process.stdout.strip(), error=bool(process.returncode))

    def _log_call(self, tool, arguments, result_text, result):
        self.log.add_call(tool, arguments, result_text, **({"toolUseResult": result} if result else {}))

    def save(self):
        return self.log.save(self.directory.parent / "logs")

    def build_report(self, runshelf, checkout=None):
        return json.loads(runshelf("report", self.save(), "-p", checkout or self.directory).out)

    def import_report(self, runshelf, *options):
        content = self.directory.parent / "content"
        runshelf("import", self.save(), "--into", content, *options)
        return json.loads(next(content.glob(f"[!.]*/{self.log.session}.json")).read_text(encoding="utf-8"))


def make_structured_patch(before, after):
    """Return the hunks from `before` to `after` as Claude Code logs them, with each tab replaced by two spaces."""
    old, new = (text.replace("\t", "  ").splitlines() for text in (before, after))
    hunks = []
    for group in difflib.SequenceMatcher(None, old, new).get_grouped_opcodes():
        lines = []
        for tag, old_from, old_to, new_from, new_to in group:
            lines += [(" " if tag == "equal" else "-") + line for line in old[old_from:old_to]]
            lines += ["+" + line for line in new[new_from:new_to] if tag != "equal"]
        hunks.append({"oldStart": group[0][1] + 1, "newStart": group[0][3] + 1, "lines": lines})
    return hunks


def get_read_depths(report, agent="s1"):
    """Return the depth at which `agent` read each symbol, by the name path of the symbol."""
    symbols = (symbol for file in report["files"] for symbol in file["symbols"])
    return {symbol["id"].split("::", 1)[1]: symbol["reads"][agent] for symbol in symbols if agent in symbol["reads"]}


def get_symbol_statuses(write):
    return {symbol["id"].split("::", 1)[1]: symbol["status"] for symbol in write["symbols"]}


def get_commit_subjects(report):
    return [instant["subject"] for instant in report["instants"] if instant["kind"] == "commit"]
