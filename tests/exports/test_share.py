import json
import re
import socket
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runshelf.config.settings import Settings
from runshelf.exports.bundle_limits import select_steps
from runshelf.exports.share import build_share_bundle
from runshelf.schema.document import validate_document
from runshelf.schema.identifiers import build_forest

from support.credentials import make_github_token
from support.documents import (
    T0,
    make_args,
    make_bundle,
    make_node,
    make_output_content,
    make_preview,
    make_report,
    make_span,
    save_json,
)
from support.logs import ClaudeLog

TOKEN = make_github_token()


def build_bundle_tree(tree, **options):
    return build_share_bundle(validate_document(tree), Settings(), **options).tree


def make_log():
    """Return a log in which every payload is a word that starts with `zq`."""
    log = ClaudeLog(cwd="/srv/zqproject", gitBranch="zqbranch").add_user("zqprompt\nzqmore")
    log.add_line("custom-title", customTitle="zqtitle")
    log.add_tool_use("t1", "Bash", {"command": "zqcommand"}).add_tool_result("t1", "Exit code 2\nzqfailure", error=True)
    log.add_tool_use("t2", "Edit", {"file_path": "/srv/zqproject/zqfile", "old_string": "zqold", "new_string": "zqnew"})
    return log.add_tool_result("t2").add_tool_use("t3", "Agent", {"description": "zqtask"}).add_reply("zqreply")


@pytest.fixture
def share_json(runshelf):
    """Return a function that shares a file and returns the parsed bundle."""
    return lambda source, *options: json.loads(runshelf("share", source, "--format", "json", "-o", "-", *options).out)


@pytest.fixture
def bundle_path():
    return save_json(Path("b.json"), make_bundle())


@pytest.fixture
def session_bundle(share_json):
    return share_json(make_log().save(Path()))


@pytest.mark.parametrize("output_format", ["html", "json"])
def test_default_file_is_named_after_the_run(runshelf, bundle_path, output_format):
    runshelf("share", bundle_path, "--format", output_format)
    assert sorted(path.name for path in Path().iterdir()) == ["b.json", f"path-b1.{output_format}"]


def test_summary_gives_the_path_steps_status_and_size(runshelf, bundle_path):
    summary = runshelf("share", bundle_path).out.decode()
    page = Path("path-b1.html").absolute()
    assert summary == f"{page}\n2 step(s), succeeded — {page.stat().st_size} bytes\n"


def test_json_summary_has_the_documented_fields(answer):
    assert answer("share", save_json(Path("b.json"), make_bundle(path_id="p1")), "--out", "for-review.html") == {
        "id": "p1",
        "root_id": "b1",
        "out": "for-review.html",
        "format": "html",
        "bundle_version": 1,
        "bytes": Path("for-review.html").stat().st_size,
        "steps": 2,
        "steps_omitted": 0,
        "status": "succeeded",
        "redacted": False,
    }


def test_json_suffix_selects_the_json_format(runshelf, bundle_path):
    runshelf("share", bundle_path, "--out", "audit.json")
    assert json.loads(Path("audit.json").read_bytes())["root_id"] == "b1"


def test_id_cannot_choose_the_output_directory(runshelf):
    runshelf("share", save_json(Path("b.json"), make_bundle(root_id="../../x")))
    assert len(list(Path().glob("path-x.*.html"))) == 1


def test_default_file_does_not_replace_the_source(runshelf, bundle_path):
    runshelf("share", bundle_path)
    original = Path("path-b1.html").read_bytes()
    assert "is also an input" in runshelf("share", "path-b1.html", status=1).err
    assert Path("path-b1.html").read_bytes() == original


def test_share_uses_no_socket_subprocess_or_api_key(runshelf, bundle_path, monkeypatch):
    monkeypatch.setenv("ATFGRAPH_API_KEY", "zqkey")
    monkeypatch.setattr(socket, "socket", lambda *_, **__: pytest.fail("opened a socket"))
    monkeypatch.setattr(subprocess, "Popen", lambda *_, **__: pytest.fail("started a subprocess"))
    runshelf("share", bundle_path)
    assert b"zqkey" not in Path("path-b1.html").read_bytes()


def test_share_has_no_upload_option(runshelf, bundle_path):
    assert "--public" in runshelf("share", bundle_path, "--public", status=2).err


def test_page_embeds_the_bytes_of_the_json_export(runshelf):
    log_path = make_log().add_user("</script><!-- a  b & \u2028 \u202e 👩\u200d💻 \U000e0041").save(Path())
    page = runshelf("share", log_path, "--format", "html", "-o", "-").out
    data = runshelf("share", log_path, "--format", "json", "-o", "-").out
    assert re.findall(rb"<script[^>]*>(.*?)</script>", page, re.S) == [data]
    assert "</script><!-- a  b &   👩\u200d💻" in json.loads(data)["nodes"][-1]["label"]


def test_session_bundle_identifies_its_session_and_generator(session_bundle):
    assert session_bundle["kind"] == "atfgraph.path-share"
    assert session_bundle["root_id"] == "s1"
    assert session_bundle["title"] == "zqtitle"
    assert "Runshelf" in session_bundle["generated_by"]


def test_session_bundle_is_a_tree_of_prompts_and_calls(session_bundle):
    root, prompt, *_ = session_bundle["nodes"]
    edges = [(edge["from"], edge["to"]) for edge in session_bundle["edges"]]
    assert root["parent_id"] is None
    assert edges == [("s1", prompt["id"]), (prompt["id"], "t1"), (prompt["id"], "t2"), (prompt["id"], "t3")]


def test_session_bundle_has_totals(session_bundle):
    assert session_bundle["totals"] == {
        "steps": 5,
        "status": "succeeded",
        "status_counts": {"succeeded": 3, "failed": 1, "unknown": 1},
        "wall_clock_ms": 7000,
        "cost_usd": None,
        "cost_complete": False,
        "total_tokens": 12,
    }


def test_tokens_are_counted_on_the_prompt(session_bundle):
    root, prompt, *_ = session_bundle["nodes"]
    assert root["total_tokens"] is None
    assert (prompt["total_tokens"], prompt["model"], prompt["cost_usd"]) == (12, "model-a", None)


def test_prompt_step_previews_its_text_and_reply(session_bundle):
    prompt = session_bundle["nodes"][1]
    assert prompt["input_preview"]["text"] == "zqprompt\nzqmore"
    assert prompt["output_preview"]["text"] == "zqreply"


def test_failed_step_has_its_input_and_error(session_bundle):
    step = session_bundle["nodes"][2]
    assert (step["error_code"], step["duration_ms"]) == ("exit_2", 1000)
    assert step["input_preview"] == make_preview("available", "command: zqcommand")
    assert step["error_preview"]["text"] == "Exit code 2: zqfailure"


def test_edit_step_previews_its_diff(session_bundle):
    assert session_bundle["nodes"][3]["output_preview"]["text"] == "@@\n-zqold\n+zqnew"


def test_unfinished_step_has_no_end_and_no_output(session_bundle):
    step = session_bundle["nodes"][4]
    assert step["finished_at_ms"] is None
    assert step["output_preview"]["state"] == "absent"


def test_log_report_and_shared_page_give_the_same_bundle(runshelf, share_json):
    log_path = make_log().save(Path())
    runshelf("report", log_path, "-o", "r.json")
    runshelf("share", log_path)
    assert share_json(log_path) == share_json("r.json") == share_json("path-s1.html")


@pytest.fixture
def truncated_report_bundle():
    spans = [
        make_span(0, content=make_output_content()),
        make_span(1),
        make_span(2, content=make_output_content("a") | {"cut": 9}),
    ]
    report = make_report(spans, truncated=["arguments", "other_spans"])
    report["totals"]["spans"] = 7
    return build_bundle_tree(report)


def test_previews_distinguish_empty_removed_and_truncated_content(truncated_report_bundle):
    _, empty, removed, truncated = truncated_report_bundle["nodes"]
    assert empty["output_preview"]["state"] == "empty"
    assert removed["output_preview"]["state"] == "unavailable"
    assert removed["input_preview"]["state"] == "unavailable"
    assert truncated["output_preview"] == {"state": "available", "text": "a", "truncated": True, "source_bytes": None}


def test_spans_removed_from_the_report_count_as_omitted_steps(truncated_report_bundle):
    assert truncated_report_bundle["totals"]["steps"] == 8
    assert truncated_report_bundle["limits"]["nodes_omitted"] == 4
    assert "arguments, other_spans" in truncated_report_bundle["notes"][-1]


@pytest.mark.parametrize(("text", "length"), [("a" * 2048, 2048), ("a" * 2049, 2048), ("a" + "😀" * 9000, 512)])
def test_preview_is_truncated_to_2_kib_at_a_character_boundary(text, length):
    expected = make_preview("available", text) | {"text": text[:length], "truncated": length < len(text)}
    bundle = make_bundle([make_node("a", output_preview=make_preview("available", text))])
    report = make_report([make_span(0, content=make_output_content(text))])
    for tree in (bundle, report):
        assert build_bundle_tree(tree)["nodes"][-1]["output_preview"] == expected


@pytest.mark.parametrize(
    ("last_span_keys", "expected"),
    [({}, "succeeded"), ({"kind": "prompt"}, "unknown"), ({"error": True}, "failed"), ({"end_ms": None}, "unknown")],
)
def test_session_has_the_status_of_its_main_agents_last_step(last_span_keys, expected):
    spans = [make_span(0, error=True), make_span(1, **last_span_keys), make_span(2, agent="sub", error=True)]
    bundle = build_bundle_tree(make_report(spans))
    assert bundle["totals"]["status"] == expected
    assert bundle["nodes"][0]["status"] == expected


@pytest.fixture
def long_session_bundle():
    """The bundle of 15 turns of 100 spans each, of which only the last span failed."""
    spans = [make_span(i, kind="prompt") if i % 100 == 0 else make_span(i, parent=i - i % 100) for i in range(1500)]
    spans[-1]["error"] = True
    return build_bundle_tree(make_report(spans))


def test_long_session_keeps_a_connected_tree_of_1000_steps(long_session_bundle):
    step_ids = {step["id"] for step in long_session_bundle["nodes"]}
    assert len(step_ids) == 1000
    assert len(long_session_bundle["edges"]) == 999
    assert long_session_bundle["limits"]["nodes_omitted"] == 501
    assert {step["parent_id"] for step in long_session_bundle["nodes"][1:]} <= step_ids


def test_long_session_keeps_late_failures_and_prompts(long_session_bundle):
    assert {"span-1499", "span-1300"} <= {step["id"] for step in long_session_bundle["nodes"]}


def test_totals_of_a_long_session_cover_the_omitted_steps(long_session_bundle):
    assert long_session_bundle["totals"]["steps"] == 1501
    # The report has no replies, so the status of its 15 turns is unknown.
    assert long_session_bundle["totals"]["status_counts"] == {"succeeded": 1484, "unknown": 15, "failed": 2}


def test_long_bundle_keeps_the_steps_nearest_the_root_in_source_order():
    chain = [make_node(str(depth), str(depth - 1) if depth else None) for depth in reversed(range(1200))]
    source = make_bundle(chain, "0", limits={"max_nodes": 5000, "nodes_omitted": 7})
    expected_totals = dict(source["totals"])
    bundle = build_bundle_tree(source)
    assert [step["id"] for step in bundle["nodes"]] == [str(depth) for depth in reversed(range(1000))]
    assert bundle["limits"] == {"preview_limit_bytes": 2048, "max_nodes": 1000, "nodes_omitted": 207}
    assert bundle["totals"] == expected_totals
    assert len(bundle["edges"]) == 999


@given(st.lists(st.integers(0, 25), max_size=20), st.lists(st.integers(0, 19)), st.integers(1, 20))
def test_selected_steps_reach_the_limit_and_include_their_parents(parent_ids, preferred, max_count):
    parents = {step: parent for step, (parent, _) in build_forest(dict(enumerate(parent_ids))).items()}
    selected = select_steps(parents, [step for step in preferred if step in parents], max_count)
    assert len(selected) == min(max_count, len(parent_ids))
    assert {parents[step] for step in selected} <= {None, *selected}


def test_unknown_keys_of_a_bundle_are_kept_and_screened(share_json):
    source = make_bundle([make_node("a", later=[TOKEN]), make_node("b", "a")], "a", future={"x": 1})
    source["edges"][0]["weight"] = 2
    bundle = share_json(save_json(Path("b.json"), source))
    assert bundle["future"] == {"x": 1}
    assert bundle["edges"][0]["weight"] == 2
    assert bundle["nodes"][0]["later"][0].startswith("[masked:")


def test_zero_cost_and_unknown_cost_stay_distinct(share_json):
    source = make_bundle([make_node("a", cost_usd=0), make_node("b", "a")], "a")
    bundle = share_json(save_json(Path("b.json"), source))
    assert [step["cost_usd"] for step in bundle["nodes"]] == [0, None]
    assert bundle["totals"]["cost_usd"] is None


def test_control_characters_and_ansi_escapes_are_removed():
    text = "\x1b[32mok\x1b[0m\x00\x9b a\u202eb\u200bc\r\n\tمی\u200cخواهم"
    node = make_node("a", output_preview=make_preview("available", text))
    bundle = build_bundle_tree(make_bundle([node], title="t\u2066", later=["\x07x"]))
    assert bundle["nodes"][0]["output_preview"]["text"] == "ok abc\n\tمی\u200cخواهم"
    assert bundle["title"] == "t"
    assert bundle["later"] == ["x"]


@pytest.mark.parametrize("separator", ["\u200b", "\x1b[1m", "\x00", "\r"])
def test_removing_control_characters_does_not_reassemble_a_secret(runshelf, separator):
    call = make_span(0, args=make_args(command=TOKEN[:9] + separator + TOKEN[9:]))
    assert TOKEN[9:20].encode() not in runshelf("share", save_json(Path("r.json"), make_report([call])), "-o", "-").out


def test_preview_truncation_leaves_no_part_of_a_secret(runshelf):
    call = make_span(0, content=make_output_content("x " * 1010 + TOKEN))
    assert TOKEN[9:20].encode() not in runshelf("share", save_json(Path("r.json"), make_report([call])), "-o", "-").out


@pytest.mark.parametrize("output_format", ["html", "json"])
@pytest.mark.parametrize("source_kind", ["log", "bundle"])
def test_redaction_leaves_no_payload_of_a_session(runshelf, output_format, source_kind):
    source = make_log().add_tool_use("t4", "zq tool <b>", {}).save(Path())
    if source_kind == "bundle":
        runshelf("share", source, "-o", "b.json")
        source = "b.json"
    assert b"zq" in runshelf("share", source, "--format", output_format, "-o", "-").out
    redacted = runshelf("share", source, "--redact", "--format", output_format, "-o", "-").out
    # A base64 hash in the page's policy can contain any two letters.
    assert b"zq" not in re.sub(rb"sha256-[^']+", b"", redacted)


def test_redaction_changes_only_labels_and_previews(share_json, session_bundle):
    redacted = share_json("s1.jsonl", "--redact")
    assert redacted["redacted"] is True
    assert redacted["edges"] == session_bundle["edges"]
    assert redacted["totals"] == session_bundle["totals"]
    for original_step, redacted_step in zip(session_bundle["nodes"], redacted["nodes"], strict=True):
        changed_keys = {key for key in original_step if original_step[key] != redacted_step[key]}
        assert changed_keys <= {"label", "input_preview", "output_preview", "error_preview"}


def test_redaction_distinguishes_redacted_from_absent_previews(share_json):
    _, prompt, failed_call, *_ = share_json(make_log().save(Path()), "--redact")["nodes"]
    assert failed_call["error_preview"] == make_preview("redacted")
    assert prompt["error_preview"] == make_preview("absent")


def test_redaction_keeps_names_that_repeat_an_atfgraph_target():
    bundle = build_bundle_tree(make_bundle(), redact=True)
    assert bundle["nodes"][0]["target"] == "orders.plan"
    assert bundle["nodes"][0]["label"] == "orders"
    assert bundle["title"] == "path of orders.plan"


@pytest.fixture
def redacted_free_text_bundle():
    """The redaction of a bundle that has text starting with `zq` in every string field, and in unknown keys."""
    keys = ("step_id", "target", "label", "capability", "version", "kind", "status", "error_code", "model", "future")
    node = make_node("zq id", **dict.fromkeys(keys, "zq text"), input_preview=make_preview("absent", "zq", future="zq"))
    header = {"title": "zq", "notes": ["zq"], "product": "zq", "generated_at": "zq x", "zq": 1}
    source = make_bundle([node, make_node("b", "zq id")], "zq id", **header)
    source["totals"]["zq"] = source["limits"]["zq"] = source["edges"][0]["zq"] = T0
    return build_bundle_tree(source, redact=True)


def test_redaction_drops_free_text_and_unknown_keys(redacted_free_text_bundle):
    assert "zq" not in json.dumps(redacted_free_text_bundle)


def test_redaction_hashes_a_free_text_id_consistently(redacted_free_text_bundle):
    root, child = redacted_free_text_bundle["nodes"]
    assert redacted_free_text_bundle["root_id"] == root["id"]
    assert child["parent_id"] == root["id"]
    assert redacted_free_text_bundle["edges"][0]["from"] == root["id"]
