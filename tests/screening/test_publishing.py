"""Removing images and the kinds of content in `screen.drop` before a document is published."""

import json

import pytest

from runshelf.config.settings import ScreeningSettings, Settings
from runshelf.schema.document import validate_document
from runshelf.screening import prepare_for_publishing

from support.credentials import make_github_token, make_random_text
from support.documents import make_args, make_bundle, make_read_content, make_report, make_span
from support.screening import iter_string_locations, make_extras, make_message, make_report_with_all_content

#: Base64 that contains something shaped like a Google API key.
IMAGE_DATA = "AA/AI" + "za" + make_random_text(37)
STRINGS_BY_DROPPED_KIND = {
    "thinking": ["hmm"],
    "replies": ["done"],
    "context": ["added"],
    "read_text": ["source", "more source"],
    "output": ["printed", "all printed", "answered", "it failed"],
    "diffs": ["old", "new", "newer"],
    "arguments": ["file_path"],
}


def prepare_tree(tree, *, images=False, drop=()):
    settings = Settings(images=images, screen=ScreeningSettings(drop=drop))
    return prepare_for_publishing(validate_document(tree), settings)[0]


def test_unchanged_document_is_returned_as_the_same_object():
    document = validate_document(make_report())
    assert prepare_for_publishing(document, Settings())[0] is document


@pytest.mark.parametrize(("images", "expected"), [(False, ""), (True, IMAGE_DATA)])
def test_attached_image_is_removed_or_kept_unmasked(images, expected):
    message = make_message("reply", make_github_token(), images=[{"media_type": "image/png", "data": IMAGE_DATA}])
    document = prepare_tree(make_report(runshelf=make_extras(messages=[message])), images=images)
    assert document.model.runshelf.messages[0].images[0].data == expected


@pytest.mark.parametrize(("images", "url"), [(False, "[masked:picture]"), (True, "data:image/png;base64,AAAA")])
def test_image_in_markdown_is_removed_or_kept(images, url):
    message = make_message("reply", "See ![it](data:image/png;base64,AAAA).")
    document = prepare_tree(make_report(runshelf=make_extras(messages=[message])), images=images)
    assert document.model.runshelf.messages[0].text == f"See ![it]({url})."


@pytest.mark.parametrize(
    "image", ["data:image/webp;base64,AAAA", "iVBORw0KGgo" + make_random_text(80), "/9j/4" + make_random_text(80)]
)
def test_image_in_argument_is_removed(image):
    document = prepare_tree(make_report([make_span(0, args=make_args(image=json.dumps({"data": image})))]))
    assert document.model.spans[0].args[0].value == '{"data": "[masked:picture]"}'


@pytest.mark.parametrize("kind", STRINGS_BY_DROPPED_KIND)
def test_drop_removes_only_its_kind_and_records_it(kind):
    document = prepare_tree(make_report_with_all_content(), drop=(kind,))
    remaining = {container[key] for container, key in iter_string_locations(document.tree)}
    removed = [text for texts in STRINGS_BY_DROPPED_KIND.values() for text in texts if text not in remaining]
    assert removed == STRINGS_BY_DROPPED_KIND[kind]
    assert document.model.truncated == [kind]


def test_dropped_arguments_are_removed_from_names_labels_and_instructions():
    spans = [
        make_span(0, kind="prompt", name="Fix it"),
        make_span(1, name="Bash · hidden", detail="Bash hidden", symbol="hidden", args=make_args(command="hidden")),
        make_span(2, tool="Grep", name='Search "hidden"', file="src"),
    ]
    extras = make_extras(messages=[make_message("instruction", "hidden")])
    tree = make_report(spans, agents=[{"id": "sub", "label": "hidden"}], runshelf=extras)
    document = prepare_tree(tree, drop=("arguments",))
    assert "hidden" not in json.dumps(document.tree)
    assert [span.name for span in document.model.spans] == ["Fix it", "Bash", "Grep src"]


@pytest.mark.parametrize(("dropped_kind", "message_kind"), [("output", "notice"), ("context", "summary")])
def test_drop_removes_messages_that_contain_its_kind(dropped_kind, message_kind):
    messages = [make_message(message_kind, "hidden"), make_message("reply", "shown")]
    document = prepare_tree(make_report(runshelf=make_extras(messages=messages)), drop=(dropped_kind,))
    assert [message.text for message in document.model.runshelf.messages] == ["shown"]


def test_secret_in_dropped_content_is_masked_elsewhere():
    secret = make_random_text(20)
    spans = [make_span(0, file=".env", content=make_read_content(f"BLOB={secret}")), make_span(1, name=secret)]
    document = prepare_tree(make_report(spans), drop=("read_text",))
    assert document.model.spans[1].name == "[masked:env-value]"


def test_drop_redacts_bundle_output_and_adds_one_note():
    bundle = prepare_tree(make_bundle(), drop=("output", "thinking")).model
    assert {(step.output_preview.state, step.output_preview.text) for step in bundle.nodes} == {("redacted", None)}
    assert len(bundle.notes) == 1
