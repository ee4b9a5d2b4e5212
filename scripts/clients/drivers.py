"""How to point each client at the scripted model, and which of its tools perform the steps of the script."""

import json
from abc import ABC, abstractmethod
from pathlib import Path

from .model_server import ScriptedCall

#: The server accepts any key, but the clients refuse to start without one.
_API_KEY = "scripted"


class ClientDriver(ABC):
    """Runs one client without a terminal, with telemetry and update checks off."""

    #: The value of `runshelf import --client`.
    name: str
    package: str
    executable: str

    @abstractmethod
    def configure(self, home: Path, model_url: str) -> dict[str, str]:
        """Write the client's settings under `home`, and return its environment variables."""

    @abstractmethod
    def build_arguments(self, prompt: str, *, is_resumed: bool) -> list[str]:
        """Return the arguments that send `prompt` to a new session, or with `is_resumed` to the last one."""

    @abstractmethod
    def build_command_call(self, command: str) -> ScriptedCall:
        """Return the call that runs the shell `command`."""

    @abstractmethod
    def build_write_call(self, path: Path, text: str) -> ScriptedCall:
        """Return the call that creates the file `path` with `text`."""


class ClaudeCodeDriver(ClientDriver):
    name, package, executable = "claude-code", "@anthropic-ai/claude-code", "claude"

    def configure(self, home: Path, model_url: str) -> dict[str, str]:
        return {
            "CLAUDE_CONFIG_DIR": str(home / ".claude"),
            "ANTHROPIC_BASE_URL": model_url,
            "ANTHROPIC_API_KEY": _API_KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
            "DISABLE_ERROR_REPORTING": "1",
            "DISABLE_TELEMETRY": "1",
        }

    def build_arguments(self, prompt: str, *, is_resumed: bool) -> list[str]:
        options = ["--permission-mode", "acceptEdits", "--allowedTools", "Bash", "Write"]
        return ["--print", prompt, *options, *(["--continue"] if is_resumed else [])]

    def build_command_call(self, command: str) -> ScriptedCall:
        return ScriptedCall("Bash", {"command": command})

    def build_write_call(self, path: Path, text: str) -> ScriptedCall:
        return ScriptedCall("Write", {"file_path": str(path), "content": text})


class CodexDriver(ClientDriver):
    name, package, executable = "codex", "@openai/codex", "codex"

    def configure(self, home: Path, model_url: str) -> dict[str, str]:
        # Codex's sandbox does not start in most containers, and the script's commands are fixed.
        settings = f"""
            model = "gpt-5.4"
            model_provider = "scripted"
            model_providers.scripted = {{ name = "Scripted", base_url = "{model_url}/v1", wire_api = "responses" }}
            approval_policy = "never"
            sandbox_mode = "danger-full-access"
            check_for_update_on_startup = false
            web_search = "disabled"
            analytics.enabled = false
            feedback.enabled = false
            otel = {{ exporter = "none", metrics_exporter = "none", trace_exporter = "none" }}
            features = {{ apps = false, plugins = false }}
        """
        _write_settings(home / ".codex" / "config.toml", settings)
        return {"CODEX_HOME": str(home / ".codex")}

    def build_arguments(self, prompt: str, *, is_resumed: bool) -> list[str]:
        return ["exec", *(["resume", "--last"] if is_resumed else []), prompt]

    def build_command_call(self, command: str) -> ScriptedCall:
        return ScriptedCall("exec_command", {"cmd": command})

    def build_write_call(self, path: Path, text: str) -> ScriptedCall:
        lines = "".join(f"+{line}\n" for line in text.splitlines())
        patch = f"*** Begin Patch\n*** Add File: {path.name}\n{lines}*** End Patch"
        return self.build_command_call(f"apply_patch <<'EOF'\n{patch}\nEOF")


class GeminiDriver(ClientDriver):
    name, package, executable = "gemini", "@google/gemini-cli", "gemini"

    def configure(self, home: Path, model_url: str) -> dict[str, str]:
        settings = {
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "telemetry": {"enabled": False},
            "tools": {"useRipgrep": False},
        }
        _write_settings(home / ".gemini" / "settings.json", json.dumps(settings))
        return {
            "GEMINI_CLI_HOME": str(home),
            "GEMINI_API_KEY": _API_KEY,
            "GOOGLE_GEMINI_BASE_URL": model_url,
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
        }

    def build_arguments(self, prompt: str, *, is_resumed: bool) -> list[str]:
        options = ["--model", "gemini-2.5-pro", "--approval-mode", "yolo"]
        return ["--prompt", prompt, *options, *(["--resume", "latest"] if is_resumed else [])]

    def build_command_call(self, command: str) -> ScriptedCall:
        return ScriptedCall("run_shell_command", {"command": command})

    def build_write_call(self, path: Path, text: str) -> ScriptedCall:
        return ScriptedCall("write_file", {"file_path": str(path), "content": text})


def _write_settings(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


DRIVERS = {driver.name: driver for driver in (ClaudeCodeDriver(), CodexDriver(), GeminiDriver())}
