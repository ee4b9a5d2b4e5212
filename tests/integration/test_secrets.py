"""No command writes or prints a credential that its input contains."""

import re
from itertools import count
from pathlib import Path

import pytest

from support.all_fields import TOKEN, TOKEN_MARKER, make_token, read_output_texts, run_every_command, write_inputs
from support.archive import read_files, unpack_parts
from support.credentials import HEX, make_random_text
from support.documents import make_report, make_span, save_json
from support.logs import ClaudeLog

NOTE_PATH = f"content/{TOKEN}.md"
SEQUENCE = count(1)


def get_printed_texts(outcomes):
    """Return what each command printed, without the note's path, which a warning about that file has to name."""
    return {
        f"command {index}": (outcome.err + outcome.out.decode()).replace(NOTE_PATH, "")
        for index, outcome in enumerate(outcomes)
    }


def find_leaks(texts_by_name):
    """Return, by name, an excerpt of each text that contains a part of a token or has one in its name."""
    leaks = {}
    for name, text in texts_by_name.items():
        searched_text = f"{name}\n{text}".lower()
        offset = searched_text.find(TOKEN_MARKER.lower())
        if offset >= 0:
            leaks[name] = searched_text[max(offset - 80, 0) : offset + 50]
    return leaks


def find_files_containing(value, *directories):
    return [name for name, text in read_output_texts(*directories).items() if value in f"{name}\n{text}"]


@pytest.mark.parametrize(
    "make_text",
    [
        pytest.param(lambda: TOKEN, id="one token"),
        pytest.param(lambda: make_token(next(SEQUENCE)), id="distinct tokens"),
        pytest.param(lambda: f"{'word ' * (next(SEQUENCE) % 45)}{TOKEN}", id="at truncation offsets"),
        pytest.param(lambda: f"{TOKEN[:2]}\x1b[1m{TOKEN[2:20]}\u200b{TOKEN[20:]}", id="split by invisible characters"),
    ],
)
def test_no_command_writes_or_prints_a_credential(runshelf, make_text):
    write_inputs(make_text)
    Path(NOTE_PATH).write_text("A note")
    input_notes = read_output_texts("content")
    outcomes = run_every_command(runshelf)
    all_texts = read_output_texts("content", "public", "out")
    written_texts = {name: text for name, text in all_texts.items() if name not in input_notes}
    assert find_leaks(written_texts) == {}
    assert find_leaks(get_printed_texts(outcomes)) == {}
    assert sum("[masked:github" in text for text in written_texts.values()) > 20


@pytest.fixture
def unscreened_content():
    write_inputs(lambda: make_token(next(SEQUENCE)))
    for name in ("report.json", "bundle.json"):
        Path("in", name).rename(Path("content", name))


def test_build_of_unscreened_documents_publishes_no_credential(runshelf, unscreened_content):
    outcomes = [runshelf("build", "--json"), runshelf("screen", "--check", "content", status=1)]
    assert find_leaks(read_output_texts("public") | get_printed_texts(outcomes)) == {}
    runshelf("check")


def test_leak_search_covers_compressed_chunks(runshelf, unscreened_content):
    runshelf("build", "--no-screen")
    # `read_output_texts` names a chunk `<file>#<number>`.
    assert any("#" in name for name in find_leaks(read_output_texts("public")))


@pytest.mark.parametrize(
    "tree",
    [
        make_report([make_span(0, name=TOKEN)]),
        make_report(schema_version=TOKEN),
        make_report(runshelf={"version": 1, "subjects": {TOKEN: 1}}),
    ],
)
def test_refusal_quotes_no_credential_and_writes_nothing(runshelf, tmp_path, tree):
    save_json(Path("a.json"), tree)
    outcome = runshelf("report", "--format", "html", "--from-json", "a.json", "-o", "a.html", status=1)
    assert TOKEN_MARKER not in outcome.err
    assert list(read_files(tmp_path)) == ["a.json"]


def test_credential_with_markdown_escapes_is_masked(runshelf):
    value = make_random_text(24)
    templates = [
        "password={}",
        'password = "{}"',
        "https://pat:{}@example.org/",
        "xox" + "b-123456789012-123456789012-{}",
    ]
    for number, template in enumerate(templates):
        escaped_text = re.sub(r"([^\w\s])", r"\\\1", template.format(value))
        ClaudeLog(f"s{number}").add_user("Go").add_reply(escaped_text).save(Path("logs"))
    runshelf("import", "logs")
    runshelf("build")
    runshelf("check")
    assert find_files_containing(value, "content", "public") == []


@pytest.mark.parametrize(
    "template", ["[a](https://example.org/gh&#112;{})", "<https://example.org/gh&#x70;{}>", "[a](/gh%70{})"]
)
def test_url_is_not_decoded_into_a_credential(runshelf, template):
    # Hex digits alone do not look random, so no rule matches them unless the prefix is decoded.
    suffix = "_" + make_random_text(36, HEX)
    ClaudeLog().add_user(template.format(suffix)).save(Path("logs"))
    runshelf("report", "logs/s1.jsonl", "--format", "html", "-o", "a.html")
    runshelf("check", "a.html")
    assert suffix.encode() in b"".join(unpack_parts(Path("a.html").read_bytes()))


def test_background_output_and_user_command_are_masked(runshelf):
    log = ClaudeLog().add_user("Go")
    log.add_call("Bash", {"command": "cat .env", "run_in_background": True}, "Running in background with ID: b1")
    log.add_call("BashOutput", {"bash_id": "b1"}, "<stdout>\nLOGIN=quinceone\n</stdout>")
    log.add_user("<bash-input>cat .env</bash-input>").add_user("<bash-stdout>LOGIN=quincetwo</bash-stdout>")
    runshelf("import", log.save(Path("logs")))
    assert find_files_containing("quince", "content") == []
    assert find_files_containing("LOGIN=[masked:env-value-2]", "content") != []


@pytest.mark.parametrize("working_directory", ["/home/patdoe/app", r"\\wsl$\Ubuntu\home\patdoe"])
@pytest.mark.parametrize("arguments", [("import", "--into", "out"), ("report", "-o", "out/a.json")])
def test_user_name_is_learned_from_working_directory(runshelf, arguments, working_directory):
    Path("out").mkdir()
    log = ClaudeLog(cwd=working_directory).add_user("Go")
    path = log.add_call("Bash", {"command": "ps aux"}, "patdoe 412 node server.js").save(Path("logs"))
    runshelf(*arguments, path)
    assert find_files_containing("patdoe", "out") == []
    assert find_files_containing("[masked:user] 412", "out") != []
