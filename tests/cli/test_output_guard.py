"""No command's output file replaces something that cannot be regenerated."""

import json
from pathlib import Path

import pytest

from support.archive import write_text_file
from support.documents import make_bundle, make_report, save_json
from support.logs import ClaudeLog

#: Each is followed by the output path.
COMMANDS = [
    "report r.json -o",
    "report --format html --from-json r.json -o",
    "trace r.json -o",
    "share r.json -o",
    "compare s1 s2 -o",
    "screen r.json -o",
]


@pytest.fixture(autouse=True)
def site(runshelf):
    """Create a site with two imported sessions, and a report `r.json` outside it."""
    for session_id in ("s1", "s2"):
        ClaudeLog(session_id).add_user("Fix the kiln").save(Path("logs"))
    runshelf("import", "logs", "--jobs", 1)
    write_text_file("site.toml", 'title = "Runs"')
    save_json(Path("r.json"), make_report(session_id="other"))


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    ("target", "description"),
    [
        ("site.toml", "a settings file"),
        ("content/demo/s2.json", "a stored file"),
        ("content/.runshelf/s2", "a stored file"),
        ("logs/s2.jsonl", "an agent's log"),
    ],
)
def test_protected_file_is_not_overwritten(runshelf, command, target, description):
    original = Path(target).read_bytes()
    assert description in runshelf(*command.split(), target, status=1).err
    assert Path(target).read_bytes() == original


@pytest.mark.parametrize("target", ["site.toml", "content/demo/s2.json"])
def test_protected_file_is_not_overwritten_through_a_symlink(runshelf, target):
    Path("link.html").symlink_to(target)
    assert "would destroy it" in runshelf("report", "r.json", "-o", "link.html", status=1).err


def test_note_is_not_overwritten(runshelf):
    write_text_file("content/review.md", "My notes")
    assert "a stored file" in runshelf("report", "r.json", "-o", "content/review.md", status=1).err


def test_theme_file_is_not_overwritten(runshelf):
    write_text_file("site.toml", 'theme = "mine"')
    write_text_file("themes/mine/templates/base.html", "<p>")
    assert "theme" in runshelf("trace", "r.json", "-o", "themes/mine/templates/base.html", status=1).err


def test_document_of_another_site_is_not_overwritten(runshelf):
    write_text_file("other/site.toml", 'content = "runs"')
    target = save_json(Path("other/runs/manual.json"), make_report())
    assert "a stored file" in runshelf("report", "r.json", "-o", target, status=1).err


def test_document_imported_without_a_site_is_not_overwritten(runshelf):
    runshelf("import", "logs/s1.jsonl", "--into", "elsewhere")
    assert "a stored file" in runshelf("report", "r.json", "-o", "elsewhere/demo/s1.json", status=1).err


@pytest.mark.parametrize("command", COMMANDS[:4])
def test_source_is_not_overwritten(runshelf, command):
    assert "also an input" in runshelf(*command.split(), "r.json", status=1).err


@pytest.mark.parametrize("command", ["report", "trace", "share -s s1"])
@pytest.mark.parametrize("target", ["logs/s1.jsonl", "logs/s2.jsonl"])
def test_log_found_through_options_is_not_overwritten(runshelf, command, target):
    original = Path(target).read_bytes()
    assert "also an input" in runshelf(*command.split(), "--log-dir", "logs", "-o", target, status=1).err
    assert Path(target).read_bytes() == original


def test_config_file_of_any_name_is_not_overwritten(runshelf):
    write_text_file("settings.conf", "")
    runshelf("compare", "s1", "s2", "--config", "settings.conf", "-o", "settings.conf", status=1)
    assert Path("settings.conf").read_text() == ""


@pytest.mark.parametrize(
    ("command", "output"),
    [(command, "out.html") for command in COMMANDS]
    + [(command, "out.json") for command in COMMANDS if not command.startswith("compare")],
)
def test_earlier_output_is_replaced(runshelf, command, output):
    write_text_file(output, "stale")
    runshelf(*command.split(), output)
    runshelf(*command.split(), output)
    assert Path(output).read_text() != "stale"


def test_new_report_may_be_written_to_the_content_directory(runshelf):
    runshelf("report", "r.json", "-o", "content/new.json")
    assert json.loads(Path("content/new.json").read_bytes())["session_id"] == "other"


def test_comparison_may_not_be_written_to_the_content_directory(runshelf):
    assert "content directory" in runshelf("compare", "s1", "s2", "-o", "content/new.html", status=1).err


@pytest.mark.parametrize("options", [(), ("--format", "json"), ("--out", "run.html")])
def test_complete_share_does_not_replace_a_redacted_one(runshelf, answer, options):
    output = Path(answer("share", "logs/s1.jsonl", "--redact", *options)["out"])
    assert "is redacted" in runshelf("share", "logs/s1.jsonl", *options, status=1).err
    assert b"kiln" not in output.read_bytes()


def test_report_does_not_replace_a_redacted_share(runshelf):
    runshelf("share", "r.json", "--redact", "-o", "run.html")
    assert "is redacted" in runshelf("report", "r.json", "-o", "run.html", status=1).err


@pytest.mark.parametrize("is_redacted", [False, True])
def test_redacted_share_replaces_any_share(runshelf, is_redacted):
    output = save_json(Path("b.json"), make_bundle(redacted=is_redacted))
    runshelf("share", "r.json", "--redact", "-o", output)
    assert json.loads(output.read_bytes())["root_id"] == "other"
