"""Separate what the user typed from what Claude Code adds to user messages, and recover queued prompts."""

import re
from collections import Counter, deque
from typing import NamedTuple

from msgspec import Struct

from ...parsers.legacy_reports import parse_version
from ..transcript import MessageKind
from ..values import as_object, try_convert
from .lines import LineAttachment, LogLine, list_blocks

#: The elements that the client adds, and the kind of message that each becomes; None drops it. Other elements are
#: not listed, because users start prompts with markup too.
_MESSAGE_KINDS_BY_TAG: dict[str, MessageKind | None] = {
    "system-reminder": "context",
    "user-prompt-submit-hook": "context",
    "user-memory-input": "context",
    "teammate-message": "instruction",
    "agent-message": "instruction",
    "cross-session-message": "instruction",
    "local-command-caveat": None,
    "local-command-stdout": "notice",
    "local-command-stderr": "notice",
    "bash-input": "notice",
    "bash-stdout": "notice",
    "bash-stderr": "notice",
    "agent-notification": "notice",
    "bash-notification": "notice",
    "task-notification": "notice",
}
_INJECTED_START_TAG = re.compile(
    rf"\s*(?:Another Claude session sent a message[^\n]{{0,80}}:\s*)?"
    rf"<(?P<tag>{'|'.join(_MESSAGE_KINDS_BY_TAG)}|ide_\w+)(?P<attributes> [^<>]{{0,500}})?>"
)
_SENDER_ATTRIBUTE = re.compile(r'\b(?:teammate_id|from-name|from)="([^"]+)"')
_INTERRUPTION = re.compile(r"\s*\[(Request interrupted[^\]\n]*)\]")
_NOTIFICATION_START_TAG = re.compile(r"\s*<(?:task|agent|bash)-notification>")
#: A message that a person sent through a channel plugin, such as a chat app's. The group is the message.
_CHANNEL_MESSAGE = re.compile(r"<channel source=[^<>]{0,1000}>(.*)</channel>", re.DOTALL)
#: Precedes a subagent's answer, each line of which is then indented.
_HANDBACK_PREAMBLE = re.compile(r"^\[Subagent hand-back\][^\n]*\n", re.MULTILINE)
#: Replaces the result in a notification if the answer was sent as a message.
_HANDBACK_POINTER = "This agent's report was delivered to you as a message"
#: From this version on, a prompt typed in mid-turn has its own line, or its text is on the line that dequeues it.
_QUEUED_PROMPT_LINE_VERSION = [2, 1, 92]


class InjectedText(NamedTuple):
    """A part of a user message that the client added."""

    kind: MessageKind
    text: str
    sender: str | None = None
    #: Whether `text` is the final answer of the subagent `sender`.
    is_answer: bool = False


class TaskNotification(Struct, frozen=True):
    """The client's report that a background agent or command stopped, or that a monitor saw an event."""

    task_id: str
    call_id: str | None
    status: str
    text: str
    #: Whether the conversation also has `text` as a message from the subagent.
    is_message: bool = False


def is_from_user(line: LogLine) -> bool:
    """Return whether the flags of `line` say that a person wrote it."""
    origin = as_object(line.origin).get("kind", "human")
    if origin != "channel" and (line.is_meta or line.is_synthetic or origin != "human"):
        return False
    return not line.attachment or line.attachment.command_mode in (None, "prompt")


def split_injected_text(texts: list[str]) -> tuple[list[InjectedText], str]:
    """Return the parts that the client put at the start of each of `texts`, and the remaining text, joined."""
    injected_texts: list[InjectedText] = []
    remainders = [_strip_injected_prefix(text, injected_texts) for text in texts]
    return injected_texts, "\n".join(filter(None, remainders)).strip()


def strip_handback_preamble(text: str) -> str:
    """Return the subagent's own words in `text`, without the client's preamble and indentation."""
    preamble = _HANDBACK_PREAMBLE.search(text)
    if not preamble:
        return text
    return text[: preamble.start()] + re.sub(r"(?m)^  ", "", text[preamble.end() :])


def unwrap_channel_message(text: str) -> str:
    """Return the message in `text` if it came through a channel plugin, and otherwise `text`."""
    match = _CHANNEL_MESSAGE.fullmatch(text)
    return match[1].strip() if match else text


def parse_slash_command(text: str) -> str | None:
    """Return `/name arguments` if `text` is the client's record of a slash command, and otherwise None."""
    if text.startswith(("<command-name>", "<command-message>")) and (name := _get_element_text(text, "command-name")):
        return f"{name} {_get_element_text(text, 'command-args') or ''}".strip()
    return None


def parse_notification(text: str) -> TaskNotification | None:
    """Return the task notification that `text` is, or None."""
    if not _NOTIFICATION_START_TAG.match(text):
        return None
    header, _, result = text.partition("<result>")
    task_id = _get_element_text(header, "task-id", "agent-id", "shell-id")
    if not task_id:
        return None
    result = result.rpartition("</result>")[0] or _get_element_text(header, "event", "summary") or ""
    # A monitor reports each event without a status, and keeps running.
    status = _get_element_text(header, "status") or "running"
    result = "" if result.startswith(_HANDBACK_POINTER) else strip_handback_preamble(result)
    return TaskNotification(task_id, _get_element_text(header, "tool-use-id"), status, result.strip())


def restore_queued_prompts(lines: list[LogLine]) -> None:
    """Recover the prompts typed in mid-turn that `lines` contain only as operations on the input queue.

    Each line that delivers such a prompt to the model gets the attachment that later versions of the client write.
    """
    deliveries = _find_queue_deliveries(lines)
    if not deliveries:
        return
    logged_counts = Counter(_get_prompt_text(line.attachment) for line in lines if line.attachment)
    for delivery_line, queued_line in deliveries:
        attachment = try_convert({"type": "queued_command", "prompt": queued_line.content}, LineAttachment)
        if not attachment:
            continue
        text = _get_prompt_text(attachment)
        if logged_counts[text] > 0:
            logged_counts[text] -= 1
        else:
            delivery_line.uuid = f"queued-{queued_line.timestamp}"
            delivery_line.attachment = attachment


def _find_queue_deliveries(lines: list[LogLine]) -> list[tuple[LogLine, LogLine]]:
    """Replay the input queue. Return each line that delivers a text in mid-turn, with the line that enqueued it.

    `remove` delivers the text that it names, or else the oldest. After `dequeue`, the text follows as a user line.
    `popAll` returns all texts to the input box.
    """
    queue: deque[LogLine] = deque()
    deliveries = []
    version = ""
    for line in lines:
        version = line.version or version
        if line.operation == "enqueue":
            queue.append(line)
        elif line.operation == "popAll":
            queue.clear()
        elif line.operation == "remove" and line.content:
            queued_line = next((queued for queued in queue if queued.content == line.content), None)
            if queued_line:
                queue.remove(queued_line)
            if line.reason == "absorbed_mid_turn" or parse_version(version) < _QUEUED_PROMPT_LINE_VERSION:
                deliveries.append((line, queued_line or line))
        elif line.operation in ("dequeue", "remove") and queue:
            oldest_line = queue.popleft()
            if line.operation == "remove" and parse_version(version) < _QUEUED_PROMPT_LINE_VERSION:
                deliveries.append((line, oldest_line))
    return deliveries


def _get_prompt_text(attachment: LineAttachment) -> str:
    return "".join(block.text or "" for block in list_blocks(attachment.prompt))


def _strip_injected_prefix(text: str, injected_texts: list[InjectedText]) -> str:
    """Return `text` without the parts that the client put at its start, and append those to `injected_texts`."""
    offset = 0
    while True:
        if interruption := _INTERRUPTION.match(text, offset):
            injected_texts.append(InjectedText("notice", interruption[1]))
            offset = interruption.end()
            continue
        start_tag = _INJECTED_START_TAG.match(text, offset)
        if not start_tag:
            return text[offset:]
        end_tag = f"</{start_tag['tag']}>"
        end_offset = text.find(end_tag, start_tag.end())
        if end_offset < 0:
            return text[offset:]
        if kind := _MESSAGE_KINDS_BY_TAG.get(start_tag["tag"], "context"):
            prefix = "! " if start_tag["tag"] == "bash-input" else ""
            sender = _SENDER_ATTRIBUTE.search(start_tag["attributes"] or "")
            content = text[start_tag.end() : end_offset]
            own_text = strip_handback_preamble(content) if start_tag["tag"] == "agent-message" else content
            injected_texts.append(
                InjectedText(kind, prefix + own_text, sender[1] if sender else None, own_text != content)
            )
        offset = end_offset + len(end_tag)


def _get_element_text(text: str, *tags: str) -> str | None:
    """Return the stripped content of the first of `tags` that is a nonempty element in `text`, or None."""
    for tag in tags:
        content, end_tag, _ = text.partition(f"<{tag}>")[2].partition(f"</{tag}>")
        if end_tag and content.strip():
            return content.strip()
    return None
