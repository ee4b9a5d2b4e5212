"""What is stored of a change, and what is published."""

import json
import re
from pathlib import Path
from uuid import UUID

import pytest
from markdown_it import MarkdownIt

from runshelf import __version__, open_archive

from support.logs import ClaudeLog, add_command
from support.reviews import REPOSITORY, SHIPPING_SOURCE, TAX_SOURCE

CHANGE_PATH = Path("content/shop/.changes/pr-7.json")
PAGE_PATH = Path("public/reviews/shop-pr-7.html")
ALL_DOWNLOADS = 'downloads = ["report", "markdown", "otlp", "chrome"]'


def add_settings(text):
    Path("site.toml").write_text(Path("site.toml").read_text() + text + "\n")


def list_files_with_text(text):
    return [path for path in Path("public").rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


def render_page_text():
    return open_archive().review(7).to_html().decode()


def test_only_the_diffs_of_files_that_a_run_wrote_are_stored(merged_shop):
    assert "DEFAULT_TAX_RATE" in CHANGE_PATH.read_text()
    assert "heron" not in CHANGE_PATH.read_text()


def test_an_unchanged_import_reads_no_history_and_an_unchanged_build_writes_nothing(merged_shop, build, monkeypatch):
    build()
    monkeypatch.delattr("runshelf.reviews.discovery.open_change_reader")
    merged_shop.import_logs()
    assert build()["written"] == 0


def test_a_commit_is_no_longer_stored_once_it_is_in_a_pull_request(shop):
    shop.run_git("checkout", "-b", "tax")
    shop.log.add_user("Add tax")
    shop.write("tax.py", TAX_SOURCE)
    sha = shop.commit_in_session("Add tax")
    shop.import_logs()
    assert [path.stem for path in CHANGE_PATH.parent.iterdir()] == [f"commit-{sha[:7]}"]
    shop.merge(7, "tax", "merge")
    shop.import_logs()
    assert list(CHANGE_PATH.parent.iterdir()) == [CHANGE_PATH]


def test_generated_and_very_large_files_are_listed_without_a_diff(shop):
    shop.log.add_user("Add data")
    shop.write("uv.lock", "locked dependency version\n")
    shop.write("table.txt", "".join(f"row number {number}\n" for number in range(3001)))
    sha = shop.commit_in_session("Add data")
    shop.import_logs()
    assert [(file["added"], file["attributed_added"]) for file in shop.get_review(sha)["files"]] == [
        (3001, None),
        (1, None),
    ]
    assert (CHANGE_PATH.parent / f"commit-{sha[:7]}.json").stat().st_size < 1000


def test_secrets_are_masked_in_a_stored_diff_also_if_only_the_run_shows_that_they_are_secret(shop):
    shop.log.add_user("Read the settings")
    add_command(shop.log, "cat .env", "DB_PASSWORD=quince-Harbor-7731")
    shop.commit_on_branch(7, "tax", "tax.py", TAX_SOURCE + 'connect("ledger", "quince-Harbor-7731")\n')
    shop.write_external("tax.py", shop.read_text("tax.py") + 'api_password = "walnut-Meadow-9042x"\n')
    shop.commit("Add a password")
    shop.merge(7, "tax", "squash")
    shop.import_logs()
    assert "connect(" in CHANGE_PATH.read_text()
    assert "quince" not in CHANGE_PATH.read_text()
    assert "walnut" not in CHANGE_PATH.read_text()


def test_lines_with_numbered_masks_are_attributed_and_claim_no_number_of_the_run(shop):
    shop.log.add_user("Read the settings")
    add_command(shop.log, "cat .env", "DB_PASSWORD=quince-Harbor-7731\nMAIL_PASSWORD=walnut-Meadow-9042")
    source = 'connect("ledger", "walnut-Meadow-9042")\nconnect("ledger", "quince-Harbor-7731")\n'
    shop.commit_on_branch(7, "tax", "tax.py", source)
    shop.merge(7, "tax", "squash")
    shop.import_logs()
    assert CHANGE_PATH.read_text().count("[masked:password]") == 2
    assert [(file["added"], file["attributed_added"]) for file in shop.get_review("--pr", "7")["files"]] == [(2, 2)]


def test_a_later_screening_rule_applies_to_a_stored_diff(merged_shop):
    assert "DEFAULT_TAX_RATE" in render_page_text()
    add_settings('screen.literals = ["DEFAULT_TAX_RATE"]')
    assert "DEFAULT_TAX_RATE" not in render_page_text()


def test_the_screen_command_masks_a_stored_diff(merged_shop, runshelf):
    add_settings('screen.literals = ["DEFAULT_TAX_RATE"]')
    assert b"pr-7.json" in runshelf("screen", "content", "--check", status=1).out
    runshelf("screen", "content")
    assert "DEFAULT_TAX_RATE" not in CHANGE_PATH.read_text()


def test_a_shallow_clone_does_not_replace_a_stored_diff(merged_shop, runshelf):
    expected = CHANGE_PATH.read_bytes()
    merged_shop.run_git("clone", "--depth=1", merged_shop.directory.as_uri(), "../shallow/shop")
    runshelf("import", merged_shop.save(), "-p", "shallow/shop")
    assert CHANGE_PATH.read_bytes() == expected


def test_dropped_diffs_are_not_shown(merged_shop):
    add_settings('screen.drop = ["diffs"]')
    text = render_page_text()
    assert "diffs are left out" in text
    assert "DEFAULT_TAX_RATE" not in text


@pytest.mark.parametrize("rule", ['exclude.sessions = ["s2"]', 'include.sessions = ["s1"]'])
def test_a_change_whose_runs_are_withheld_leaves_no_trace(shop, build, runshelf, rule):
    shop.commit_on_branch(7, "tax", "tax.py", TAX_SOURCE)
    shop.start_session("s2")
    shop.commit_on_branch(8, "osprey", "shipping.py", SHIPPING_SOURCE)
    shop.merge(8, "osprey", "squash")
    shop.import_logs()
    build()
    add_settings(rule)
    build()
    assert list(PAGE_PATH.parent.iterdir()) == [PAGE_PATH]
    assert not [path for path in Path("public").rglob("*.html") if "osprey" in path.read_text()]
    runshelf("review", "--pr", "8", "-p", "shop", status=1)


def test_an_encrypted_archive_hides_the_name_and_the_text_of_a_review(merged_shop, build, runshelf, monkeypatch):
    monkeypatch.setenv("RUNSHELF_PASSPHRASE", "lantern orchid gravel compass 4471")
    add_settings(f'encrypt = true\nsalt = "{"5a" * 16}"\nbase_url = "https://example.org/"')
    build()
    (path,) = PAGE_PATH.parent.iterdir()
    assert "shop" not in path.name
    assert "Merged tax" not in path.read_text()
    assert merged_shop.get_review("--pr", "7")["page"] == f"https://example.org/reviews/{path.name}"
    runshelf("check", "public")


def test_an_invalid_stored_change_is_reported_and_written_again(merged_shop, runshelf):
    CHANGE_PATH.write_text("{}")
    assert "pr-7.json" in runshelf("build", status=1).err
    merged_shop.import_logs()
    assert json.loads(CHANGE_PATH.read_text())["number"] == 7


def list_markdown_tokens(markdown):
    blocks = MarkdownIt("gfm-like", {"linkify": False}).parse(markdown)
    return [token for block in blocks for token in (block, *(block.children or ()))]


def test_markdown_has_no_markup_from_the_run_and_links_only_to_published_pages(shop, runshelf, build):
    shop.commit_on_branch(7, "tax", "a|b.py", TAX_SOURCE)
    shop.log.add_user("<img src=x> ask @someone about #4 <https://example.com/x>")
    shop.edit_file("a|b.py", "taxed_price, 2", "taxed_price, 4")
    shop.commit_in_session("Keep four places")
    shop.import_logs()
    tokens = list_markdown_tokens(runshelf("review", "--pr", "7").out.decode())
    assert not {"link_open", "image", "html_inline", "html_block"} & {token.type for token in tokens}
    assert {"a|b.py", "@someone", "#4"} <= {token.content for token in tokens if token.type == "code_inline"}
    assert sum(token.type == "td_open" for token in tokens) == 3

    add_settings('base_url = "https://example.org/runs/"')
    build()
    tokens = list_markdown_tokens(runshelf("review", "--pr", "7").out.decode())
    urls = [token.attrs["href"] for token in tokens if token.type == "link_open"]
    assert len(urls) == 3
    assert all(Path(url.replace("https://example.org/runs", "public").partition("#")[0]).is_file() for url in urls)


def test_a_report_links_to_its_page_only_once_it_is_stored(shop, runshelf):
    add_settings('base_url = "https://example.org/runs/"')
    shop.commit_on_branch(7, "tax", "tax.py", TAX_SOURCE)
    arguments = ("report", shop.save(), "--format", "md", "--detail", "brief")
    assert "example.org" not in runshelf(*arguments).out.decode()
    shop.import_logs()
    assert "https://example.org/runs/sessions/s1/" in runshelf(*arguments).out.decode()


def test_an_agent_trace_has_the_line_ranges_of_the_last_commit(merged_shop, runshelf):
    record = json.loads(runshelf("review", "--pr", "7", "--format", "agent-trace").out)
    assert record["vcs"] == {"type": "git", "revision": merged_shop.squash_sha}
    conversation = {
        "contributor": {"type": "ai", "model_id": "anthropic/model-a"},
        "ranges": [{"start_line": 1, "end_line": 3}],
    }
    assert record["files"] == [{"path": "tax.py", "conversations": [conversation]}]


def test_an_agent_trace_has_the_types_and_formats_that_its_specification_requires(shop, runshelf):
    add_settings('base_url = "https://example.org/runs/"')
    shop.commit_on_branch(7, "tax", "rules/tax.py", TAX_SOURCE)
    shop.start_session("s2")
    shop.log.add_user("Use another formula")
    shop.edit_file("rules/tax.py", "price * (1 + rate)", "price + price * rate")
    head_sha = shop.commit_in_session("Use another formula")
    shop.import_logs()
    record = open_archive().review(7).to_agent_trace()

    assert record.keys() == {"version", "id", "timestamp", "vcs", "tool", "files"}
    assert re.fullmatch(r"\d+\.\d+\.\d+", record["version"])
    assert str(UUID(record["id"])) == record["id"]
    # RFC 3339 requires the seconds and the offset.
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)", record["timestamp"])
    assert record["vcs"] == {"type": "git", "revision": head_sha}
    assert record["tool"] == {"name": "runshelf", "version": __version__}
    # Line numbers start at 1 and include the end, a URL is an absolute URI, and a model ID has its provider.
    conversations = [
        {
            "url": f"https://example.org/runs/sessions/{session_id}/report.html",
            "contributor": {"type": "ai", "model_id": "anthropic/model-a"},
            "ranges": [{"start_line": line, "end_line": line} for line in lines],
        }
        for session_id, lines in (("s1", (1, 3)), ("s2", (2,)))
    ]
    assert record["files"] == [{"path": "rules/tax.py", "conversations": conversations}]


def commit_with_trailer_of_other_session(shop):
    """Commit a write of the session s2 with a trailer that names s1, and return the SHA."""
    shop.log.add_reply("I only read the code.")
    shop.run_git("checkout", "--orphan", "entire/checkpoints/v1")
    shop.write_external("aa/bbbbbbbbbb/0/metadata.json", '{"session_id": "s1"}')
    shop.write_external("aa/bbbbbbbbbb/0/full.jsonl", shop.log.save(Path("logs")).read_text())
    shop.commit("Checkpoint")
    shop.run_git("checkout", "main")
    shop.log = ClaudeLog("s2", shop.cwd, start_ms=shop.log.now + 60_000).add_user("Add a rule")
    shop.write("osprey.py", TAX_SOURCE)
    return shop.commit("Add a rule (#8)\n\nEntire-Checkpoint: aabbbbbbbbbb")


@pytest.mark.parametrize("rule", ['exclude.sessions = ["s2"]', 'include.sessions = ["s1"]'])
@pytest.mark.parametrize("is_rule_set_first", [False, True])
def test_a_trailer_that_names_a_published_session_does_not_keep_a_withheld_change(
    shop, build, runshelf, answer, rule, is_rule_set_first
):
    sha = commit_with_trailer_of_other_session(shop)
    if is_rule_set_first:
        add_settings(rule)
    shop.import_logs()
    runshelf("import", "-p", "shop", "--entire")
    if not is_rule_set_first:
        assert shop.get_review("--pr", "8")["sessions"] == ["s2", "s1"]
        add_settings(rule)
    build()
    assert not list(Path("public").glob("reviews/*"))
    runshelf("review", "--pr", "8", "-p", "shop", status=1)
    runshelf("review", sha, "-p", "shop", status=1)
    assert [origin["session"] for origin in answer("why", sha, "-p", "shop")] == ["s1"]


def test_a_session_does_not_list_a_commit_that_only_names_it_in_a_trailer(shop, runshelf, answer):
    sha = commit_with_trailer_of_other_session(shop)
    shop.import_logs()
    runshelf("import", "-p", "shop", "--entire")
    assert {entry["id"]: entry["commits"] for entry in answer("list")} == {"s1": [], "s2": [sha]}


def test_no_page_or_download_has_a_commit_that_only_names_its_session_in_a_trailer(shop, build, runshelf):
    commit_with_trailer_of_other_session(shop)
    add_settings(f'exclude.sessions = ["s2"]\n{ALL_DOWNLOADS}')
    runshelf("import", "-p", "shop", "--entire")
    build()
    assert "Add a rule" in Path("content/shop/s1.json").read_text()
    assert list_files_with_text("Add a rule") == []


def test_downloads_have_only_the_commits_of_their_own_session(shop, build):
    shop.log.add_reply("I will add the tax.")
    shop.write_external("osprey.py", SHIPPING_SOURCE)
    shop.commit("Add the osprey")
    shop.write("tax.py", TAX_SOURCE)
    shop.commit("Add the tax")
    shop.log.add_reply("Done.")
    add_settings(ALL_DOWNLOADS)
    shop.import_logs()
    build()
    assert "Add the osprey" in Path("content/shop/s1.json").read_text()
    assert list_files_with_text("Add the osprey") == []
    assert len([path for path in list_files_with_text("Add the tax") if path.suffix != ".html"]) == 4


def test_a_link_to_a_withheld_pull_request_shows_nothing_from_git(shop):
    shop.log.add_reply("It is open.").add_line("pr-link", prUrl=f"{REPOSITORY}/pull/7", prNumber=7)
    shop.start_session("s2")
    shop.commit_on_branch(7, "osprey", "osprey.py", TAX_SOURCE)
    sha = shop.merge(7, "osprey", "squash")
    shop.import_logs()
    add_settings('exclude.sessions = ["s2"]')
    text = render_page_text()
    assert "no published run is known" in text
    assert "osprey" not in text
    assert sha[:7] not in text


def test_a_commit_that_no_branch_has_is_not_linked_to_the_host(shop):
    shop.run_git("checkout", "-b", "tax")
    shop.write("tax.py", TAX_SOURCE)
    deleted_sha = shop.commit_in_session("Add tax")
    shop.run_git("checkout", "main")
    shop.run_git("branch", "-D", "tax")
    shop.write("shipping.py", SHIPPING_SOURCE)
    kept_sha = shop.commit_in_session("Add shipping")
    shop.import_logs()
    assert [shop.get_review(sha)["url"] for sha in (deleted_sha, kept_sha)] == [None, f"{REPOSITORY}/commit/{kept_sha}"]
    assert REPOSITORY not in open_archive().review(deleted_sha).to_html().decode()


@pytest.mark.parametrize(
    ("url", "branch", "expected"),
    [
        ("https://github.com/example/website/pull/8", "banner", "belongs to another repository"),
        (f"{REPOSITORY}/pull/8", "deleted", "No imported checkout has this change"),
        (f"{REPOSITORY}/pull/8", "notes", "No published run logged a write to these files"),
    ],
)
def test_a_page_without_a_diff_gives_the_reason(merged_shop, url, branch, expected):
    merged_shop.run_git("checkout", "-b", "notes")
    merged_shop.write_external("NOTES.md", "Another note\n")
    merged_shop.commit("Add another note")
    add_command(merged_shop.log.add_user("Open it"), f"gh pr create --fill --head {branch}", url)
    merged_shop.import_logs()
    assert expected in open_archive().review(url).to_html().decode()
