from pathlib import Path

import mistune
import pytest
from hypothesis import given
from hypothesis import strategies as st

from runshelf.config.settings import Settings
from runshelf.exports.markdown import export_markdown

from support.archive import read_page, write_text_file
from support.documents import make_output_content, make_report, make_span
from support.logs import ClaudeLog
from support.markup import ParsedMarkup
from support.runs import make_message, make_view

MARKUP_FRAGMENTS = [
    *("`", "```", "~~~", "\n", " ", "<img src=x>", "[a](https://a.example)", "![b](c)", "# ", "- ", "> ", "1. ", "|"),
    *("**b**", "_i_", "\\", "@someone", "#12", "https://b.example", "&amp;", "---", "word"),
]
BRIEF_TEXTS = ["Ask anchovy", "Reply carp"]
NORMAL_TEXTS = [*BRIEF_TEXTS, "Reply anchovy", "echo bream", "+new_bream"]
FULL_TEXTS = [*NORMAL_TEXTS, "Printed", "Ponder"]


@pytest.fixture
def log_path():
    log = ClaudeLog(gitBranch="main")
    for word in ("anchovy", "bream", "carp"):
        log.add_user(f"Ask {word}").add_assistant({"type": "thinking", "thinking": f"Ponder {word}"})
        log.add_call("Bash", {"command": f"echo {word}"}, f"Printed {word} " * 200)
        log.add_call("Edit", {"file_path": f"/srv/demo/{word}.py", "old_string": "a", "new_string": f"new_{word}"})
        log.add_call("Bash", {"command": "git commit"}, f"[main {word.encode().hex()[:7]}] Commit {word}")
        log.add_reply(f"Reply {word}")
    return log.save(Path("logs"))


def render_text_in_every_field(text, detail):
    """Export a report that has `text` as its title, project, prompt, call, output and reply, and parse the HTML."""
    spans = [
        make_span(0, kind="prompt", name=text),
        make_span(1, parent=0, name=text, content=make_output_content(*text.split("\n"))),
    ]
    extras = {"version": 2, "title": text, "messages": [make_message("reply", text, 1)]}
    view = make_view(make_report(spans, runshelf=extras, project={"name": text, "head": None}))
    return ParsedMarkup(mistune.html(export_markdown(view, Settings(), detail)).replace("<br />", ""))


def get_structural_tags(markup):
    return {tag for tag, _ in markup.elements} - {"code", "br", "p"}


@pytest.mark.parametrize(
    ("detail", "expected"), [("brief", BRIEF_TEXTS), ("normal", NORMAL_TEXTS), ("full", FULL_TEXTS)]
)
def test_each_detail_level_extends_the_previous_one(runshelf, log_path, detail, expected):
    markdown = runshelf("report", log_path, "--format", "md", "--detail", detail).out.decode()
    assert [text for text in FULL_TEXTS if text in markdown] == expected


@pytest.mark.parametrize("max_bytes", [120, 400, 1500, 6000])
def test_max_bytes_is_a_hard_limit_and_the_last_line_says_so(runshelf, log_path, max_bytes):
    markdown = runshelf("report", log_path, "--format", "md", "--detail", "full", "--max-bytes", max_bytes).out
    assert len(markdown) <= max_bytes
    assert b"Left out to fit" in markdown.splitlines()[-1]


@given(
    st.lists(st.sampled_from(MARKUP_FRAGMENTS), min_size=1).map("".join), st.sampled_from(["brief", "normal", "full"])
)
def test_transcript_text_creates_no_markup_or_link(text, detail):
    markup = render_text_in_every_field(text if text.strip() else f"x{text}", detail)
    assert get_structural_tags(markup) <= get_structural_tags(render_text_in_every_field("word", detail))
    text_outside_code = "".join(piece for piece, ancestors in markup.pieces if "code" not in dict(ancestors))
    for autolink in ("@someone", "#12", "://"):
        assert autolink not in text_outside_code


def test_markdown_can_be_a_site_download(runshelf, log_path):
    write_text_file("site.toml", 'downloads = ["markdown"]')
    runshelf("import", log_path)
    runshelf("build")
    assert "Reply bream" in read_page("sessions/s1/report.md")
    assert "report.md" in read_page("sessions/s1/index.html")
