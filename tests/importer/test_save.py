"""Where documents are stored, and which stored files an import may replace."""

import json
import shutil
from pathlib import Path

import pytest

from support.archive import read_all_text
from support.documents import make_bundle, make_report, save_json
from support.imports import (
    LOG_DIRECTORY,
    PHASES,
    STORED_PATH,
    list_documents,
    make_grown_log,
    make_short_log,
    read_stored,
)
from support.logs import ClaudeLog

SECRET = "q8Zr" + "T2vLx9Wm4KbN7pYd"


def test_log_is_stored_screened_under_its_project(import_log):
    log = ClaudeLog(cwd="/home/someone/demo").add_call("Bash", {"command": f"API_TOKEN={SECRET} /home/someone/bin/go"})
    summary = import_log(log)
    assert "1 new" in summary
    assert "Masked" in summary
    assert list_documents() == ["demo/s1.json"]
    assert SECRET not in read_all_text("content")
    assert "someone" not in read_all_text("content")


def test_summary_counts_author_names_without_printing_them(import_log):
    output = (
        "commit 1111aaa\nAuthor: Robin Quill <robin@example.com>\n\ncommit 2222bbb\nAuthor: Sam Vane <s@example.com>"
    )
    summary = import_log(ClaudeLog().add_call("Bash", {"command": "git log"}, output))
    assert "Kept 2 author names in 1 document" in summary
    assert "Quill" not in summary
    assert "Robin Quill" in STORED_PATH.read_text()


def test_phases_are_refused_for_several_sessions(runshelf):
    make_short_log().save(LOG_DIRECTORY)
    ClaudeLog("s2").add_user("Go").save(LOG_DIRECTORY)
    phases_path = save_json(Path("phases.json"), PHASES)
    assert "one session" in runshelf("import", LOG_DIRECTORY, "--phases", phases_path, status=2).err
    runshelf("import", LOG_DIRECTORY, "--phases", phases_path, "-s", "s2")
    assert list_documents() == ["demo/s2.json"]


def test_deleted_document_stays_deleted_until_forced(import_log):
    import_log(make_short_log())
    STORED_PATH.unlink()
    assert "left deleted" in import_log(make_grown_log())
    assert not STORED_PATH.exists()
    import_log(make_grown_log(), "--force")
    assert len(read_stored()["spans"]) == 4


@pytest.mark.parametrize("has_manifest", [True, False])
def test_edited_document_is_kept_until_forced(import_log, has_manifest):
    import_log(make_short_log())
    edited_bytes = save_json(STORED_PATH, read_stored() | {"custom": 1}).read_bytes()
    if not has_manifest:
        shutil.rmtree("content/.runshelf")
    assert "1 unchanged" in import_log(make_short_log())
    assert "--force" in import_log(make_grown_log())
    assert STORED_PATH.read_bytes() == edited_bytes
    import_log(make_grown_log(), "--force")
    assert len(read_stored()["spans"]) == 4
    assert read_stored()["custom"] == 1


def test_reformatting_is_not_an_edit(import_log):
    import_log(make_short_log())
    STORED_PATH.write_text(json.dumps(read_stored(), indent=2, sort_keys=True), newline="\r\n")
    assert "1 updated" in import_log(make_grown_log())


def test_integral_cost_is_not_mistaken_for_an_edit(runshelf):
    steps = [{"step_id": 1, "source": "agent", "message": "One", "metrics": {"prompt_tokens": 5, "cost_usd": 2.0}}]
    trajectory = {"schema_version": "ATIF-v1.4", "session_id": "s1", "agent": {"name": "a"}, "steps": steps}
    runshelf("import", save_json(Path("trajectory.json"), trajectory), "--no-screen")
    stored = json.loads(Path("content", *list_documents()).read_bytes())
    assert stored["runshelf"]["responses"][0]["cost_usd"] == 2
    steps.append({"step_id": 2, "source": "user", "message": "Two"})
    assert "1 updated" in runshelf("import", save_json(Path("trajectory.json"), trajectory), "--no-screen").err


def test_missing_manifest_is_recreated_for_a_matching_document(import_log):
    import_log(make_short_log())
    shutil.rmtree("content/.runshelf")
    import_log(make_short_log())
    assert "1 updated" in import_log(make_grown_log())


def test_previous_version_is_updated_if_only_the_manifest_was_written(import_log):
    import_log(make_short_log())
    previous_bytes = STORED_PATH.read_bytes()
    import_log(make_grown_log())
    STORED_PATH.write_bytes(previous_bytes)
    assert "1 updated" in import_log(make_grown_log())


def test_invalid_document_is_never_overwritten(import_log):
    import_log(make_short_log())
    STORED_PATH.write_text('{"schema_version": 1, "spa')
    assert str(STORED_PATH) in import_log(make_short_log(), "--force", status=1)
    assert STORED_PATH.read_text() == '{"schema_version": 1, "spa'


def test_documents_of_different_origins_never_replace_each_other(runshelf, import_log):
    manual_bytes = save_json(STORED_PATH, make_report()).read_bytes()
    import_log(make_short_log())
    trees = [make_report(x=1), make_report(x=2), make_bundle(root_id="s1")]
    paths = [save_json(Path(f"{index}.json"), tree) for index, tree in enumerate(trees)]
    runshelf("import", *paths)
    assert "3 unchanged" in runshelf("import", *paths, "--force").err
    assert len(list_documents()) == 5
    assert STORED_PATH.read_bytes() == manual_bytes
    assert {json.loads(path.read_bytes())["x"] for path in STORED_PATH.parent.glob("s1.report-*")} == {1, 2}


def test_unsafe_ids_get_distinct_paths_inside_the_content_directory(runshelf, tmp_path):
    for index, session_id in enumerate(("../../x", "CON", "Ab", "aB")):
        ClaudeLog(session_id, cwd="/srv/..").add_user("Go").save(LOG_DIRECTORY, f"{index}.jsonl")
    runshelf("import", LOG_DIRECTORY)
    assert len({name.lower() for name in list_documents()}) == 4
    assert sorted(path.name for path in tmp_path.iterdir()) == ["content", "logs"]


def test_manifest_path_outside_the_content_directory_is_refused(import_log):
    import_log(make_short_log())
    manifest_path = Path("content/.runshelf/s1")
    save_json(manifest_path, json.loads(manifest_path.read_bytes()) | {"path": "../out.json"})
    assert "outside the content directory" in import_log(make_short_log(), "--force", status=1)


def test_symlinked_project_directory_is_refused(import_log, tmp_path):
    import_log(make_short_log())
    STORED_PATH.parent.rename("elsewhere")
    STORED_PATH.parent.symlink_to(tmp_path / "elsewhere")
    assert "symbolic link" in import_log(make_short_log(), "--force", status=1)


def test_document_over_the_github_limit_is_stored_with_a_warning(import_log, monkeypatch):
    assert "GitHub" not in import_log(make_short_log())
    monkeypatch.setattr("runshelf.common.github_limits.MAX_FILE_BYTES", STORED_PATH.stat().st_size)
    messages = import_log(make_grown_log())
    assert f"warning: {STORED_PATH}" in messages
    assert "GitHub refuses" in messages
    assert "1 updated" in messages
