"""`runshelf screen`."""

import json
from pathlib import Path

import pytest

from support.archive import read_files
from support.credentials import make_github_token
from support.documents import make_bundle, make_output_content, make_report, make_span, save_json
from support.logs import ClaudeLog

TOKEN = make_github_token()
MASK = "[masked:github-token]"


def make_leaky_report(text=TOKEN):
    return make_report([make_span(0, content=make_output_content("ok", text))], unknown={"kept": 1.5})


@pytest.fixture
def content():
    save_json(Path("content/demo/a.json"), make_leaky_report())
    save_json(Path("content/b.json"), make_bundle())
    save_json(Path("content/package.json"), {"token": TOKEN})
    Path("content/note.md").write_bytes(f"# Note\r\n\r\nUse {TOKEN} in /home/pat\r\n".encode())
    return Path("content")


def test_check_lists_findings_without_changing_files(runshelf, content):
    before = read_files(content)
    outcome = runshelf("screen", "--check", content, status=1)
    assert outcome.out.decode().splitlines() == [
        "content/demo/a.json: $.spans[0].content.lines[1]: github-token (#trace:0)",
        "content/note.md: line 3: github-token",
        "content/note.md: line 3: home-folder",
    ]
    assert "2 credentials, 1 home directory path and 0 items of personal data in 3 files" in outcome.err
    assert TOKEN not in outcome.err
    assert read_files(content) == before


def test_home_directory_does_not_fail_check(runshelf):
    assert (
        b"home-folder" in runshelf("screen", "--check", save_json(Path("a.json"), make_leaky_report("/home/pat"))).out
    )


def test_in_place_masking_keeps_indent_line_endings_and_mode(runshelf, content):
    document = content / "demo/a.json"
    document.write_text(json.dumps(make_leaky_report(), indent=4) + "\n")
    document.chmod(0o600)
    before = read_files(content)
    runshelf("screen", content)
    assert read_files(content) == before | {
        "demo/a.json": before["demo/a.json"].replace(TOKEN.encode(), MASK.encode()),
        "note.md": f"# Note\r\n\r\nUse {MASK} in ~\r\n".encode(),
    }
    assert document.stat().st_mode & 0o777 == 0o600
    assert runshelf("screen", "--check", content).out == b""


def test_copies_keep_relative_paths_and_originals_are_unchanged(runshelf, content):
    before = read_files(content)
    runshelf("screen", content, "-o", "clean")
    copies = read_files(Path("clean"))
    assert copies.keys() == {"demo/a.json", "b.json", "note.md"}
    assert json.loads(copies["demo/a.json"]) == make_leaky_report(MASK)
    assert read_files(content) == before


def test_standard_input_is_masked_to_standard_output(runshelf):
    assert json.loads(
        runshelf("screen", "-", stdin=json.dumps(make_leaky_report()).encode("utf-16")).out
    ) == make_leaky_report(MASK)


def test_copy_never_overwrites_an_input_or_another_copy(runshelf):
    first_path, second_path = (
        save_json(Path("one/a.json"), make_leaky_report()),
        save_json(Path("two/a.json"), make_bundle()),
    )
    before = read_files(Path())
    assert "would replace" in runshelf("screen", first_path, second_path, "-o", "clean", status=1).err
    assert "would replace" in runshelf("screen", first_path, second_path, "-o", "two", status=1).err
    assert "must be a directory" in runshelf("screen", "one", "-o", second_path, status=1).err
    assert read_files(Path()) == before


def test_log_and_invalid_json_are_refused_and_other_files_are_masked(runshelf, content):
    log = ClaudeLog().add_user(TOKEN).save(content)
    (content / "broken.json").write_text('{"schema_version": 1, ')
    original_log = log.read_bytes()
    errors = runshelf("screen", content, status=1).err
    assert "broken.json: not valid JSON" in errors
    assert "runshelf import" in errors
    assert log.read_bytes() == original_log
    assert MASK in (content / "demo/a.json").read_text()


def test_html_page_is_not_masked_in_place(runshelf):
    page = Path("page.html")
    page.write_text(
        html := f'<html><script id="report-data" type="application/json">{json.dumps(make_leaky_report())}</script>'
    )
    assert "-o FILE.json" in runshelf("screen", page, status=1).err
    runshelf("screen", page, "-o", "clean.json")
    assert json.loads(Path("clean.json").read_text()) == make_leaky_report(MASK)
    assert page.read_text() == html


def test_renamed_copy_of_a_page_does_not_replace_a_stored_document(runshelf):
    stored = save_json(Path("content/page.html.json"), make_bundle())
    Path("page.html").write_text(f'<html><script id="report-data">{json.dumps(make_leaky_report())}</script>')
    assert "a stored file" in runshelf("screen", "page.html", "-o", "content/page.html", status=1).err
    assert json.loads(stored.read_text()) == make_bundle()


def test_import_keeps_updating_a_document_screened_with_new_settings(runshelf):
    log = ClaudeLog().add_user("Ship it for Acme")
    runshelf("import", log.save(Path("logs")))
    Path("other.toml").write_text('[screen]\nliterals = ["Acme"]\ndrop = ["replies"]\n')
    runshelf("screen", "content", "--config", "other.toml")
    runshelf("import", log.add_reply("Shipped").save(Path("logs")), "--config", "other.toml")
    (stored,) = Path("content").glob("*/s1.json")
    assert "Acme" not in stored.read_text()
    assert "Shipped" in stored.read_text()


def test_pattern_keeps_front_matter_keys_and_syntax(runshelf):
    Path("site.toml").write_text("[screen]\npatterns = ['draft|true|\\+', 'by .*']\n")
    note = Path("note.md")
    note.write_text('+++\ntitle = "A draft by Pat"\n"draft" = true # by Pat\n+++\nA draft\n')
    expected = '+++\ntitle = "A {0} {0}"\n"draft" = true # {0}\n+++\nA {0}\n'.format("[masked:pattern]")
    runshelf("screen", note)
    assert note.read_text() == expected
    runshelf("screen", "--check", note)


def test_draft_note_still_excludes_session_with_masked_id(runshelf):
    Path("site.toml").write_text('[screen]\nliterals = ["nightjar"]\n')
    save_json(Path("content/a.json"), make_report(session_id="nightjar-1"))
    save_json(Path("content/b.json"), make_report(session_id="shown"))
    Path("content/note.md").write_text('+++\ndraft = true\nsession = "nightjar-1"\n+++\n')
    runshelf("screen", "content")
    runshelf("build")
    assert "nightjar" not in Path("content/note.md").read_text()
    assert [path.name for path in Path("public/sessions").iterdir()] == ["shown"]
