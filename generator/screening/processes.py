"""Links the calls that poll a process or type into it to the call that started the process.

A document stores no such link, so it is inferred from process IDs, output file names and the saved output. This works
for every agent, and for documents of every format version.
"""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

from msgspec import Struct

from .masks import Detector
from .rules.base import compile_regex

_PROCESS_ID_KEY = r"(?:(?i:session|bash|shell|task|cell|process|terminal|command|job)_?(?i:id)|pid)"
#: An ID that a script passes to a tool, as in `write_stdin({session_id: 7})`. A leading literal makes the search fast.
_PROCESS_ID_IN_SCRIPT = r"""_id(?:(?<=\bsession_id)|(?<=\bcell_id))["']?: ?["']?([\w-]{1,80})"""
#: An ID that a command's output announces, as in `Command running in background with ID: b1`.
_PROCESS_ID_IN_OUTPUT = rf"""\b(?:P?IDs?|session|task|{_PROCESS_ID_KEY})["']?[:= ]{{1,3}}["']?([\w-]{{1,80}})"""
#: A file to which a client redirects a command's output. Its stem serves as an ID.
_OUTPUT_FILE = r"[/\\]([\w-]{1,80})\.(?:output|out|txt|log)\b"
_BACKGROUND_KEY = r"(?i)background|detach"

_STDIN_KEYS = ("chars", "input", "data", "text", "keys", "literal")
_STDIN_IN_SCRIPT = r"""\bchars["']?: ?(["'`])(?P<text>(?:(?!\1).){1,300}+)"""
_TMUX_INPUT = r"""send-keys(?: -t ?\S{1,100}| -l| --){0,3} (["']?)(?P<text>.{1,300}?)\1(?: Enter| C-m|\Z)"""
_ENTER_KEY = r"(?:\{enter\}|\\[nr]|[\r\n]){1,4}\Z"
_PASSWORD_PROMPT = (
    r"(?i)(?:password|passphrase|passcode|\bpin|\btoken|api.?key|\bsecret|(?:verification|one-time) code)\b"
    r".{0,160}[:?]\s*\Z"
)

#: An announcement or a prompt lies within this many characters of the start or the end of the output.
_MAX_EDGE_LENGTH = 2000
_EDGE_LINE_COUNT = 8
_MAX_UNIDENTIFIED_PROCESSES = 50


class CallRecord(Struct, frozen=True):
    """The parts of a stored call that identify its process."""

    agent: str
    arguments: Mapping[str, str]
    #: The shell command that the call starts; None for a poll and for any other tool.
    command: str | None
    output_lines: list[str]
    #: The complete output, including what later polls returned, if the reader collected it.
    saved_lines: list[str]


@dataclass(slots=True)
class _UnidentifiedProcess:
    """A background process whose ID the document does not record."""

    detectors: list[Detector]
    saved_output: str
    is_at_password_prompt: bool

    def can_have_printed(self, output_lines: list[str]) -> bool:
        """Return whether `output_lines`, the result of a poll, can be a part of this process's output."""
        first_line = next(filter(str.strip, output_lines), "")
        if not first_line:
            return False
        if not self.saved_output or first_line in self.saved_output:
            return True
        # An earlier release masked the saved output but not the poll, so only the text before a mask is comparable.
        prefixes = compile_regex(r"(?m)^(.*?)\[masked:").findall(self.saved_output)
        return any(first_line.startswith(prefix) if prefix else len(output_lines) == 1 for prefix in prefixes)


class ProcessTracker:
    """Tracks the processes of one document. Its calls must be passed in order."""

    def __init__(self) -> None:
        self._detectors_by_id: dict[str, list[Detector]] = {}
        #: By process ID, whether its latest output ends in a password prompt.
        self._prompt_state_by_id: dict[str, bool] = {}
        #: The agents whose latest call ended in a password prompt.
        self._prompted_agents: set[str] = set()
        self._unidentified: deque[_UnidentifiedProcess] = deque(maxlen=_MAX_UNIDENTIFIED_PROCESSES)

    def get_process_detectors(self, process_id: str) -> list[Detector]:
        """Return the detectors for the output of the process `process_id`; empty if it is unknown."""
        return self._detectors_by_id.get(process_id, [])

    def get_inherited_detectors(self, call: CallRecord) -> list[Detector]:
        """Return the detectors of the earlier commands whose output `call` collects."""
        if not self._detectors_by_id and not self._unidentified:
            return []
        process_ids = _get_process_ids(call)
        file_stems = [stem for value in call.arguments.values() for stem in compile_regex(_OUTPUT_FILE).findall(value)]
        # An ID can have a prefix that its announcement lacks, or the generic key `id`.
        other_ids = [key.rpartition("/")[2] for key in (*process_ids, call.arguments.get("id", ""))]
        keys = (*process_ids, *other_ids, *file_stems)
        detectors = [detector for key in keys for detector in self.get_process_detectors(key)]
        if any(process_id not in self._detectors_by_id for process_id in process_ids):
            for process in self._unidentified:
                if process.can_have_printed(call.output_lines):
                    detectors += process.detectors
        return list(dict.fromkeys(detectors))

    def get_typed_password(self, call: CallRecord) -> str | None:
        """Return the text that `call` types at a password prompt, without the Enter key, or None."""
        if not self._prompted_agents and not self._prompt_state_by_id and not self._unidentified:
            return None
        if process_ids := _get_process_ids(call):
            text = _get_stdin_text(call)
            is_prompted = bool(text) and self._consume_prompt(process_ids[0])
        else:
            text = _get_terminal_input(call)
            is_prompted = call.agent in self._prompted_agents
        return compile_regex(_ENTER_KEY).sub("", text) if text and is_prompted else None

    def record_call(self, call: CallRecord, own_detectors: list[Detector], inherited: list[Detector]) -> None:
        """Record the detectors for the processes of `call`, and whether they now wait for a password.

        `own_detectors` are those for the command that `call` starts or types. `inherited` is the result of
        `get_inherited_detectors`.
        """
        last_line = next(filter(str.strip, reversed(call.output_lines)), "")
        is_prompted = _is_password_prompt(last_line)
        if is_prompted:
            self._prompted_agents.add(call.agent)
        else:
            self._prompted_agents.discard(call.agent)

        polled_ids = _get_process_ids(call)
        if call.command:
            # A script can poll one process and start another. The new one inherits nothing.
            detectors, started_ids = own_detectors, _get_argument_ids(call)
        else:
            detectors, started_ids = own_detectors + inherited, []
            for process_id in polled_ids if own_detectors else ():
                self._detectors_by_id[process_id] = list(dict.fromkeys(detectors))
        if detectors or is_prompted or self._unidentified:
            started_ids += (key for key in _get_announced_ids(call.output_lines) if key not in polled_ids)
        self._detectors_by_id |= dict.fromkeys(started_ids, detectors)
        if last_line:
            self._prompt_state_by_id |= dict.fromkeys(polled_ids + started_ids, is_prompted)
        if call.command and not started_ids and (detectors or is_prompted) and _is_background_call(call):
            self._unidentified.append(_UnidentifiedProcess(detectors, "\n".join(call.saved_lines), is_prompted))

    def _consume_prompt(self, process_id: str) -> bool:
        """Return whether the process waits for a password, and mark that prompt as answered."""
        is_prompted = self._prompt_state_by_id.get(process_id)
        if is_prompted is None:
            waiting = [process for process in self._unidentified if process.is_at_password_prompt]
            if not waiting:
                return False
            waiting[-1].is_at_password_prompt = False
            is_prompted = True
        self._prompt_state_by_id[process_id] = False
        return is_prompted


def _is_password_prompt(line: str) -> bool:
    ending = line[-_MAX_EDGE_LENGTH:].rstrip()
    return ending.endswith((":", "?")) and bool(compile_regex(_PASSWORD_PROMPT).search(ending))


def _get_argument_ids(call: CallRecord) -> list[str]:
    return [value for key, value in call.arguments.items() if _is_process_id_key(key)]


@lru_cache(1024)
def _is_process_id_key(key: str) -> bool:
    return bool(compile_regex(_PROCESS_ID_KEY).fullmatch(key))


def _get_process_ids(call: CallRecord) -> list[str]:
    """Return the IDs of the running processes that `call` refers to. A command's own ID argument names a new one."""
    script_ids = compile_regex(_PROCESS_ID_IN_SCRIPT).findall(call.arguments.get("input", ""))
    return script_ids if call.command else _get_argument_ids(call) + script_ids


def _get_announced_ids(output_lines: list[str]) -> list[str]:
    edge_lines = output_lines[:_EDGE_LINE_COUNT] + output_lines[_EDGE_LINE_COUNT:][-_EDGE_LINE_COUNT:]
    text = "\n".join(line[:_MAX_EDGE_LENGTH] for line in edge_lines)
    return compile_regex(_PROCESS_ID_IN_OUTPUT).findall(text) + compile_regex(_OUTPUT_FILE).findall(text)


def _is_background_call(call: CallRecord) -> bool:
    flags = (key for key, value in call.arguments.items() if value == "true")
    return bool(call.saved_lines) or any(map(compile_regex(_BACKGROUND_KEY).search, flags))


def _get_stdin_text(call: CallRecord) -> str | None:
    script = call.arguments.get("input", "")
    if compile_regex(_PROCESS_ID_IN_SCRIPT).search(script):
        match = compile_regex(_STDIN_IN_SCRIPT).search(script)
        return match["text"] if match else None
    return next(filter(None, map(call.arguments.get, _STDIN_KEYS)), None)


def _get_terminal_input(call: CallRecord) -> str | None:
    """Return the keys that `call` sends to a terminal which it does not name by ID."""
    if keystrokes := call.arguments.get("keystrokes"):
        return keystrokes
    match = compile_regex(_TMUX_INPUT).search(call.command or "")
    return match["text"] if match else None
