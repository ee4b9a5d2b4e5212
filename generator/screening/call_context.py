"""Selects extra detectors for the texts of a call or a message, from its arguments and from earlier calls.

The tree has not always been validated, so every value's type is checked before use.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from ..common.json_io import JsonObject
from ..parsers.legacy_reports import infer_action
from .home_paths import find_home_in_label, is_directly_in_home
from .masks import Detector, SecretMatch
from .output_hints import detect_in_group, get_command_detectors, get_mixed_text_detector, get_path_detectors
from .processes import CallRecord, ProcessTracker
from .rules.base import compile_regex
from .rules.outputs import find_typed_secret
from .rules.secret_files import find_dotenv_values, find_replaced_values

#: By key of a JSON object, the extra detectors for every text under that key.
DetectorsByKey = Mapping[str, Sequence[Detector]]

#: The keys of a span, its extras or a bundle's step that can contain a file's text or a command's output.
_BODY_KEYS = ("content", "message", "rest", "saved", "answers", "input_preview", "output_preview", "error_preview")
#: The keys of a span or its extras that contain or repeat the arguments.
_ARGUMENT_KEYS = ("args", "name", "detail", "command")
#: Arguments that may be argument lists. A stored list has one item on each line.
_ARGUMENT_LIST_KEYS = ("command", "cmd", "args", "argv", "arguments")
#: Two items without spaces, which tells a list from a script of several lines.
_ARGUMENT_LIST_START = r"[^\s#]++\n\S++(?:\n|\Z)"
#: A longer argument is neither a path nor the name of a form field.
_MAX_NAME_LENGTH = 300

_TYPING_TOOL = r"(?i)type|fill|input|send_?keys|enter_?text"
_SECRET_FIELD = r"(?i)passw|passphrase|passcode|\bpwd\b|\bpin\b|secret|api.?key|\btoken\b"
_TYPED_TEXT_KEYS = ("text", "value", "keys", "input", "content")
_MIN_TYPED_LENGTH = 4

#: The notices that record a shell command of the user. Without `output`, the output is in the following notices.
_USER_COMMAND_PATTERNS = (
    r"(?s)! (?P<command>.*?)(?:\nExit code: [^\n]*(?:\n[^\n]*)?\nOutput:\n(?P<output>.*))?\Z",
    r"(?s)I ran the following shell command:\n```\w*\n(?P<command>.*?)\n```\n"
    r"[^`]*(?:```\n(?P<output>.*?))?(?:\n```)?\Z",
)
#: One notice for standard output and one for standard error.
_OUTPUT_NOTICE_COUNT = 2
_BACKGROUND_NOTICE = r"Background task ([\w-]+)"
_ATTACHMENT_NOTICE = r"""Called the Read tool with the following input: \{"\w+": ?"([^"\n]{1,300})"""


class DetectorSelector:
    """The state for one walk over a document. Spans must be passed in order, and before their extras and messages."""

    def __init__(self, tree: Any, scan_text: Detector) -> None:
        """`scan_text` runs the general rules on a text; it is used for argument lists."""
        self._scan_text = scan_text
        self._extras_by_index = _index_span_extras(tree)
        self._processes = ProcessTracker()
        self._detectors_by_call: dict[int, DetectorsByKey] = {}
        self._attachment_detectors_by_prompt: dict[int, list[Detector]] = {}
        #: The detectors that one message passes on to each of the next messages, and the kind that those must have.
        self._pending_detectors: list[list[Detector]] = []
        self._pending_kind: object = None

    def get_span_detectors(self, span: JsonObject) -> DetectorsByKey:
        """Return the extra detectors for the texts of a report's `span`."""
        index = span["i"] if type(span.get("i")) is int else -1
        extras = self._extras_by_index.get(index, {})
        if span.get("kind") == "prompt":
            paths = _get_strings(extras.get("paths"))
            detectors = [get_mixed_text_detector(detector) for path in paths for detector in get_path_detectors(path)]
            self._attachment_detectors_by_prompt[index] = detectors
            return _assign_to_keys(("name", "detail"), detectors)
        if span.get("kind") == "notice":
            return {}
        detectors_by_key = self._get_call_detectors(span, extras)
        if detectors_by_key:
            self._detectors_by_call[index] = detectors_by_key
        return detectors_by_key

    def get_extras_detectors(self, extras: JsonObject) -> DetectorsByKey:
        """Return the extra detectors for an item of `runshelf.spans`, which are those of its span."""
        return self._detectors_by_call.get(extras["i"], {}) if type(extras.get("i")) is int else {}

    def get_message_detectors(self, message: JsonObject) -> DetectorsByKey:
        """Return the extra detectors for a message that contains a command's output or an attached file."""
        kind, text = message.get("kind"), message.get("text")
        if kind != self._pending_kind:
            self._pending_detectors = []
        self._pending_kind = kind
        if type(text) is not str or kind not in ("notice", "context"):
            return {}
        detectors = self._pending_detectors.pop() if self._pending_detectors else []
        if kind == "context":
            if type(message.get("after")) is int:
                detectors = detectors + self._attachment_detectors_by_prompt.get(message["after"], [])
            if attachment := compile_regex(_ATTACHMENT_NOTICE).search(text):
                self._pending_detectors = [list(map(get_mixed_text_detector, get_path_detectors(attachment[1])))]
                detectors = detectors + self._pending_detectors[0]
        elif user_command := _match_user_command(text):
            command_detectors = get_command_detectors(user_command["command"])
            self._pending_detectors = [] if user_command["output"] else [command_detectors] * _OUTPUT_NOTICE_COUNT
            detectors = [*command_detectors, partial(_detect_in_user_output, command_detectors)]
        elif task := compile_regex(_BACKGROUND_NOTICE).match(text):
            detectors = self._processes.get_process_detectors(task[1])
        return _assign_to_keys(("text",), detectors)

    def _get_call_detectors(self, span: JsonObject, extras: JsonObject) -> DetectorsByKey:
        tool = str(span.get("tool"))
        action = extras.get("action") or infer_action(str(span.get("kind")), tool, span.get("depth"))
        arguments = _get_arguments(span)
        paths, commands = _get_paths_and_commands(span, extras, arguments, action)
        argument_list = _join_argument_list(arguments) if action in ("run", "other") else None
        if argument_list:
            commands.append(argument_list)

        body_detectors = [detector for path in paths for detector in get_path_detectors(path)]
        if action == "edit":
            body_detectors = _add_replacement_detector(body_detectors)
        body_detectors += (detector for command in commands for detector in get_command_detectors(command))
        argument_detectors: list[Detector] = []

        if action != "edit":
            content = span.get("content")
            call = CallRecord(
                agent=str(span.get("agent")),
                arguments=arguments,
                command=commands[0] if action == "run" and commands else None,
                output_lines=_get_strings(content.get("lines")) if type(content) is dict else [],
                saved_lines=_get_strings(extras.get("saved")),
            )
            password = self._processes.get_typed_password(call)
            inherited_detectors = self._processes.get_inherited_detectors(call)
            self._processes.record_call(call, body_detectors, inherited_detectors)
            body_detectors = body_detectors + inherited_detectors
            if password is None and action == "other":
                password = _get_form_password(tool, arguments)
            if password:
                argument_detectors += _get_password_detectors(password)

        detectors_by_key = _assign_to_keys(_BODY_KEYS, body_detectors + argument_detectors)
        if argument_list:
            argument_detectors.append(partial(_detect_across_lines, self._scan_text))
        detectors_by_key |= _assign_to_keys(_ARGUMENT_KEYS, argument_detectors)
        if any(map(is_directly_in_home, paths)):
            detectors_by_key |= _assign_to_keys(("name", "detail"), [*argument_detectors, find_home_in_label])
        return detectors_by_key


def get_change_detectors(change: JsonObject) -> DetectorsByKey:
    """Return the extra detectors for a `FileChange` that has its own diff, in a call that edits several files."""
    if type(change.get("path")) is not str or "content" not in change:
        return {}
    return _assign_to_keys(("content",), _add_replacement_detector(get_path_detectors(change["path"])))


def get_step_detectors(node: JsonObject) -> DetectorsByKey:
    """Return the extra detectors for a bundle's step, from the paths and commands in its input preview."""
    preview = node.get("input_preview")
    text = preview.get("text") if type(preview) is dict else None
    if type(text) is not str:
        return {}
    path_lines = filter(compile_regex(r"(?:[\w-]+: )?\S+|\s*[{\"].*").fullmatch, text.split("\n"))
    return _assign_to_keys(_BODY_KEYS, get_path_detectors("\n".join(path_lines)) + get_command_detectors(text))


def _index_span_extras(tree: Any) -> dict[int, JsonObject]:
    try:
        return {extras["i"]: extras for extras in tree["runshelf"]["spans"]}
    except TypeError, KeyError:
        return {}


def _get_arguments(span: JsonObject) -> dict[str, str]:
    """Return the string arguments of `span` by key, without those that only summarize a diff."""
    items = span["args"] if type(span.get("args")) is list else []
    return {
        str(item.get("key")): item["value"]
        for item in items
        if type(item) is dict and type(item.get("value")) is str and not item.get("bulk")
    }


def _get_paths_and_commands(
    span: JsonObject, extras: JsonObject, arguments: Mapping[str, str], action: str
) -> tuple[list[str], list[str]]:
    """Return the paths and the commands of a call. Any argument can be either, whatever its key."""
    paths = _get_strings([span.get("file"), *_get_strings(extras.get("paths"))[:1]])
    commands = _get_strings([extras.get("command")])
    if not arguments and span.get("content"):
        (commands if action == "run" else paths).append(str(span.get("detail")))
    for value in arguments.values():
        is_path = _is_path_argument(value, action)
        if is_path:
            paths.append(value)
        if action == "run" or (action == "other" and not is_path):
            commands.append(value)
    return list(dict.fromkeys(paths)), list(dict.fromkeys(commands))


def _is_path_argument(value: str, action: str) -> bool:
    # A delegation's instruction or a search pattern can name a file that the call does not show.
    if len(value) >= _MAX_NAME_LENGTH or action == "delegate":
        return False
    if action == "search" and not value.startswith("*") and "/" not in value:
        return False
    # A command can also start with an absolute path, and continues after a space.
    pattern = r"\S+" if action == "run" else r"\S+|(?:[A-Za-z]:)?[/\\~].*"
    return bool(compile_regex(pattern).fullmatch(value))


def _join_argument_list(arguments: Mapping[str, str]) -> str | None:
    """Return the command line of a call that gives its command as a list, or as a program and a list; else None."""
    items = "\n".join([arguments[key] for key in _ARGUMENT_LIST_KEYS if key in arguments])
    return items.replace("\n", " ") if compile_regex(_ARGUMENT_LIST_START).match(items) else None


def _detect_across_lines(detector: Detector, text: str) -> Iterable[SecretMatch]:
    return detector(text.replace("\n", " ")) if "\n" in text else ()


def _add_replacement_detector(detectors: list[Detector]) -> list[Detector]:
    """An edit of a `.env` file can replace a value without repeating its name."""
    return [*detectors, find_replaced_values] if find_dotenv_values in detectors else detectors


def _get_form_password(tool: str, arguments: Mapping[str, str]) -> str | None:
    """Return the text that a browser or device tool types into a field which `arguments` name as secret, or None."""
    typed_text = next((arguments[key] for key in _TYPED_TEXT_KEYS if key in arguments), None)
    if not typed_text or not compile_regex(_TYPING_TOOL).search(tool):
        return None
    field_names = (value for value in arguments.values() if value != typed_text and len(value) < _MAX_NAME_LENGTH)
    return typed_text if any(map(compile_regex(_SECRET_FIELD).search, field_names)) else None


def _get_password_detectors(typed_text: str) -> list[Detector]:
    """Return a detector for the password in `typed_text`; none if that is a control key or a placeholder."""
    secrets = (secret for secret in find_typed_secret(typed_text) if secret.end - secret.start >= _MIN_TYPED_LENGTH)
    return [partial(_find_occurrences, typed_text[secret.start : secret.end], secret) for secret in secrets]


def _find_occurrences(value: str, secret: SecretMatch, text: str) -> Iterator[SecretMatch]:
    return (secret._replace(start=match.start(), end=match.end()) for match in re.finditer(re.escape(value), text))


def _match_user_command(text: str) -> re.Match[str] | None:
    matches = (compile_regex(pattern).match(text) for pattern in _USER_COMMAND_PATTERNS)
    return next(filter(None, matches), None)


def _detect_in_user_output(detectors: list[Detector], text: str) -> Iterable[SecretMatch]:
    """Run `detectors` on the output alone, since some of them test whether a value is the entire output."""
    match = _match_user_command(text)
    return detect_in_group(match, "output", detectors) if match and match["output"] else ()


def _get_strings(value: Any) -> list[str]:
    return [item for item in value if type(item) is str] if type(value) is list else []


def _assign_to_keys(keys: Sequence[str], detectors: list[Detector]) -> dict[str, Sequence[Detector]]:
    return dict.fromkeys(keys, tuple(dict.fromkeys(detectors))) if detectors else {}
