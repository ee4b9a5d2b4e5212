"""A run as nested time slices: the common input of the OTLP and Chrome exporters."""

from collections.abc import Collection

from msgspec import Struct

from ..analysis.bundle_steps import BundleStep, build_step_tree
from ..analysis.costs import count_tokens
from ..analysis.responses import LinkedResponse
from ..analysis.run import DocumentView, Run
from ..common.errors import Refusal
from ..parsers.error_output import parse_exit_code
from ..schema.bundle import Bundle, Node
from ..schema.report import SPAN_KINDS, Instant, Span
from .identifiers import build_span_keys, get_error_type, get_logged_ids, make_unique

AttributeValue = str | bool | int | float
Attributes = dict[str, AttributeValue]

#: The slice kind of a model's response.
INFERENCE_KIND = "inference"
#: OpenTelemetry's value for a provider or an error type that its conventions do not list.
_OTHER_VALUE = "_OTHER"
#: The year 2262, after which nanoseconds overflow a signed 64-bit integer.
_MAX_TRACE_TIME_MS = (2**63 - 1) // 10**6
_MAX_LISTED_AGENTS = 12


class TraceSlice(Struct, gc=False):
    """A prompt, a call, a response or a bundle step."""

    key: str
    parent_key: str | None
    name: str
    kind: str
    agent: str
    start_ms: int
    end_ms: int
    attributes: Attributes
    #: The failure reason, or None if it did not fail.
    error: str | None = None
    #: The agent that it started or resumed.
    child_agent: str | None = None
    #: The key of the response that made the call.
    response_key: str | None = None


class Trace(Struct):
    """The slices and instant events of one session."""

    session_id: str
    #: The spans depth first, then the responses.
    slices: list[TraceSlice]
    instants: list[Instant]
    #: The display name of each agent, by ID.
    agent_names: dict[str, str]


def build_trace(view: DocumentView, agent: str | None = None) -> Trace:
    """Return the trace of `view` or, with `agent`, only the subtree of the agent whose ID starts with `agent`."""
    if isinstance(view, Bundle) and agent is not None:
        raise Refusal("--agent needs a log or a report: a bundle does not record which agent took a step")
    trace = _build_bundle_trace(view) if isinstance(view, Bundle) else _build_run_trace(view)
    for time_slice in trace.slices:
        if not 0 <= time_slice.start_ms <= time_slice.end_ms <= _MAX_TRACE_TIME_MS:
            time_slice.start_ms = clamp_timestamp(time_slice.start_ms)
            time_slice.end_ms = max(clamp_timestamp(time_slice.end_ms), time_slice.start_ms)
    return trace if agent is None else _filter_by_agent(trace, _resolve_agent(agent, trace))


def clamp_timestamp(time_ms: int) -> int:
    """Return the time nearest to `time_ms` that a trace can represent."""
    return min(max(time_ms, 0), _MAX_TRACE_TIME_MS)


def _build_run_trace(run: Run) -> Trace:
    session_id, span_keys, logged_ids = run.report.session_id, build_span_keys(run), get_logged_ids(run)
    responses = run.linked_responses
    all_keys = make_unique([*span_keys.values(), *(f"response {linked.response.id}" for linked in responses)])
    responses_by_key = dict(zip(all_keys[len(span_keys) :], responses, strict=True))
    response_keys = {i: key for key, linked in responses_by_key.items() for i in linked.calls}
    slices = []
    for span in run.walk_spans():
        parent_id = run.parent_ids[span.i]
        # The trace formats have the report's own kind for a shell command, which goes by its first word.
        kind = span.kind if run.extras[span.i].action == "run" else run.get_kind(span)
        time_slice = TraceSlice(
            key=span_keys[span.i],
            parent_key=None if parent_id is None else span_keys[parent_id],
            name=span.name,
            kind=kind if kind in SPAN_KINDS else "other",
            agent=span.agent,
            start_ms=span.start_ms,
            end_ms=run.subtree_end_ms[span.i],
            attributes=_get_span_attributes(run, span, logged_ids.get(span.i))
            | _get_common_attributes(run, span.agent),
            error=(span.message or "tool call failed") if span.error else None,
            child_agent=span.child_agent,
            response_key=response_keys.get(span.i),
        )
        slices.append(time_slice)
    for key, linked in responses_by_key.items():
        parent_key = None if linked.parent is None else span_keys[linked.parent]
        slices.append(_build_response_slice(run, linked, key, parent_key))

    agent_names = {session_id: "main"}
    for agent in sorted({time_slice.agent for time_slice in slices} - {session_id}):
        delegation = run.delegations.get(agent)
        agent_names[agent] = f"{agent}: {delegation.detail or delegation.name}" if delegation else agent
    return Trace(session_id, slices, _collect_instants(run), agent_names)


def _get_common_attributes(run: Run, agent: str) -> Attributes:
    provider = run.providers.get(agent) or run.providers.get(run.report.session_id) or _OTHER_VALUE
    return {"gen_ai.provider.name": provider, "gen_ai.conversation.id": run.report.session_id}


def _get_span_attributes(run: Run, span: Span, logged_id: str | None) -> Attributes:
    is_prompt, is_delegation = not span.is_call, span.kind == "delegate"
    return drop_null_attributes(
        {
            "gen_ai.operation.name": "invoke_agent" if is_prompt or is_delegation else "execute_tool",
            "gen_ai.tool.name": span.tool,
            "gen_ai.agent.id": span.agent,
            "gen_ai.tool.call.id": None if is_prompt else logged_id,
            "code.file.path": span.file,
            "code.function.name": span.symbol,
            "ambits.read.depth": span.depth,
            "ambits.write": span.kind == "write" or None,
            "ambits.prompt": span.kind == "prompt" or None,
            "ambits.subagent.id": span.child_agent if is_delegation else None,
            "ambits.open": run.get_status(span) == "open" or None,
            "error.type": get_error_type(run, span) if span.error else None,
            "process.exit.code": _get_exit_code(run, span),
        }
    )


def _get_exit_code(run: Run, span: Span) -> int | None:
    """Return the exit code of the call `span`. A report that does not store it has it in a failure's `message`."""
    exit_code = run.extras[span.i].exit_code
    return parse_exit_code(span.message or "", ()) if exit_code is None else exit_code


def _build_response_slice(run: Run, linked: LinkedResponse, key: str, parent_key: str | None) -> TraceSlice:
    response = linked.response
    attributes = _get_common_attributes(run, response.agent) | drop_null_attributes(
        {
            "gen_ai.provider.name": response.provider or None,
            "gen_ai.operation.name": "chat",
            "gen_ai.agent.id": response.agent,
            "gen_ai.response.id": response.id,
            "gen_ai.request.model": response.requested_model or response.model or None,
            "gen_ai.response.model": response.model or None,
        }
    )
    if tokens := count_tokens([response]):
        attributes |= drop_null_attributes(
            {
                # OpenTelemetry's conventions count cached tokens as input too.
                "gen_ai.usage.input_tokens": tokens.total - tokens.output,
                "gen_ai.usage.output_tokens": tokens.output,
                "gen_ai.usage.cache_read.input_tokens": tokens.cache_read,
                "gen_ai.usage.cache_write.input_tokens": tokens.cache_write,
                "gen_ai.usage.reasoning.output_tokens": response.reasoning or None,
            }
        )
    name = f"chat {response.model}".rstrip()
    return TraceSlice(key, parent_key, name, INFERENCE_KIND, response.agent, linked.start_ms, linked.end_ms, attributes)


def _collect_instants(run: Run) -> list[Instant]:
    instants = list(run.report.instants)
    if not run.has_checkout:
        # Without a checkout, the only known commits are those that the session's commands printed.
        listed_shas = {instant.sha for instant in instants}
        for commit in run.commits:
            if commit.t_ms is not None and commit.sha not in listed_shas:
                instants.append(Instant(commit.t_ms, "commit", sha=commit.sha, subject=commit.subject))
    return sorted(instants, key=lambda instant: instant.t_ms)


def _build_bundle_trace(bundle: Bundle) -> Trace:
    earliest_ms = min((time_ms for node in bundle.nodes for time_ms in _list_node_times(node)), default=0)
    slices: dict[BundleStep, TraceSlice] = {}
    for step in build_step_tree(bundle):
        node = step.node
        parent = slices[step.parent] if step.parent else None
        default_start_ms = parent.start_ms if parent else earliest_ms
        start_ms = next(iter(_list_node_times(node)), default_start_ms)
        slices[step] = TraceSlice(
            key=step.anchor,
            parent_key=parent.key if parent else None,
            name=step.name,
            kind=node.kind if node.kind in SPAN_KINDS else "other",
            agent=bundle.root_id,
            start_ms=start_ms,
            end_ms=start_ms + (node.duration_ms or 0) if node.finished_at_ms is None else node.finished_at_ms,
            attributes=_get_node_attributes(node, bundle.root_id),
            error=_get_node_error(node) if node.status == "failed" else None,
        )
    return Trace(bundle.root_id, list(slices.values()), [], {bundle.root_id: "main"})


def _list_node_times(node: Node) -> list[int]:
    """Return the recorded times of `node`, with the best estimate of its start first."""
    return [time_ms for time_ms in (node.started_at_ms, node.created_at_ms, node.finished_at_ms) if time_ms is not None]


def _get_node_attributes(node: Node, root_id: str) -> Attributes:
    return drop_null_attributes(
        {
            "atfgraph.node.id": node.id,
            "atfgraph.step.id": node.step_id,
            "atfgraph.target": node.target,
            "atfgraph.kind": node.kind,
            "atfgraph.version": node.version,
            "atfgraph.status": node.status,
            "atfgraph.attempt": node.attempt,
            "atfgraph.max_attempts": node.max_attempts,
            "atfgraph.cost_usd": node.cost_usd,
            "atfgraph.total_tokens": node.total_tokens,
            "gen_ai.response.model": node.model,
            "gen_ai.conversation.id": root_id,
            "error.type": node.error_code or (_OTHER_VALUE if node.status == "failed" else None),
            "ambits.open": (node.finished_at_ms is None and node.duration_ms is None) or None,
        }
    )


def _get_node_error(node: Node) -> str:
    first_line = (node.error_preview.text or "").strip().partition("\n")[0]
    return first_line[:200] or node.error_code or "step failed"


def drop_null_attributes(attributes: dict[str, AttributeValue | None]) -> Attributes:
    """Return the items of `attributes` whose value is not None."""
    return {key: value for key, value in attributes.items() if value is not None}


def _resolve_agent(prefix: str, trace: Trace) -> str:
    """Return the ID of the one agent that `prefix` names. A subagent log's `agent-` file name prefix is accepted."""
    id_prefix = prefix.removeprefix("agent-")
    for agent in (prefix, id_prefix):
        if agent in trace.agent_names:
            return agent
    if prefix == "main":
        return trace.session_id
    matches = [agent for agent in trace.agent_names if agent.startswith(id_prefix)]
    if len(matches) > 1:
        raise Refusal(f"--agent {prefix} could be {_format_agents(matches)}; give more of the ID")
    if not matches:
        raise Refusal(f"--agent {prefix} matches no agent of this session: {_format_agents(trace.agent_names)}")
    return matches[0]


def _format_agents(agents: Collection[str]) -> str:
    text = ", ".join(list(agents)[:_MAX_LISTED_AGENTS])
    omitted_count = len(agents) - _MAX_LISTED_AGENTS
    return f"{text} and {omitted_count} more" if omitted_count > 0 else text


def _filter_by_agent(trace: Trace, agent: str) -> Trace:
    """Return the slices of `agent` and their descendants, with their instants and those that belong to no agent."""
    retained: dict[str, TraceSlice] = {}
    for time_slice in trace.slices:
        if time_slice.parent_key in retained:
            retained[time_slice.key] = time_slice
        elif time_slice.agent == agent:
            time_slice.parent_key = None
            retained[time_slice.key] = time_slice
    for time_slice in retained.values():
        if time_slice.response_key not in retained:
            time_slice.response_key = None
    agents = {agent, None, *(time_slice.agent for time_slice in retained.values())}
    instants = [instant for instant in trace.instants if instant.agent in agents]
    return Trace(trace.session_id, list(retained.values()), instants, trace.agent_names)
