"""What `[exclude]` keeps out of the content directory."""

from pathlib import Path

import pytest

from runshelf.importer import jobs

from support.archive import read_all_text, write_text_file
from support.documents import make_report, save_json
from support.imports import LOG_DIRECTORY, STORED_PATH, list_documents, make_grown_log, make_short_log, read_stored
from support.logs import ClaudeLog

SESSION_ID = "4b1d0c9e-0000-4000-8000-000000000001"


def save_session_and_its_resumption():
    first = ClaudeLog("first").add_user("osprey").add_reply("Done.")
    first.save(LOG_DIRECTORY)
    resumed = ClaudeLog("resumed", start_ms=first.now)
    resumed.lines = [line | {"sessionId": "resumed"} for line in first.lines]
    resumed.add_user("More").save(LOG_DIRECTORY)


def test_excluded_sessions_and_projects_are_not_stored(runshelf):
    write_text_file("site.toml", '[exclude]\nsessions = ["s2"]\nprojects = ["priv*"]\n')
    for log in (make_short_log(), ClaudeLog("s2").add_user("Go"), ClaudeLog("s3", cwd="/srv/private").add_user("Go")):
        log.save(LOG_DIRECTORY)
    assert "2 excluded" in runshelf("import", LOG_DIRECTORY).err
    assert list_documents() == ["demo/s1.json"]


def test_excluded_project_covers_its_subdirectories(import_log):
    write_text_file("site.toml", 'exclude.projects = ["payroll"]')
    assert "1 excluded" in import_log(ClaudeLog(cwd="/srv/payroll/web").add_user("osprey"))
    assert "osprey" not in read_all_text("content")


def test_session_that_resumes_an_excluded_one_is_not_stored(runshelf):
    save_session_and_its_resumption()
    write_text_file("site.toml", 'exclude.sessions = ["first"]')
    assert "resumed shares history with first" in runshelf("import", LOG_DIRECTORY).err
    assert "osprey" not in read_all_text("content")


def test_allowed_session_is_stored_although_it_resumes_an_excluded_one(runshelf):
    save_session_and_its_resumption()
    write_text_file("site.toml", 'exclude = { sessions = ["first"], allow = ["resumed"] }')
    runshelf("import", LOG_DIRECTORY)
    assert list_documents() == ["demo/resumed.json"]


@pytest.mark.parametrize("entry", ["4b1d0c", f"{SESSION_ID}.jsonl", "*"])
def test_mistyped_exclusion_is_refused_before_anything_is_written(import_log, entry):
    write_text_file("site.toml", f'exclude.sessions = ["{entry}"]')
    make_short_log().save(LOG_DIRECTORY)
    assert "exclude.sessions" in import_log(ClaudeLog(SESSION_ID).add_user("osprey"), status=1)
    assert not Path("content").exists()


def test_mistyped_exclusion_of_a_report_is_refused(runshelf):
    write_text_file("site.toml", 'exclude.sessions = ["4b1d0c"]')
    path = save_json(Path("report.json"), make_report(session_id=SESSION_ID))
    assert f'did you mean "{SESSION_ID}"' in runshelf("import", path, status=1).err
    assert list_documents() == []


def test_edit_made_while_a_save_is_staged_is_kept(import_log, monkeypatch):
    write_text_file("site.toml", 'exclude.sessions = ["other"]')
    import_log(make_short_log())
    apply_staged_saves = jobs.apply_staged_saves

    def edit_then_apply(*arguments):
        save_json(STORED_PATH, read_stored() | {"custom": 1})
        return apply_staged_saves(*arguments)

    monkeypatch.setattr(jobs, "apply_staged_saves", edit_then_apply)
    assert "left as edited" in import_log(make_grown_log())
    assert read_stored()["custom"] == 1
