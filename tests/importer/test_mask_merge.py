"""Which masks a document has after its log is imported again."""

import shutil
from pathlib import Path

import pytest

from runshelf.importer.mask_merge import merge_masks

from support.archive import write_text_file
from support.documents import make_report, make_span, save_json
from support.imports import STORED_PATH, list_documents, read_stored
from support.logs import ClaudeLog

PASSWORD = "otter-lamp-47"
TOKEN = "q8Zr" + "T2vLx9Wm4KbN7pYd"


@pytest.mark.parametrize(
    ("stored", "incoming", "allowed", "expected"),
    [
        ("a [masked:x] b", "a one b", [], "a [masked:x] b"),
        ("a one b", "a [masked:x] b", [], "a [masked:x] b"),
        ("[masked:x] and two", "one and [masked:y]", [], "[masked:x] and [masked:y]"),
        ("[masked:x]two", "one[masked:y]", [], "[masked:x][masked:y]"),
        ("a [masked:x] b", "a one b", ["one"], "a one b"),
        ("[masked:x] and [masked:x]", "one and two", ["one"], "one and [masked:x]"),
        ("a [masked:x] b", "a one-more b", ["one"], "a [masked:x] b"),
        ("//[masked:x]:[masked:y]@h", "//one:two@h", ["one:two"], "//one:two@h"),
        (["[masked:x]", "two"], ["one", "[masked:y]"], ["one"], ["one", "[masked:y]"]),
        (["[masked:x]", "two"], ["one"], ["one"], ["[masked:x]", "two"]),
    ],
)
def test_masks_are_united_except_those_of_allowed_values(stored, incoming, allowed, expected):
    assert merge_masks(stored, incoming, allowed) == expected


def make_log_with_late_evidence():
    """Return a log whose first call prints `PASSWORD`, and whose second call shows that it is one."""
    log = ClaudeLog().add_call("Bash", {"command": "cat notes"}, f"{PASSWORD} API_TOKEN={TOKEN}")
    return log.add_call("Bash", {"command": f"export DB_PASSWORD={PASSWORD}"})


def test_secret_identified_by_a_later_line_is_masked_in_earlier_calls(import_log):
    log = make_log_with_late_evidence()
    log.lines = log.lines[:2]
    import_log(log)
    assert PASSWORD in STORED_PATH.read_text()
    import_log(make_log_with_late_evidence())
    assert PASSWORD not in STORED_PATH.read_text()


@pytest.mark.parametrize("config", ["", f'screen.allow = ["{TOKEN}"]', 'screen.literals = ["API_TOKEN"]'])
def test_mask_stays_after_the_log_loses_its_evidence(import_log, config):
    log = make_log_with_late_evidence()
    import_log(log)
    write_text_file("site.toml", config)
    log.lines = log.lines[:2]
    import_log(log)
    assert PASSWORD not in STORED_PATH.read_text()


@pytest.mark.parametrize("padding", [0, 60, 175], ids=["short", "truncated-prompt", "truncated-name"])
def test_allowed_value_is_restored_by_a_plain_import(runshelf, import_log, padding):
    text = f"{'x ' * (padding // 2)}API_TOKEN={TOKEN} DB_PASSWORD={PASSWORD} ./deploy --now"
    log = ClaudeLog().add_user(text).add_call("Bash", {"command": text}, text).add_reply(text)
    import_log(log)
    assert TOKEN not in STORED_PATH.read_text()
    write_text_file("site.toml", f'screen.allow = ["{TOKEN}"]')
    assert "1 updated" in runshelf("import", "logs").err
    restored = read_stored()
    assert restored["spans"][1]["args"][0]["value"].count(TOKEN) == 1
    assert PASSWORD not in STORED_PATH.read_text()
    shutil.rmtree("content")
    import_log(log)
    assert restored == read_stored()


def test_allowed_value_is_restored_in_an_imported_report(runshelf):
    path = save_json(Path("report.json"), make_report([make_span(0, detail=f"API_TOKEN={TOKEN}")]))
    runshelf("import", path)
    stored_path = Path("content", *list_documents())
    assert TOKEN not in stored_path.read_text()
    write_text_file("site.toml", f'screen.allow = ["{TOKEN}"]')
    runshelf("import", path)
    assert TOKEN in stored_path.read_text()


def test_removed_literal_stays_masked_until_forced(import_log):
    log = ClaudeLog().add_user("About Osprey")
    write_text_file("site.toml", 'screen.literals = ["Osprey"]')
    import_log(log)
    write_text_file("site.toml", "")
    import_log(log)
    assert "Osprey" not in STORED_PATH.read_text()
    import_log(log, "--force")
    assert "Osprey" in STORED_PATH.read_text()


def test_new_literal_is_masked_in_calls_that_the_log_has_lost(import_log):
    log = ClaudeLog().add_user("Go").add_user("About Osprey")
    import_log(log)
    write_text_file("site.toml", 'screen.literals = ["Osprey"]')
    log.lines = log.lines[:1]
    import_log(log)
    assert "Osprey" not in STORED_PATH.read_text()
