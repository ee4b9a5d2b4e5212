"""The options of `report`, `trace` and `share`, and the matching Python API."""

import json
from pathlib import Path

import pytest

import runshelf as api

from support.archive import write_text_file
from support.credentials import make_github_token, make_random_text
from support.documents import make_bundle, make_report, make_span, save_json
from support.logs import ClaudeLog

FROM_JSON = ("report", "--format", "html", "--from-json")
TOKEN = make_github_token()


@pytest.fixture
def report_path():
    return save_json(Path("r.json"), make_report())


@pytest.fixture
def report_with_token():
    return save_json(Path("secret.json"), make_report([make_span(0, kind="prompt", name=f"Use {TOKEN}")]))


def test_report_keeps_and_screens_unknown_keys(runshelf):
    path = save_json(Path("r.json"), make_report(extra={"note": TOKEN}))
    assert json.loads(runshelf("report", path).out)["extra"]["note"].startswith("[masked:")


def test_no_screen_leaves_secrets_in_a_report(runshelf):
    path = save_json(Path("r.json"), make_report(extra={"note": TOKEN}))
    assert json.loads(runshelf("report", path, "--no-screen").out)["extra"]["note"] == TOKEN


@pytest.mark.parametrize(
    ("options", "prefix"),
    [("run.html", b"<"), ("RUN.HTM", b"<"), ("run.md", b"#"), ("run.txt", b"{"), ("run.html --format json", b"{")],
)
def test_report_format_defaults_to_the_output_suffix(runshelf, report_path, options, prefix):
    runshelf("report", report_path, "-o", *options.split())
    assert Path(options.split()[0]).read_bytes().startswith(prefix)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--detail full", "--detail applies only to Markdown"),
        ("--format md --images", "takes no --images"),
        ("--format md --phases r.json", "takes no --phases"),
        ("--turns 1 --phases r.json", "takes no --phases"),
    ],
)
def test_report_refuses_an_option_without_effect(runshelf, report_path, options, message):
    assert message in runshelf("report", report_path, *options.split(), status=2).err


@pytest.mark.parametrize("tree", [make_report(), make_bundle()], ids=["report", "bundle"])
def test_path_standard_input_and_python_api_render_the_same_page(runshelf, tree):
    path = save_json(Path("d.json"), tree)
    page = runshelf(*FROM_JSON, path).out
    assert page.lower().startswith(b"<!doctype html>")
    assert runshelf(*FROM_JSON, "-", stdin=path.read_bytes()).out == page
    for document in (path, path.read_bytes(), tree):
        assert api.render(document) == page


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--max-bytes 0", "takes no --max-bytes"),
        ("--phases r.json", "takes no --phases"),
        ("--turns 1", "takes no --turns"),
        ("r.json", "takes no SOURCE"),
        ("-s s1", "takes no --session"),
        ("-p .", "takes no --project"),
        ("--format json", "--from-json renders a page"),
    ],
)
def test_from_json_refuses_options_that_select_or_alter_the_document(runshelf, report_path, options, message):
    assert message in runshelf(*FROM_JSON, report_path, *options.split(), status=2).err


def test_from_json_reads_settings_only_with_config(runshelf, report_path):
    write_text_file("site.toml", '[screen]\nliterals = ["the parser"]\n')
    assert b"Fix the parser" in runshelf(*FROM_JSON, report_path).out
    assert "$.spans[0]" in runshelf(*FROM_JSON, report_path, "--config", "site.toml", status=1).err


def test_from_json_refuses_a_credential_without_printing_it(runshelf, report_with_token):
    error = runshelf(*FROM_JSON, report_with_token, "-o", "page.html", status=1).err
    for expected in ("secret.json", "$.spans[0].name", "runshelf screen", "--no-screen"):
        assert expected in error
    assert TOKEN not in error
    assert not Path("page.html").exists()


def test_from_json_renders_a_credential_with_no_screen(runshelf, report_with_token):
    assert TOKEN.encode() in runshelf(*FROM_JSON, report_with_token, "--no-screen").out


def test_python_render_refuses_a_credential(report_with_token):
    with pytest.raises(api.Refusal, match="credentials"):
        api.render(json.loads(report_with_token.read_bytes()))


def test_from_json_does_not_mask_a_home_path(runshelf):
    path = save_json(Path("d.json"), make_report([make_span(0, kind="prompt", name="Open /home/someone/a")]))
    assert b"/home/someone/a" in runshelf(*FROM_JSON, path).out


def test_python_build_matches_the_command(runshelf):
    def read_pages(directory):
        return {path.relative_to(directory): path.read_bytes() for path in Path(directory).rglob("*.html")}

    save_json(Path("content/r.json"), make_report())
    runshelf("build")
    api.build("content", "site")
    assert read_pages("site") == read_pages("public")
    assert Path("sessions/s1/report.html") in read_pages("site")


@pytest.mark.parametrize(("command", "file_name"), [("share", "path-s1.html"), ("screen", "r.json")])
def test_output_with_a_trailing_slash_is_a_directory(runshelf, report_path, command, file_name):
    runshelf(command, report_path, "-o", "new/")
    assert [path.name for path in Path("new").iterdir()] == [file_name]


@pytest.mark.parametrize("command", ["report", "trace"])
def test_command_without_a_default_file_name_refuses_a_directory(runshelf, report_path, command):
    assert "names a directory" in runshelf(command, report_path, "-o", "new/", status=2).err
    assert not Path("new").exists()


def test_excerpt_without_the_evidence_for_an_id_is_accepted_by_from_json(runshelf):
    value = make_random_text(24)
    log = ClaudeLog()
    log.add_user(f'"nodeId": "{value}"')
    log.add_user(f"Open {value} now")
    runshelf("report", log.save(Path("logs")), "--turns", "2", "-o", "excerpt.json")
    runshelf(*FROM_JSON, "excerpt.json")
    assert "Open [masked:random] now" in Path("excerpt.json").read_text()
