import json

from support.agents import write_lines
from support.imported import LOG_DIRECTORY
from support.more_agents import make_qwen_call, make_qwen_message, make_qwen_telemetry, write_qwen_records


def read_report(runshelf, *records):
    return json.loads(runshelf("report", write_qwen_records(LOG_DIRECTORY / "chats/run.jsonl", records)).out)


def test_usage_that_only_telemetry_records_is_counted_once(runshelf):
    reply = make_qwen_message("assistant", "Hi", usageMetadata={"promptTokenCount": 50, "cachedContentTokenCount": 20})
    report = read_report(runshelf, make_qwen_telemetry(50, 20, 0), reply, make_qwen_telemetry(900, 0, 9))
    assert [response["input"] for response in report["runshelf"]["responses"]] == [30, 900]


def test_reasoning_is_added_to_the_output_only_if_the_total_shows_that_it_is_separate(runshelf):
    usage = {"promptTokenCount": 100, "candidatesTokenCount": 10, "thoughtsTokenCount": 4}
    replies = [make_qwen_message("assistant", "Hi", usageMetadata=usage | {"totalTokenCount": n}) for n in (110, 114)]
    assert [response["output"] for response in read_report(runshelf, *replies)["runshelf"]["responses"]] == [10, 14]


def test_rewind_abandons_the_prompts_after_its_parent(runshelf):
    rewind = {"type": "system", "subtype": "rewind", "parentUuid": "u0", "systemPayload": {}}
    report = read_report(runshelf, make_qwen_message("user", "a"), make_qwen_message("user", "b"), rewind)
    assert [span.get("abandoned", False) for span in report["runshelf"]["spans"]] == [False, True]


def test_fork_omits_the_copied_lines(runshelf):
    copied = make_qwen_message("user", "Copied", forkedFrom={"sessionId": "parent"})
    report = read_report(runshelf, copied, make_qwen_message("user", "Own", "\n--- Content from referenced files ---"))
    assert ([span["name"] for span in report["spans"]], report["runshelf"]["forked_from"]) == (["Own"], "parent")


def test_subagent_is_under_the_call_that_its_metadata_names(runshelf):
    directory = LOG_DIRECTORY / "subagents/run"
    write_qwen_records(directory / "agent-a.jsonl", make_qwen_call("c", "glob", {}, "a"), isSidechain=True, agentId="a")
    write_lines(directory / "agent-a.meta.json", [{"toolUseId": "c"}])
    spans = read_report(runshelf, *make_qwen_call("c", "agent", {"prompt": "Find"}, "Found"))["spans"]
    assert [(span["agent"], span["parent"]) for span in spans] == [("run", None), ("a", 0)]
