"""Append the entries of one agent to a transcript, for readers whose logs have one file for each agent."""

from ..schema.extras import Response
from .transcript import INTERRUPTION_NOTICE, MessageKind, ToolCall, Transcript, TranscriptMessage, UserPrompt


class EntryWriter:
    """Appends entries of `agent` to `transcript`. Each gets the ID and time that `start_record` set last."""

    def __init__(self, transcript: Transcript, agent: str = "") -> None:
        self.transcript = transcript
        self.agent = agent
        self.time_ms = 0
        self.prompts: list[UserPrompt] = []
        #: By the ID in the log. Of calls with one ID, the latest is kept.
        self.calls_by_id: dict[str | None, ToolCall] = {}
        self._record_id = ""

    def start_record(self, record_id: str | None, time_ms: int) -> None:
        """Set the ID and time of the following entries. If `time_ms` is 0, the previous time remains."""
        self._record_id = record_id or ""
        self.time_ms = time_ms or self.time_ms
        self.transcript.latest_ms = max(self.transcript.latest_ms, time_ms)

    def add_message(self, kind: MessageKind, text: str | None, sender: str | None = None) -> None:
        """Append a message of `kind`, unless `text` is blank."""
        if text and text.strip():
            message = TranscriptMessage(agent=self.agent, t_ms=self.time_ms, kind=kind, text=text, sender=sender)
            message.id = self._qualify_id(self._record_id and f"{self._record_id}/{kind}")
            self.transcript.entries.append(message)

    def add_user_input(self, prompt: UserPrompt) -> None:
        """Append `prompt`. A subagent receives it from its parent, so there it becomes an instruction."""
        if self.agent:
            self.add_message("instruction", prompt.text)
        elif prompt.text or prompt.images:
            prompt.id, prompt.t_ms = self._record_id, self.time_ms
            self.prompts.append(prompt)
            self.transcript.entries.append(prompt)

    def add_call(self, call: ToolCall, call_id: str | None) -> None:
        """Append `call`, whose ID in the log is `call_id`."""
        call.id, call.agent, call.t_ms = self._qualify_id(call_id or ""), self.agent, self.time_ms
        self.calls_by_id[call_id] = call
        self.transcript.entries.append(call)

    def add_response(self, model: str | None, provider: str | None = None) -> Response:
        """Append a response of `model` and return it. Its token counts stay 0 if the log has none."""
        response_id = self._record_id and f"{self.agent or self.transcript.session_id}/{self._record_id}"
        response = Response(response_id, self.agent, model or "", self.time_ms, provider=provider)
        self.transcript.responses.append(response)
        return response

    def add_interruption(self) -> None:
        """Append the notice that the user stopped the turn, and mark the last prompt."""
        self.add_message("notice", INTERRUPTION_NOTICE)
        if self.prompts:
            self.prompts[-1].interrupted = True

    def abandon_prompts(self, kept_count: int) -> None:
        """Mark all prompts so far except the first `kept_count` as rewound."""
        for prompt in self.prompts[kept_count:]:
            prompt.abandoned = True

    def _qualify_id(self, logged_id: str) -> str:
        # IDs can repeat between agents. Without the prefix, their suffixes would depend on the order of the entries.
        return f"{self.agent}/{logged_id}" if self.agent and logged_id else logged_id
