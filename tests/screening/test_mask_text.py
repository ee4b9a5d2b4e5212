"""Masking from end to end: copies, findings, settings, call context and truncated names."""

import json
import re
from pathlib import Path
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runshelf.config.settings import ScreeningSettings
from runshelf.screening import get_screener

from support.archive import read_all_text, write_text_file
from support.credentials import make_github_token, make_random_text
from support.logs import ClaudeLog
from support.masking import mask_text

PASSWORD = "otter-lamp-47"
TOKEN = make_github_token()
FRAGMENTS = [
    *("password", "token", "=", ": ", '"', "'", " ", "\n", "`", "**", "|", "Bearer ", "\\", "&amp;", "/home/pat/", "x"),
    *(PASSWORD, TOKEN, make_random_text(10), make_random_text(12, seed=1), "https://a.example/?key=", "filler " * 11),
]
texts = st.lists(st.sampled_from(FRAGMENTS), min_size=1, max_size=12).map("".join)


def test_copies_are_masked_when_embedded_encoded_or_truncated():
    value = f"{make_random_text(10)}/{make_random_text(11)}+"
    text = f"secret={value} x{value}x {quote(value, safe='')} {value[:9]}… {value[:9]}z"
    assert re.fullmatch(rf"secret=(\[masked:\w+\] ){{3}}\[masked:\w+\]… {value[:9]}z", mask_text(text))


def test_truncated_prefix_that_all_keys_share_is_not_a_copy():
    masked_text = mask_text(f"sk-abc-v1-{make_random_text(40)} is one of the sk-abc-v1-... keys")
    assert masked_text == "[masked:openai-key] is one of the sk-abc-v1-... keys"


def test_longer_secret_does_not_shadow_its_prefix():
    masked_text = mask_text(f"password={PASSWORD} password={PASSWORD}AAAAAAAA {PASSWORD}AAz")
    assert masked_text.endswith(" [masked:password-1]AAz")


def test_secret_exposed_by_home_masking_is_masked_in_same_call():
    assert mask_text("password: /home/pat&hunter2hunter2") == "password: [masked:password]"


def test_findings_give_line_numbers():
    _, findings = get_screener(ScreeningSettings()).mask_text(f"a\n/home/pat\n\n{TOKEN}")
    assert findings == [("line 2", "home-folder", None), ("line 4", "github-token", None)]


def test_pattern_masks_its_first_group_or_whole_match():
    masked_text = mask_text("ticket 12, mask\npat@corp\n", patterns=(r"ticket (\d+)", r"^\S+@corp$", "mask"))
    assert masked_text == "ticket [masked:pattern], [masked:pattern]\n[masked:pattern]\n"


def test_literal_is_masked():
    assert mask_text("ticket of Acme", literals=("Acme",)) == "ticket of [masked:literal]"


def test_allowed_values_are_kept():
    masked_text = mask_text(f"{TOKEN} {make_github_token(1)} /home/runner/x /home/pat", allow=(TOKEN, "/home/runner"))
    assert masked_text == f"{TOKEN} [masked:github-token] /home/runner/x ~"


@pytest.mark.parametrize(
    ("tool", "arguments", "output"),
    [
        ("Edit", {"file_path": "/srv/demo/.env", "old_string": "your-key-here", "new_string": PASSWORD}, "ok"),
        ("Bash", {"command": f"sed -i 's/your-key-here/{PASSWORD}/' .env"}, ""),
        ("mcp__files__fetch", {"where": "/srv/demo/.env"}, f"DSN={PASSWORD}"),
        ("PowerShell", {"command": r"Get-Content C:\app\.env"}, f"DSN={PASSWORD}"),
        ("Bash", {"command": "echo %DB_PASSWORD%"}, PASSWORD),
        ("mcp__browser__type", {"element": "Password field", "text": PASSWORD}, "Typed."),
        ("Bash", {"command": f"DB_PASSWORD={PASSWORD} ./init && ./login admin {PASSWORD}"}, ""),
    ],
)
def test_call_context_identifies_secret(runshelf, tool, arguments, output):
    log_path = ClaudeLog().add_user("Go").add_call(tool, arguments, output).save(Path("logs"))
    assert PASSWORD.encode() not in runshelf("report", log_path).out


@pytest.mark.parametrize("padding_length", range(60, 84, 3))
def test_name_is_truncated_after_masking(runshelf, padding_length):
    write_text_file("site.toml", 'screen.patterns = ["OSPREY-[0-9]{12}"]')
    prompt = "word " * (padding_length // 5) + "x" * (padding_length % 5) + " OSPREY-123456789012"
    log_path = ClaudeLog().add_user(prompt).save(Path("logs"))
    name = json.loads(runshelf("report", log_path).out)["spans"][0]["name"]
    assert "OSP" not in name
    assert name.count("[") == name.count("]")


def test_public_id_stays_in_a_call_whose_name_is_truncated(runshelf):
    public_id = make_random_text(22)
    command = f"fetch {public_id} {'word ' * 100}"
    log = ClaudeLog().add_user(f"See https://kiln.test/projects/{public_id}").add_call("Bash", {"command": command})
    assert b"[masked:" not in runshelf("report", log.save(Path("logs"))).out


@settings(max_examples=25)
@given(prompt=texts, command=texts, output=texts, reply=texts)
def test_default_output_passes_both_checks(runshelf, tmp_path_factory, monkeypatch, prompt, command, output, reply):
    monkeypatch.chdir(tmp_path_factory.mktemp("site"))
    log = ClaudeLog().add_user(f"Go {prompt}").add_call("Bash", {"command": command}, output, error=True)
    runshelf("import", log.add_reply(reply).save(Path("logs")))
    runshelf("screen", "--check", "content")
    runshelf("build", "--jobs", 1)
    runshelf("share", "content/demo/s1.json", "--format", "json", "--out", "bundle.json")
    runshelf("report", "--from-json", "bundle.json", "-o", "public/bundle.html")
    runshelf("check", "public")
    assert TOKEN not in read_all_text()
