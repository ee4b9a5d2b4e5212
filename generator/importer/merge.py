"""Merging the report of a log that was read again into its stored report.

No stored span or message is lost, and no span's `i` changes.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Final, NamedTuple, TypedDict, cast

import msgspec

from ..assembler.derived_fields import update_derived_fields
from ..common.json_io import JsonObject
from ..schema.extras import Response
from ..schema.usage import REMAINDER_ID_PREFIX, compute_max_totals, compute_usage_remainders
from ..screening.masks import count_masks
from .mask_merge import merge_masks
from .mask_numbers import renumber_masks
from .migration import collect_corrected_paths, rebase_paths
from .trees import (
    ExtrasTree,
    InstantTree,
    MessageTree,
    ReportTree,
    ResponseTree,
    SpanExtrasTree,
    SpanTree,
    UnknownRecordGroupTree,
    WriteTree,
)

#: Session metadata that a log states repeatedly. The last value is the right one.
_METADATA_KEYS: Final = ("title", "branch", "client", "repository", "forked_from", "outcome", "cost_usd")
#: What a reader infers about a span from the whole log. They hold no text, so incoming values cannot remove a mask.
_INFERRED_KEYS: Final = ("status", "abandoned", "log_missing", "missing_calls")


class MergeResult(NamedTuple):
    """A merged report."""

    tree: ReportTree
    #: Whether a span or message differs from the incoming report. If so, `tree` has not been screened as a whole.
    has_stored_content: bool


class _SpanVersion(TypedDict):
    """A span and its extras, which are always taken from the same report."""

    span: SpanTree
    extras: SpanExtrasTree


@dataclass(frozen=True)
class _MergePolicy:
    """How to select between the stored and the incoming version of an item."""

    #: Whether the incoming version wins even if it has fewer masks.
    prefer_incoming: bool
    #: Whether the incoming report comes from better information. See `_is_improved`.
    is_improved: bool
    allowed_values: Sequence[str]

    def select[Item: Mapping[str, object]](self, stored: Item, incoming: Item) -> Item:
        """Return the version to keep, with any keys that only `stored` has.

        The stored version is the default, because a log can lose the text that showed a value to be a secret. The
        incoming one replaces it if it has more masks. It also does with as many masks, if it is improved or if the
        masks have changed.
        """
        if stored != incoming and not self.prefer_incoming:
            remasked = merge_masks(stored, incoming, self.allowed_values)
            wins_tie = self.is_improved or remasked != stored
            if count_masks(incoming) + wins_tie <= count_masks(remasked):
                return remasked
        return cast(Item, {**stored, **incoming})


def merge_reports(
    stored: ReportTree, incoming: ReportTree, *, prefer_incoming: bool, allowed_values: Sequence[str]
) -> MergeResult:
    """Merge the screened report `incoming` into `stored`. Both are modified, and share objects with the result.

    With `prefer_incoming`, the log's text replaces the stored text even where that removes a mask. Otherwise only the
    masks that hide one of `allowed_values` are removed.
    """
    _renumber_spans(incoming, stored)
    incoming = renumber_masks(incoming, stored, _iter_item_pairs(stored, incoming))
    incoming_numbers = {span["i"] for span in incoming["spans"]}
    # A log that lost its beginning also lost the start directory and the calls that later lines refer to.
    has_beginning = not stored["spans"] or stored["spans"][0]["i"] in incoming_numbers
    corrected_paths = collect_corrected_paths(stored, incoming)
    has_moved_paths = any(old_path != new_path for old_path, new_path in corrected_paths.items())
    is_improved = has_beginning and (has_moved_paths or _is_improved(stored, incoming))
    policy = _MergePolicy(prefer_incoming and has_beginning, is_improved, allowed_values)
    stored_extras, incoming_extras = stored["runshelf"], incoming["runshelf"]
    if has_beginning and (has_moved_paths or stored_extras.get("top", ".") != incoming_extras["top"]):
        rebase_paths(stored, incoming, corrected_paths)

    is_shorter = incoming["generated_at"] < stored.get("generated_at", "")
    extras = _merge_metadata(stored_extras, incoming_extras, has_beginning=has_beginning, is_shorter=is_shorter)
    spans, extras["spans"] = _merge_spans(stored, incoming, policy)
    messages = _merge_lists(
        stored_extras.get("messages", ()), incoming_extras["messages"], lambda message: message["id"], policy.select
    )
    if is_improved:
        _reclassify_prompts(spans, extras["spans"], incoming_extras["messages"], incoming_numbers)
        _sort_messages(messages, incoming_extras["messages"])
    extras["messages"] = _drop_obsolete_notices(messages, spans, extras["spans"])
    extras["responses"] = _merge_responses(incoming["session_id"], stored_extras, incoming_extras)
    if "unknown_records" in stored_extras:
        extras["unknown_records"] = _merge_unknown_records(stored, incoming, policy, is_shorter=is_shorter)

    def merge_write(stored_write: WriteTree, incoming_write: WriteTree) -> WriteTree:
        write = stored_write | incoming_write
        write["file"] = merge_masks(stored_write["file"], incoming_write["file"], allowed_values)
        return write

    merged = stored | incoming
    merged["runshelf"] = extras
    merged["spans"] = spans
    merged["generated_at"] = max(stored.get("generated_at", ""), incoming["generated_at"])
    merged["project"] = policy.select(stored["project"], incoming["project"]).copy()
    merged["project"]["head"] = incoming["project"]["head"]
    merged["totals"] = stored.get("totals", {}) | incoming["totals"]
    merged["agents"] = _merge_lists(
        stored.get("agents", ()), incoming["agents"], lambda agent: agent["id"], policy.select
    )
    merged["writes"] = _merge_lists(
        stored.get("writes", ()), incoming["writes"], lambda write: write["op"], merge_write
    )
    instants = _merge_lists(stored.get("instants", ()), incoming["instants"], _get_instant_key, policy.select)
    # A reader can correct the time of a summary, which identifies its compaction.
    summary_times = _get_summary_times(stored_extras) | _get_summary_times(incoming_extras)
    obsolete_times = summary_times - _get_summary_times(extras)
    merged["instants"] = [
        instant for instant in instants if instant["kind"] != "compaction" or instant["t_ms"] not in obsolete_times
    ]
    _clear_missing_log_flags(merged, incoming_numbers)
    update_derived_fields(cast(JsonObject, merged))
    return MergeResult(merged, _has_stored_content(merged, incoming))


def _is_improved(stored: ReportTree, incoming: ReportTree) -> bool:
    """Return whether `incoming` has a newer reader, another project, or the times that a stream-json log lacked."""
    stored_extras, incoming_extras = stored["runshelf"], incoming["runshelf"]
    return (
        stored_extras.get("reader_version", 0) < incoming_extras["reader_version"]
        or stored_extras.get("top", ".") != incoming_extras["top"]
        or stored["project"]["name"] != incoming["project"]["name"]
        or ("times" in stored_extras.get("gaps", ()) and "times" not in incoming_extras["gaps"])
    )


def _renumber_spans(incoming: ReportTree, stored: ReportTree) -> None:
    """Give each span of `incoming` its `i` in `stored`, or the next unused number, and update all references."""
    stored_numbers = {extras["id"]: extras["i"] for extras in stored["runshelf"].get("spans", ())}
    unused_numbers = count(max((-1, *stored_numbers.values(), *(span["i"] for span in stored["spans"]))) + 1)
    numbers: dict[int | None, int] = {}
    for extras in incoming["runshelf"]["spans"]:
        number = stored_numbers[extras["id"]] if extras["id"] in stored_numbers else next(unused_numbers)
        numbers[extras["i"]] = number
        extras["i"] = number
    for span in incoming["spans"]:
        span["i"], span["parent"] = numbers[span["i"]], numbers.get(span["parent"])
    for write in incoming["writes"]:
        write["span"] = numbers.get(write["span"])
    for message in incoming["runshelf"]["messages"]:
        if "after" in message:
            message["after"] = numbers.get(message["after"])
    for commit in incoming["runshelf"]["commits"]:
        if "span" in commit:
            commit["span"] = numbers.get(commit["span"])


def _iter_item_pairs(stored: ReportTree, incoming: ReportTree) -> Iterator[tuple[object, object]]:
    """Yield the stored and the incoming version of each span, its extras and each message that both reports have."""
    incoming_items = _index_items(incoming)
    for key, item in _index_items(stored).items():
        if key in incoming_items:
            yield item, incoming_items[key]


def _index_items(report: ReportTree) -> dict[Hashable, object]:
    extras = report["runshelf"]
    items: dict[Hashable, object] = {("span", span["i"]): span for span in report["spans"]}
    items |= {("extras", span_extras["i"]): span_extras for span_extras in extras.get("spans", ())}
    items |= {("message", message["id"]): message for message in extras.get("messages", ())}
    return items


def _merge_metadata(stored: ExtrasTree, incoming: ExtrasTree, *, has_beginning: bool, is_shorter: bool) -> ExtrasTree:
    """Return the merged `runshelf` key, whose spans, messages and responses are still those of `incoming`."""
    retained = {key: stored[key] for key in _METADATA_KEYS if stored.get(key) and (is_shorter or incoming[key] is None)}
    merged = stored | incoming | cast(ExtrasTree, retained)
    start_report = merged if has_beginning else merged | stored
    merged["top"] = start_report["top"]
    # A name can occur twice in a path, and `rebase_paths` depends on the position of each.
    directory_names = start_report["folders"]
    merged["folders"] = directory_names + [name for name in stored.get("folders", ()) if name not in directory_names]
    merged["labels"] = stored.get("labels", {}) | incoming["labels"]
    if is_shorter or not has_beginning:
        merged["gaps"] = stored.get("gaps", [])
    elif _collect_responding_agents(stored) - _collect_responding_agents(incoming):
        # A gap can come from a subagent whose log has since been deleted.
        merged["gaps"] = sorted({*stored.get("gaps", ()), *incoming["gaps"]})
    if is_shorter and "cost_floor" in stored:
        merged["cost_floor"] = stored["cost_floor"]
    merged["pull_requests"] = _merge_lists(
        stored.get("pull_requests", ()), incoming["pull_requests"], lambda link: link["url"], lambda link, _: link
    )
    return merged


def _collect_responding_agents(extras: ExtrasTree) -> set[str]:
    return {response["agent"] for response in extras.get("responses", ())}


def _merge_unknown_records(
    stored: ReportTree, incoming: ReportTree, policy: _MergePolicy, *, is_shorter: bool
) -> list[UnknownRecordGroupTree]:
    """Return the larger version of each group. One that a newer reader found in the log and could read is dropped."""
    stored_groups = stored["runshelf"]["unknown_records"]
    if policy.is_improved and not is_shorter:
        agents_read_again = {agent["id"] for agent in incoming["agents"]}
        stored_groups = [group for group in stored_groups if group["agent"] not in agents_read_again]

    def select_group(old: UnknownRecordGroupTree, new: UnknownRecordGroupTree) -> UnknownRecordGroupTree:
        return old if old["count"] > new["count"] else new if old["count"] < new["count"] else policy.select(old, new)

    incoming_groups = incoming["runshelf"].get("unknown_records", ())
    return _merge_lists(stored_groups, incoming_groups, lambda group: (group["type"], group["agent"]), select_group)


def _merge_spans(
    stored: ReportTree, incoming: ReportTree, policy: _MergePolicy
) -> tuple[list[SpanTree], list[SpanExtrasTree]]:
    """Return the merged spans and their extras, both ordered by `i`."""
    spans = {span["i"]: span.copy() for span in stored["spans"]}
    for span in spans.values():
        span.setdefault("parent", None)
        span.setdefault("end_ms", None)
    extras_by_number = {extras["i"]: extras for extras in stored["runshelf"].get("spans", ())}
    incoming_ids = {extras["id"] for extras in incoming["runshelf"]["spans"]}
    for span, extras in zip(incoming["spans"], incoming["runshelf"]["spans"], strict=True):
        number = span["i"]
        version = _SpanVersion(span=span, extras=extras)
        if number in spans:
            stored_version = _SpanVersion(span=spans[number], extras=extras_by_number[number])
            version = _merge_span(stored_version, version, policy, has_repeated_id=f"{extras['id']}~2" in incoming_ids)
        spans[number], extras_by_number[number] = version["span"], version["extras"]
    return [spans[i] for i in sorted(spans)], [extras_by_number[i] for i in sorted(extras_by_number)]


def _merge_span(
    stored: _SpanVersion, incoming: _SpanVersion, policy: _MergePolicy, *, has_repeated_id: bool
) -> _SpanVersion:
    """Merge two versions of one span. The version with the later result wins; `policy` decides a tie."""
    stored_result_ms, incoming_result_ms = _get_result_ms(stored["extras"]), _get_result_ms(incoming["extras"])
    # An older reader gave the results of all calls that share an ID to the first of them.
    is_reassigned = policy.is_improved and has_repeated_id and incoming_result_ms >= 0
    if stored_result_ms == incoming_result_ms or is_reassigned:
        selected, inferred = policy.select(stored, incoming), incoming["extras"]
    elif incoming_result_ms > stored_result_ms:
        selected, inferred = incoming, incoming["extras"]
        if not policy.prefer_incoming:
            # Only the result is new. The call itself keeps its stored masks, except those of allowed values.
            selected = _merge_call_masks(incoming, _merge_call_masks(stored, incoming, policy.allowed_values), ())
    else:
        selected, inferred = _merge_call_masks(stored, incoming, policy.allowed_values), stored["extras"]

    span = stored["span"] | selected["span"]
    primary, fallback = (incoming["span"], stored["span"]) if policy.is_improved else (stored["span"], incoming["span"])
    span["parent"] = fallback.get("parent") if primary.get("parent") is None else primary["parent"]
    span["child_agent"] = primary.get("child_agent") or fallback.get("child_agent")
    # These come from the checkout. `merge_findings` adds the stored ones later.
    span["read"], span["read_count"] = incoming["span"]["read"], incoming["span"]["read_count"]

    extras = stored["extras"] | selected["extras"]
    other_items = {key: value for key, value in extras.items() if key not in _INFERRED_KEYS}
    inferred_items = {key: value for key, value in inferred.items() if key in _INFERRED_KEYS}
    return _SpanVersion(span=span, extras=cast(SpanExtrasTree, other_items | inferred_items))


def _merge_call_masks(target: _SpanVersion, source: _SpanVersion, allowed_values: Sequence[str]) -> _SpanVersion:
    """Apply `merge_masks` to the name, arguments and command of two versions of a call whose results differ."""
    span, extras = target["span"].copy(), target["extras"].copy()
    if "args" in span:
        span["args"] = merge_masks(span["args"], source["span"].get("args", []), allowed_values)
    if "detail" in span:
        span["detail"] = merge_masks(span["detail"], source["span"].get("detail", ""), allowed_values)
    if "command" in extras:
        extras["command"] = merge_masks(extras["command"], source["extras"].get("command"), allowed_values)
    span["name"] = merge_masks(span["name"], source["span"]["name"], allowed_values)
    return _SpanVersion(span=span, extras=extras)


def _get_result_ms(extras: SpanExtrasTree) -> int:
    """Return the time of the call's last result, or -1 if `result_ms` is missing or null."""
    result_ms = extras.get("result_ms")
    return -1 if result_ms is None else result_ms


def _get_line_id(message: MessageTree) -> str:
    """Return the ID of the log line or call that `message` came from, without the `:index` suffix."""
    return message["id"].partition(":")[0]


def _reclassify_prompts(
    spans: list[SpanTree],
    span_extras: list[SpanExtrasTree],
    incoming_messages: list[MessageTree],
    incoming_numbers: set[int],
) -> None:
    """Turn each stored prompt that the reader now reads as a message into a notice span, which keeps its `i`."""
    span_ids = {extras["i"]: extras["id"] for extras in span_extras}
    message_ids = set(map(_get_line_id, incoming_messages))
    for span in spans:
        if span["kind"] == "prompt" and span["i"] not in incoming_numbers and span_ids.get(span["i"]) in message_ids:
            span["kind"] = "notice"


def _sort_messages(messages: list[MessageTree], incoming_messages: list[MessageTree]) -> None:
    """Put `messages` in the order of `incoming_messages`, if that list has all of them."""
    indexes = {message["id"]: index for index, message in enumerate(incoming_messages)}
    if all(message["id"] in indexes for message in messages):
        messages.sort(key=lambda message: indexes[message["id"]])


def _drop_obsolete_notices(
    messages: list[MessageTree], spans: list[SpanTree], span_extras: list[SpanExtrasTree]
) -> list[MessageTree]:
    """Return `messages` without those that a span now represents.

    A result without a call is stored as a notice with the ID of the call or its subagent. It is obsolete once the call
    has that result. A message is also obsolete if a notice span has its ID.
    """
    child_agents = {span["i"]: span.get("child_agent") for span in spans}
    result_times = {
        name: _get_result_ms(extras) for extras in span_extras for name in (extras["id"], child_agents.get(extras["i"]))
    }
    notice_numbers = {span["i"] for span in spans if span["kind"] == "notice"}
    notice_ids = {extras["id"] for extras in span_extras if extras["i"] in notice_numbers}

    def is_obsolete(message: MessageTree) -> bool:
        has_result = message["kind"] == "notice" and result_times.get(_get_line_id(message), -1) >= message["t_ms"]
        return has_result or message["id"] in notice_ids

    return [message for message in messages if not is_obsolete(message)]


def _clear_missing_log_flags(merged: ReportTree, incoming_numbers: set[int]) -> None:
    """Remove `log_missing` from each delegation whose subagent was stored before its log was deleted."""
    spans, messages = merged["spans"], merged["runshelf"]["messages"]
    stored_agents = {span["agent"] for span in spans if span["i"] not in incoming_numbers}
    replying_agents = {message["agent"] for message in messages if message["kind"] == "reply"}
    stored_agents |= replying_agents - {span["agent"] for span in spans}
    child_agents = {span["i"]: span.get("child_agent") for span in spans}
    for extras in merged["runshelf"]["spans"]:
        if extras.get("log_missing") and child_agents.get(extras["i"]) in stored_agents:
            del extras["log_missing"]
            extras.pop("missing_calls", None)


def _merge_responses(session_id: str, stored: ExtrasTree, incoming: ExtrasTree) -> list[ResponseTree]:
    """Return the responses of both reports, with each total recomputed so that no token is counted twice."""
    stored_responses = stored.get("responses", [])
    merged = _merge_lists(stored_responses, incoming["responses"], lambda response: response["id"], _merge_response)
    # One agent's own total has another ID, and is merged like a single response.
    singles = [response for response in merged if not response["id"].startswith(REMAINDER_ID_PREFIX)]
    if len(singles) == len(merged):
        return merged
    totals = compute_max_totals(_convert_responses(incoming["responses"]), _convert_responses(stored_responses))
    remainders: list[ResponseTree] = msgspec.to_builtins(
        compute_usage_remainders(session_id, totals, _convert_responses(singles))
    )
    return singles + remainders


def _convert_responses(responses: list[ResponseTree]) -> list[Response]:
    return msgspec.convert(responses, list[Response])


def _merge_response(stored: ResponseTree, incoming: ResponseTree) -> ResponseTree:
    """A response's output count grows while it is streamed, so the higher count is the later one."""
    return stored | incoming if incoming.get("output", 0) >= stored.get("output", 0) else stored


def _merge_lists[Item](
    stored: Iterable[Item],
    incoming: Iterable[Item],
    get_key: Callable[[Item], Hashable],
    merge_item: Callable[[Item, Item], Item],
) -> list[Item]:
    """Return the stored items, then the new ones. Two items with the same key become `merge_item(stored, incoming)`."""
    items = {get_key(item): item for item in stored}
    for item in incoming:
        key = get_key(item)
        items[key] = merge_item(items[key], item) if key in items else item
    return list(items.values())


def _get_summary_times(extras: ExtrasTree) -> set[int]:
    return {message["t_ms"] for message in extras.get("messages", ()) if message["kind"] == "summary"}


def _get_instant_key(instant: InstantTree) -> Hashable:
    return instant["kind"], instant["t_ms"], instant.get("agent"), instant.get("sha")


def _has_stored_content(merged: ReportTree, incoming: ReportTree) -> bool:
    merged_extras, incoming_extras = merged["runshelf"], incoming["runshelf"]
    incoming_messages = {message["id"]: message for message in incoming_extras["messages"]}
    return (
        merged["spans"] != sorted(incoming["spans"], key=lambda span: span["i"])
        or merged_extras["spans"] != sorted(incoming_extras["spans"], key=lambda extras: extras["i"])
        or merged_extras.get("unknown_records", []) != incoming_extras.get("unknown_records", [])
        or any(message != incoming_messages.get(message["id"]) for message in merged_extras["messages"])
    )
