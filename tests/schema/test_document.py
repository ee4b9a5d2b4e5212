import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runshelf.common.errors import Refusal
from runshelf.schema.document import NotADocumentError, parse_document, serialize_document, validate_document

from support.documents import make_bundle, make_report, make_span


def encode_json(tree):
    return json.dumps(tree).encode()


@pytest.mark.parametrize(
    ("tree", "start_tag"),
    [
        (make_report(), '<script id="report-data" type="application/json">'),
        (make_report(), "<SCRIPT type=application/json id=report-data>"),
        (make_bundle(), '<script type="application/json" id="atfgraph-path-bundle">'),
    ],
)
def test_embedded_document_is_read_from_a_page(tree, start_tag):
    page = f"<!doctype html><script>find('report-data')</script>{start_tag}{json.dumps(tree)}</script><p>"
    assert parse_document(page.encode()).tree == tree
    with pytest.raises(Refusal, match="cut short"):
        parse_document(page[:-30].encode())


@pytest.mark.parametrize("data", [b"[]", b'{"name": "x"}', b"<html><p>report-data</p>"])
def test_other_files_are_not_documents(data):
    with pytest.raises(NotADocumentError):
        parse_document(data)


def test_span_without_args_and_content_is_valid():
    span_tree = {key: value for key, value in make_span(0).items() if key not in ("args", "content")}
    (span,) = parse_document(encode_json(make_report([span_tree]))).model.spans
    assert (span.args, span.content) == ([], None)


@pytest.mark.parametrize(
    ("tree", "message"),
    [
        (
            make_report([make_span(0), make_span(1, end_ms="soon")]),
            "$.spans[1].end_ms: expected `int | null`, got `str`",
        ),
        (make_report(schema_version=2), "$.schema_version: version 2 is newer"),
        ({"schema_version": 2, "session_id": "s1", "calls": []}, "$.schema_version: version 2 is newer"),
        (make_report(runshelf={"version": 4}), "$.runshelf.version: version 4 is newer"),
        (make_bundle(bundle_version=2), "$.bundle_version: version 2 is newer"),
        (make_report(x=float("nan")), "not valid JSON: invalid character at line 1, column "),
    ],
)
def test_refusal_names_the_json_path_and_the_cause(tree, message):
    with pytest.raises(Refusal) as refusal:
        parse_document(encode_json(tree))
    assert message in str(refusal.value)


def test_only_lone_surrogates_are_replaced():
    assert parse_document(encode_json(make_report(x="😀 \ud83d \\ud83d"))).tree["x"] == "😀 \ufffd \\ud83d"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ('{\n "é": 1 2}'.encode(), "at line 2, column "),
        (b'{"a": [1', "cut short"),
        (b" ", "empty"),
        (b'{"a": 1e999}', "not a finite number"),
        ('{"a": "é"}'.encode("latin-1"), "save it as UTF-8"),
        (b"[" * 1_000_000, "nested too deeply"),
    ],
    ids=range(6),
)
def test_invalid_json_is_refused_with_the_cause(data, message):
    with pytest.raises(Refusal, match=message):
        parse_document(data)


JSON_VALUES = st.recursive(
    st.none() | st.integers(-9, 9) | st.text(max_size=4),
    lambda children: st.lists(children, max_size=3) | st.dictionaries(st.text(max_size=3), children, max_size=3),
    max_leaves=8,
)


@given(st.dictionaries(st.text(max_size=3), JSON_VALUES, max_size=3))
def test_serialization_preserves_the_tree_and_computes_its_digest(unknown_keys):
    tree = make_report([make_span(0) | {"x": unknown_keys}], runshelf=unknown_keys | {"version": 3}) | unknown_keys
    data, digest = serialize_document(tree)
    assert json.loads(data) == tree
    assert digest == validate_document(tree).compute_digest()


def test_each_span_is_serialized_on_its_own_line():
    spans = [make_span(0), make_span(1)]
    lines = serialize_document(make_report(spans)).data.splitlines()
    start = lines.index(b'"spans":[') + 1
    assert [json.loads(line.removesuffix(b",")) for line in lines[start : start + 2]] == spans
