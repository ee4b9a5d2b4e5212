"""Each directory in stored/ is a site as one format version wrote it. They never change: a new format adds one."""

import json
import shutil
from pathlib import Path

import pytest

from runshelf.schema.document import parse_document
from runshelf.schema.extras import EXTRAS_VERSION
from runshelf.schema.images import load_images

from support.documents import save_json
from support.imports import STORED_PATH, read_stored
from support.logs import ClaudeLog

SITES = sorted((Path(__file__).parent / "stored").iterdir())
INLINE_IMAGE = {"media_type": "image/png", "data": "AAAA"}


@pytest.fixture(params=SITES, ids=lambda path: path.name, autouse=True)
def site(request, tmp_path):
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)


def load_stored_document():
    return load_images(parse_document(STORED_PATH.read_bytes()), STORED_PATH)


def make_later_log():
    return ClaudeLog(start_ms=1_800_000_000_000).add_user("More", uuid="new")


def test_every_format_version_has_a_site():
    assert [path.name for path in SITES] == [f"version-{number}" for number in range(1, EXTRAS_VERSION + 1)]


def test_site_builds_with_its_settings_and_note(runshelf):
    runshelf("build")
    index = Path("public/sessions/s1/index.html").read_text()
    for text in ("The stored site", "The stored title", "The stored note", "kept"):
        assert text in index


def test_published_report_has_all_stored_content(runshelf):
    runshelf("build")
    expected = read_stored() | {"truncated": ["read_text"]}
    expected["runshelf"]["spans"][0]["images"] = [INLINE_IMAGE]
    assert json.loads(Path("public/sessions/s1/report.json").read_bytes()) == expected


def test_extras_are_parsed():
    extras = load_stored_document().model.runshelf
    assert [message.text for message in extras.messages] == ["the thinking", "the summary", "the reply"]
    assert extras.spans[0].images[0].data == "AAAA"
    assert extras.spans[2].saved == ["the saved output"]
    assert extras.spans[3].answers == ["the answer"]
    assert sum(response.output for response in extras.responses) == 10


def test_document_grows_with_its_log(import_log):
    expected = read_stored()["spans"]
    import_log(make_later_log())
    *kept_spans, new_span = read_stored()["spans"]
    assert kept_spans == expected
    assert (new_span["i"], new_span["name"]) == (4, "More")


def test_import_migrates_the_document_and_keeps_every_span_number(import_log):
    expected = [(span["i"], span["tool"]) for span in read_stored()["spans"]]
    log = ClaudeLog(start_ms=1_790_000_001_000).add_user("the prompt", uuid="s1-u1")
    log.now += 3000
    import_log(log.add_tool_use("s1-t5", "Bash", {"command": "make"}).add_tool_result("s1-t5"))
    tree = read_stored()
    assert [(span["i"], span["tool"]) for span in tree["spans"]] == expected
    assert tree["runshelf"]["version"] == EXTRAS_VERSION
    assert [extras.get("action") for extras in tree["runshelf"]["spans"]] == [None, "edit", "run", "delegate"]


@pytest.mark.parametrize("source", ["logs", "content"])
def test_import_moves_inline_images_to_files(runshelf, source):
    make_later_log().save(Path("logs"))
    runshelf("import", source)
    assert "AAAA" not in STORED_PATH.read_text()
    assert read_stored()["runshelf"]["version"] == EXTRAS_VERSION
    assert load_stored_document().tree["runshelf"]["spans"][0]["images"] == [INLINE_IMAGE]


def test_moving_images_is_not_an_edit(runshelf, import_log):
    runshelf("import", "content")
    assert "1 updated" in import_log(make_later_log())


def test_moving_images_keeps_an_edit(runshelf, import_log):
    save_json(STORED_PATH, read_stored() | {"custom": 1})
    runshelf("import", "content")
    assert "AAAA" not in STORED_PATH.read_text()
    assert "left as edited" in import_log(make_later_log())
