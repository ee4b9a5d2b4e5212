"""Excerpts: a report reduced to a range of turns, with no text from any other turn.

Anything that cannot be attributed to a selected turn is omitted.
"""

from collections import defaultdict
from math import inf

import msgspec

from ..analysis.run import DocumentView, Run
from ..analysis.turns import Turn
from ..common.errors import Refusal
from ..common.json_io import JsonObject, parse_json, serialize_json
from ..common.timestamps import format_iso_timestamp
from ..parsers.legacy_reports import is_interruption
from ..schema.document import Document, validate_document
from ..schema.extras import EXTRAS_VERSION, MODEL_MESSAGE_KINDS, Excerpt, Extras, Message
from ..schema.report import READ_DEPTHS, Report, Span

#: The first and last turn numbers, from 1. A last turn of None means the end of the session.
TurnRange = tuple[int, int | None]

#: The keys of `runshelf` that are copied unchanged. The others, such as the title and the branch, describe the whole
#: session, and are filtered or dropped. So are unknown keys.
_COPIED_EXTRAS_KEYS = (
    *("version", "reader", "reader_version", "checkout", "client", "repository"),
    *("top", "folders", "labels", "gaps", "notes"),
)
#: A compaction summary repeats earlier turns, and client-added context can quote any turn.
_CROSS_TURN_MESSAGE_KINDS = ("summary", "context")
#: A notice that follows a user's command by more than this is not treated as its output.
_MAX_COMMAND_OUTPUT_DELAY_MS = 60_000


def extract_turns(document: Document, turn_range: TurnRange) -> Document:
    """Return the excerpt of the report `document` for `turn_range`. `document.tree` is modified.

    Spans keep their `i` and turns keep their numbers. `runshelf.excerpt` records the range. Raise `Refusal` if
    `document` is a bundle or has no turn in the range.
    """
    run = _require_run(Run(document.model) if isinstance(document.model, Report) else document.model)
    selection = _TurnSelection(run, turn_range)
    tree = {key: value for key, value in document.tree.items() if key in Report.__struct_encode_fields__}
    tree.pop("phases", None)
    # Those of the selected turns become `runshelf.responses`.
    tree.pop("inferences", None)
    tree["project"] = {"name": run.report.project.name, "head": None}
    tree["generated_at"] = format_iso_timestamp(selection.end_ms) if selection.end_ms else ""
    _filter_spans(tree, selection)
    _filter_agents(tree, selection)
    _filter_files(tree, {path for i in selection.span_ids for path in run.extras[i].paths})
    _filter_extras(tree, selection)
    _filter_commits(tree, selection)
    _update_totals(tree)
    return validate_document(tree)


def extract_run_turns(view: DocumentView, turn_range: TurnRange) -> Run:
    """Return the excerpt of `view` for `turn_range`, as `extract_turns` does, without modifying `view`."""
    run = _require_run(view)
    document = validate_document(parse_json(serialize_json(run.report)))
    report = extract_turns(document, turn_range).model
    assert isinstance(report, Report)
    return Run(report, run.settings)


def _require_run(view: DocumentView) -> Run:
    if not isinstance(view, Run):
        raise Refusal("--turns needs a log or a report: a bundle has no turns")
    return view


class _TurnSelection:
    """The turns of `run` in `turn_range`, and the spans, agents and messages that belong to them."""

    def __init__(self, run: Run, turn_range: TurnRange) -> None:
        first, last = turn_range
        all_turns = [turn for turn in run.turns if turn.prompt]
        self.run = run
        self.turns = [turn for turn in all_turns if first <= turn.number <= (last or turn.number)]
        if not self.turns:
            available = f"turns {all_turns[0].number} to {all_turns[-1].number}" if all_turns else "no prompt"
            raise Refusal(f"--turns: the session has no turn {first}; it has {available}")
        source_excerpt = run.report.excerpt
        turn_count = source_excerpt.turn_count if source_excerpt else len(all_turns)
        self.excerpt = Excerpt(self.turns[0].number, self.turns[-1].number, turn_count)

        times = [time_ms for turn in self.turns for time_ms in (turn.start_ms, turn.end_ms) if time_ms]
        self.start_ms, self.end_ms = min(times, default=0), max(times, default=0)
        later_prompts = [turn.prompt for turn in all_turns if turn.prompt and turn.number > self.excerpt.last_turn]
        self._cutoffs: dict[str, float] = {}
        if not run.has_times:
            # Without times, the work of a subagent that another turn also used cannot be divided between the turns.
            other_calls = [span for turn in run.turns if turn not in self.turns for span in turn.calls]
            self._cutoffs = {span.child_agent: -inf for span in other_calls if span.child_agent}
        elif later_prompts:
            self._cutoffs = _find_subagent_cutoffs(run, later_prompts[0].start_ms)
        self.span_ids = self._select_span_ids()
        self.agents = {run.report.session_id}
        for i in self.span_ids:
            self.agents.update(filter(None, (run.spans[i].agent, run.spans[i].child_agent)))
        self.messages = self._select_messages()

    def is_before_cutoff(self, agent: str | None, time_ms: int) -> bool:
        """Return whether `agent` had received no instruction from a later turn by `time_ms`."""
        return time_ms < self._cutoffs.get(agent or "", inf)

    def _select_span_ids(self) -> set[int]:
        run, turns = self.run, set(self.turns)
        trailing_ids = self._find_trailing_notice_ids()
        span_ids: set[int] = set()
        for i, parent_id in run.parent_ids.items():
            span = run.spans[i]
            has_selected_parent = parent_id is None or parent_id in span_ids or not span.is_call
            is_in_range = run.get_turn(span) in turns and self.is_before_cutoff(span.agent, span.start_ms)
            if has_selected_parent and is_in_range and i not in trailing_ids:
                span_ids.add(i)
        return span_ids

    def _find_trailing_notice_ids(self) -> set[int]:
        """Return the `notice` spans of a version 1 report that follow the last call of the last selected turn."""
        run, last_turn = self.run, self.turns[-1]
        notice_ids: set[int] = set()
        for span in run.ordered_spans:
            if span.agent == run.report.session_id and run.get_turn(span) is last_turn:
                notice_ids = notice_ids | {span.i} if span.kind == "notice" else set()
        return notice_ids

    def _select_messages(self) -> list[Message]:
        omitted = _find_trailing_input(self.run, self.turns[-1])
        if self.excerpt.first_turn > 1:
            # Between two turns, a client can add a recap of the whole session so far.
            for turn in self.turns[:-1]:
                omitted += _exclude_user_commands(_find_trailing_input(self.run, turn))
        omitted_ids = set(map(id, omitted))
        # An agent with no span and no delegation is one of the client's own, such as the one that writes a summary.
        return [
            message
            for turn in self.turns
            for message in turn.messages
            if message.kind not in _CROSS_TURN_MESSAGE_KINDS
            and message.agent in self.agents
            and id(message) not in omitted_ids
            and self.is_before_cutoff(message.agent, message.t_ms)
        ]


def _find_subagent_cutoffs(run: Run, next_prompt_ms: int) -> dict[str, float]:
    """Return, by subagent, the time of its first follow-up instruction at or after `next_prompt_ms`.

    A background subagent may finish its own task during a later turn. But what it does after a follow-up from that
    turn belongs to that turn, even if the log does not link the follow-up to a call.
    """
    instruction_times: dict[str, list[int]] = defaultdict(list)
    for message in run.messages:
        if message.kind == "instruction" and message.agent != run.report.session_id:
            instruction_times[message.agent].append(message.t_ms)
    cutoffs: dict[str, float] = {}
    for agent, times in instruction_times.items():
        if later_times := [time_ms for time_ms in times[1:] if time_ms >= next_prompt_ms]:
            cutoffs[agent] = min(later_times)
    return cutoffs


def _find_trailing_input(run: Run, turn: Turn) -> list[Message]:
    """Return the messages that the main agent received after its last reply or call in `turn`.

    They are input to the next turn, such as a shell command that the user ran before typing the next prompt. An
    interruption or an API error ends `turn` itself, and is not returned.
    """
    main_agent = run.report.session_id
    own_calls = [span for span in turn.calls if span.agent == main_agent]
    earlier_span_ids = {span.i for span in (turn.prompt, *own_calls)[:-1] if span}
    trailing: list[Message] = []
    for message in turn.messages:
        if message.agent != main_agent or message.after in earlier_span_ids:
            continue
        if message.kind in MODEL_MESSAGE_KINDS:
            trailing.clear()
        elif not _is_turn_terminator(message):
            trailing.append(message)
    return trailing


def _exclude_user_commands(messages: list[Message]) -> list[Message]:
    """Return `messages` without the user's shell and slash commands, and the output that directly follows each."""
    remaining = []
    output_deadline_ms = -1
    for message in messages:
        is_command = message.text.startswith(("! ", "/"))
        if not is_command and message.t_ms > output_deadline_ms:
            remaining.append(message)
        output_deadline_ms = message.t_ms + _MAX_COMMAND_OUTPUT_DELAY_MS if is_command else -1
    return remaining


def _is_turn_terminator(message: Message) -> bool:
    return message.kind == "notice" and (is_interruption(message.text) or message.text.lower().startswith("api error"))


def _has_later_result(selection: _TurnSelection, span: Span) -> bool:
    """Return whether the result of the delegation `span` may include its subagent's answer to a later turn."""
    result_ms = selection.run.extras[span.i].result_ms or span.end_ms or span.start_ms
    return not selection.is_before_cutoff(span.child_agent, result_ms)


def _filter_spans(tree: JsonObject, selection: _TurnSelection) -> None:
    raw_spans = []
    # Match by position: `run.spans` renumbers a span whose `i` is a duplicate.
    for raw_span, span in zip(tree["spans"], selection.run.spans.values(), strict=True):
        if span.i not in selection.span_ids:
            continue
        raw_span["kind"] = span.kind
        if raw_span.get("parent") not in selection.span_ids:
            raw_span["parent"] = None
        if _has_later_result(selection, span):
            raw_span["content"] = None
        raw_spans.append(raw_span)
    tree["spans"] = raw_spans
    tree["writes"] = [write for write in tree.get("writes", ()) if write.get("span") in selection.span_ids]


def _filter_agents(tree: JsonObject, selection: _TurnSelection) -> None:
    tree["agents"] = [agent for agent in tree.get("agents", ()) if agent["id"] in selection.agents]
    for agent in tree["agents"]:
        # The label is the agent's first instruction, which may come from another turn.
        agent["label"] = "main" if agent["id"] == tree["session_id"] else agent["id"]
        if agent.get("parent") not in selection.agents:
            agent["parent"] = None


def _filter_files(tree: JsonObject, named_paths: set[str]) -> None:
    """Keep the files in `named_paths` and those that the remaining spans read or wrote, with only those accesses."""
    depths_by_symbol: dict[str, dict[str, str]] = defaultdict(dict)
    for span in tree["spans"]:
        for symbol_id, depth in span.get("read", ()):
            depths = depths_by_symbol[symbol_id]
            depths[span["agent"]] = max(depth, depths.get(span["agent"], depth), key=_rank_depth)
    write_ops = {write["op"] for write in tree["writes"]}
    paths = named_paths | {write["file"] for write in tree["writes"]}
    paths |= {symbol_id.partition("::")[0] for symbol_id in depths_by_symbol}
    tree["files"] = [file for file in tree.get("files", ()) if file["path"] in paths]
    for file in tree["files"]:
        for symbol in file.get("symbols", ()):
            symbol["reads"] = depths_by_symbol.get(symbol["id"], {})
            symbol["writes"] = [op for op in symbol.get("writes", ()) if op in write_ops]
        file["symbols"] = [symbol for symbol in file.get("symbols", ()) if symbol["reads"] or symbol["writes"]]
        file["symbols_read"] = sum(bool(symbol["reads"]) for symbol in file["symbols"])
        file["symbols_written"] = sum(bool(symbol["writes"]) for symbol in file["symbols"])


def _rank_depth(depth: str) -> int:
    return READ_DEPTHS.index(depth) if depth in READ_DEPTHS else 0


def _filter_extras(tree: JsonObject, selection: _TurnSelection) -> None:
    """Replace `tree["runshelf"]` with its selected part. Commits are left to `_filter_commits`."""
    run = selection.run
    source = tree.get("runshelf") or _build_extras_for_ambits_report(run)
    extras = {key: source[key] for key in _COPIED_EXTRAS_KEYS if key in source}
    extras["excerpt"] = msgspec.to_builtins(selection.excerpt)
    extras["pull_requests"] = [
        link
        for link in source.get("pull_requests", ())
        if selection.start_ms <= (link.get("t_ms") or -1) <= selection.end_ms
    ]
    extras["commits"] = source.get("commits", [])
    extras["absent_commits"] = source.get("absent_commits", [])

    extras["spans"] = [span for span in source.get("spans", ()) if span["i"] in selection.span_ids]
    for span in extras["spans"]:
        if _has_later_result(selection, run.spans[span["i"]]):
            for key in ("answers", "rest", "saved"):
                span.pop(key, None)

    responses = [
        response
        for turn in selection.turns
        for response in turn.responses
        if selection.is_before_cutoff(response.agent, response.t_ms)
    ]
    raw_responses = source.get("responses") or msgspec.to_builtins(run.responses)
    extras["responses"] = _select_raw_items(raw_responses, run.responses, responses)
    extras["messages"] = _select_raw_items(source.get("messages", []), run.messages, selection.messages)
    tree["runshelf"] = extras


def _build_extras_for_ambits_report(run: Run) -> JsonObject:
    """Return a `runshelf` key for a report that has none. It states what the absence of the key implied."""
    extras = Extras(version=EXTRAS_VERSION, checkout=True, gaps=["replies", *run.gaps], spans=list(run.extras.values()))
    tree: JsonObject = parse_json(serialize_json(extras))
    return tree


def _select_raw_items[Model](
    raw_items: list[JsonObject], models: list[Model], selected: list[Model]
) -> list[JsonObject]:
    """Return each of `raw_items` whose counterpart at the same index of `models` is in `selected`, by identity."""
    selected_ids = set(map(id, selected))
    return [raw_item for raw_item, model in zip(raw_items, models, strict=True) if id(model) in selected_ids]


def _filter_commits(tree: JsonObject, selection: _TurnSelection) -> None:
    """Keep the commits that the selected turns made, and those that contain their writes.

    The latter lose their subjects, which were written outside the range and may describe other turns.
    """
    own_shas = {commit.sha for turn in selection.turns for commit in turn.commits if commit.span in selection.span_ids}
    shas = own_shas | {sha for write in tree["writes"] for sha in write["landed"].get("commits", ())}
    extras = tree["runshelf"]
    extras["absent_commits"] = [sha for sha in extras["absent_commits"] if sha in shas]
    extras["commits"] = [commit for commit in extras["commits"] if commit["sha"] in shas]
    for commit in extras["commits"]:
        commit["replaces"] = []
        if commit["sha"] not in own_shas:
            commit.update(span=None, subject="")
    tree["instants"] = [
        instant
        for instant in tree.get("instants", ())
        if selection.start_ms <= instant["t_ms"] <= selection.end_ms and instant.get("sha") in (None, *shas)
    ]
    for instant in tree["instants"]:
        if instant.get("sha") not in own_shas:
            instant.pop("subject", None)


def _update_totals(tree: JsonObject) -> None:
    symbols = [symbol for file in tree["files"] for symbol in file["symbols"]]
    tree["totals"] = tree.get("totals", {}) | {
        "symbols_read": sum(bool(symbol["reads"]) for symbol in symbols),
        "symbols_read_full": sum("full_body" in symbol["reads"].values() for symbol in symbols),
        "symbols_written": sum(bool(symbol["writes"]) for symbol in symbols),
        "writes": len(tree["writes"]),
        "spans": len(tree["spans"]),
        "agents": len(tree["agents"]),
    }
