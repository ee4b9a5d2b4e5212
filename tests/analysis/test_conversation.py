from runshelf.analysis.conversation import CallGroup, OrphanAgent, build_conversation
from runshelf.schema.extras import Message

from support.runs import make_message, make_report_with_messages, make_run, make_timed_span, make_view


def describe_item(item):
    if isinstance(item, CallGroup):
        return f"{item.count} calls, {item.failures} failed"
    if isinstance(item, OrphanAgent):
        return f"agent {item.agent}"
    return item.text if isinstance(item, Message) else item.name


def format_conversation(run):
    return ["  " * depth + describe_item(item) for item, depth in build_conversation(run)]


def test_consecutive_calls_are_grouped_and_a_subagent_is_nested_under_its_delegation():
    assert format_conversation(make_view(make_report_with_messages())) == [
        "Speed up the cache",
        "Perhaps the lock is to blame",
        "I will read it first.",
        "2 calls, 1 failed",
        "  Read src/cache.py",
        "  Bash make",
        "Agent · Profile it",
        "  Bash perf",
        "  The hot spot is hashing.",
        "3 calls, 1 failed",
        "  Edit src/cache.py",
        "  Edit src/keys.py",
        "  Bash lint",
        "It is now twice as *fast*, like a cheetah.",
    ]


def test_delegation_cycle_and_message_with_dangling_reference_are_listed_once():
    run = make_run(
        make_timed_span(0, 0, 1, agent="a", child_agent="b"),
        make_timed_span(1, 1, 2, agent="b", child_agent="a"),
        runshelf={"version": 1, "messages": [make_message("reply", "dangling", after=99)]},
    )
    assert format_conversation(run) == ["dangling", "agent a", "  call 0", "    call 1"]


def test_report_without_messages_has_no_conversation():
    assert build_conversation(make_run(make_timed_span(0, 0, 1, kind="prompt"))) == []


def test_later_work_of_a_resumed_subagent_is_under_the_call_that_resumed_it():
    delegation = {"kind": "delegate", "tool": "Agent", "child_agent": "a1"}
    messages = [
        make_message("reply", "first answer", 1, "a1", time=3),
        make_message("instruction", "second task", 1, "a1", time=10),
        make_message("reply", "second answer", 3, "a1", time=13),
    ]
    run = make_run(
        make_timed_span(0, 0, 4, name="start", **delegation),
        make_timed_span(1, 1, 2, name="first call", agent="a1", parent=0),
        make_timed_span(2, 10, 14, name="resume", **delegation),
        make_timed_span(3, 11, 12, name="second call", agent="a1", parent=2),
        runshelf={"version": 1, "messages": messages},
    )
    assert format_conversation(run) == [
        "start",
        "  first call",
        "  first answer",
        "resume",
        "  second task",
        "  second call",
        "  second answer",
    ]
