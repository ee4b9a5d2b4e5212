"""Masking every string of a report or a bundle, while its structure stays valid."""

import json

import pytest

from runshelf.config.settings import ScreeningSettings
from runshelf.screening import get_screener

from support.credentials import make_github_token, make_private_key_lines, make_random_text
from support.documents import (
    make_args,
    make_bundle,
    make_change_content,
    make_node,
    make_output_content,
    make_preview,
    make_read_content,
    make_report,
    make_span,
)
from support.screening import iter_string_locations, make_extras, make_report_with_all_content, mask_document

TOKEN = make_github_token()
ENV_MASK = "[masked:env-value]"
SCHEMA_VALUE_KEYS = ("type", "status", "state", "depth", "generated_at", "media_type", "data")


@pytest.mark.parametrize("make_document", [make_report_with_all_content, make_bundle])
def test_token_is_masked_in_every_string(make_document):
    string_count = len(list(iter_string_locations(make_document())))
    for index in range(string_count):
        tree = make_document()
        container, key = list(iter_string_locations(tree))[index]
        container[key] += f" {TOKEN}"
        assert [finding.kind for finding in mask_document(tree)] == ["github-token"], key
        assert TOKEN[4:12] not in json.dumps(tree)


def make_report_with_unknown_keys():
    unknown = {"password": "hunter", TOKEN: [1, {"/home/ann": "a", "/home/bob": "b", "~": "c"}], "plain": None}
    return make_report([make_span(0, unknown=unknown)])


def test_unknown_keys_are_kept_in_order_and_screened():
    tree = make_report_with_unknown_keys()
    mask_document(tree)
    unknown = tree["spans"][0]["unknown"]
    first_key, token_key, last_key = unknown
    assert (first_key, last_key) == ("password", "plain")
    assert unknown["password"] == "[masked:password]"
    assert unknown["plain"] is None
    assert token_key.startswith("[masked:github-token-")
    assert list(unknown[token_key][1].values()) == ["a", "b", "c"]


def test_finding_paths_show_keys_in_masked_form():
    findings = mask_document(make_report_with_unknown_keys())
    assert ("$.spans[0].unknown.password", "password", 0) in findings
    assert [finding.path for finding in findings if TOKEN in finding.path or "ann" in finding.path] == []


def test_argument_is_classified_by_its_key():
    args = make_args(password="hunter", max_tokens="4096", Authorization="Bearer abc123")
    tree = make_report([make_span(0, args=args)])
    mask_document(tree)
    assert tree["spans"][0]["args"] == make_args(
        password="[masked:password]", max_tokens="4096", Authorization="Bearer [masked:authorization]"
    )


def test_masked_ids_stay_distinct_and_references_resolve():
    root_id, child_id = make_github_token(1), make_github_token(2)
    tree = make_bundle([make_node(root_id), make_node(child_id, root_id)], root_id=root_id)
    mask_document(tree)
    root, child = tree["nodes"]
    assert root["id"] != child["id"]
    assert tree["root_id"] == root["id"]
    assert child["parent_id"] == root["id"]
    assert tree["edges"] == [{"from": root["id"], "to": child["id"]}]


@pytest.mark.parametrize("make_document", [make_report_with_all_content, make_bundle])
def test_catch_all_pattern_keeps_schema_values(make_document):
    def list_schema_values(tree):
        return [(key, container[key]) for container, key in iter_string_locations(tree) if key in SCHEMA_VALUE_KEYS]

    tree = make_document()
    mask_document(tree, patterns=(r"\w+",))
    assert list_schema_values(tree) == list_schema_values(make_document())


def test_catch_all_pattern_keeps_span_kinds_and_symbol_references():
    tree = make_report_with_all_content()
    mask_document(tree, patterns=(r"\w+",))
    symbol = tree["files"][0]["symbols"][0]
    assert [span["kind"] for span in tree["spans"]] == ["prompt", "read", "write", "other"]
    assert symbol["reads"] == {tree["session_id"]: "full_body"}
    assert tree["spans"][1]["read"] == [[symbol["id"], "full_body"]]


def test_private_key_across_hunks_keeps_line_numbers():
    lines = make_private_key_lines()
    content = make_change_content(*(f"+{line}" for line in lines[:4]))
    content["hunks"] += make_change_content(*(f" {line}" for line in lines[4:8]), start=40)["hunks"]
    rest = make_change_content(*(f"-{line}" for line in [*lines[8:], "after"]))
    tree = make_report([make_span(0, content=content)], runshelf=make_extras([{"i": 0, "id": "t", "rest": rest}]))
    findings = mask_document(tree)
    assert [hunk["lines"] for hunk in content["hunks"]] == [
        [["+", lines[0]], ["+", "[masked:private-key]"], ["+", ""], ["+", ""]],
        [[" ", ""]] * 4,
    ]
    assert [text for _, text in rest["hunks"][0]["lines"]] == ["[masked:private-key]", *[""] * 5, lines[-1], "after"]
    assert findings[0].path == "$.spans[0].content.hunks[0].lines[1][1]"


def test_json_preview_stays_valid_json():
    key_lines = make_private_key_lines()
    output = json.dumps({"stdout": 'LOGIN=north\nPHRASE="a b"\n', "key": "\n".join(key_lines), "cwd": "C:\\Users\\pat"})
    input_preview = make_preview("available", json.dumps({"path": ".env"}))
    step = make_node("b1", input_preview=input_preview, output_preview=make_preview("available", output))
    mask_document(make_bundle([step]))
    assert json.loads(step["output_preview"]["text"]) == {
        "stdout": 'LOGIN=[masked:env-value-1]\nPHRASE="[masked:env-value-2]"\n',
        "key": "\n".join([key_lines[0], "[masked:private-key]", key_lines[-1]]),
        "cwd": "~",
    }


def test_nesting_deeper_than_recursion_limit_is_screened():
    root = innermost = []
    for _ in range(3000):
        innermost.append(innermost := [])
    innermost.append(TOKEN)
    assert len(get_screener(ScreeningSettings()).mask_tree(root)) == 1
    assert innermost == ["[masked:github-token]"]


def test_malformed_report_is_screened():
    span = {"i": [], "args": [1], "content": {"hunks": [{"lines": [[1, TOKEN]]}]}}
    assert len(get_screener(ScreeningSettings()).mask_tree({"session_id": [TOKEN], "spans": [span]})) == 2


@pytest.mark.parametrize("value", [3, None])
def test_scalar_has_no_findings(value):
    assert get_screener(ScreeningSettings()).mask_tree(value) == []


def test_generated_env_value_is_masked_in_other_calls():
    secret = make_random_text(20)
    other_call = make_span(1, name=f"Bash run {secret[:14]}…", content=make_output_content(f"x {secret}"))
    mask_document(make_report([make_span(0, file=".env", content=make_read_content(f"blob={secret}")), other_call]))
    assert other_call["name"] == f"Bash run {ENV_MASK}…"
    assert other_call["content"]["lines"] == [f"x {ENV_MASK}"]


@pytest.mark.parametrize("value", ["gpt-4o-mini-2024-07-18", "all-MiniLM-L6-v2", "ghcr.io/acme/api:v1.2.3"])
def test_name_in_env_file_is_kept_in_other_calls(value):
    other_call = make_span(1, name=value)
    mask_document(make_report([make_span(0, file=".env", content=make_read_content(f"MODEL={value}")), other_call]))
    assert other_call["name"] == value


def test_low_confidence_match_is_not_propagated():
    env_read = make_span(0, file=".env", content=make_read_content("MAILER_LOGIN=billing-service"))
    other_call = make_span(1, name="Restart billing-service")
    mask_document(make_report([env_read, other_call]))
    assert env_read["content"]["lines"] == [f"MAILER_LOGIN={ENV_MASK}"]
    assert other_call["name"] == "Restart billing-service"
