"""`list`, `search`, `show`, `stats`, `why` and `compare`, and the matching Python API."""

import os
import shutil
import sys
from datetime import date
from pathlib import Path

import pytest

import runshelf as api
from runshelf.common.text import strip_ansi_escapes

from support.archive import write_text_file
from support.checkouts import SHOP_SOURCE, CheckoutSession
from support.credentials import make_github_token
from support.documents import T0, make_output_content, make_report, make_span, save_json
from support.logs import ClaudeLog

DAY_MS = 86_400_000


def get_values(items, key):
    return [item[key] for item in items]


class TestTwoSessions:
    @pytest.fixture(autouse=True)
    def stored_sessions(self, runshelf):
        old_log = ClaudeLog("old-1", "/srv/api").add_user("Fix the login")
        old_log.add_call("Bash", {"command": "make"}, "Exit code 2\nconnection refused by db", error=True)
        old_log.add_reply("Fixed.")
        new_log = ClaudeLog("new-1", "/srv/web", T0 + 40 * DAY_MS, gitBranch="dark")
        new_log.add_user("Add a \x1b]0;title\x07dark theme")
        new_log.add_call("Bash", {"command": "cat log"}, "refused one connection \x1b[2J")
        new_log.add_reply("Added.", model="model-b")
        runshelf("import", old_log.save(Path("logs")), "--label", "task=login")
        runshelf("import", new_log.save(Path("logs")))
        settings = 'base_url = "https://example.org/runs/"\nprices.model-a = { input = 1e6, output = 0 }'
        write_text_file("site.toml", settings)

    @pytest.mark.parametrize(
        ("filters", "expected"),
        [
            ([], ["new-1", "old-1"]),
            (["--project", "API"], ["old-1"]),
            (["--client", "codex"], []),
            (["--model", "model-b"], ["new-1"]),
            (["--label", "task=login"], ["old-1"]),
            (["--since", "2026-09-22"], ["new-1"]),
            (["--until", "2026-09-21"], ["old-1"]),
        ],
    )
    def test_list_search_and_stats_apply_the_same_filters(self, answer, filters, expected):
        assert get_values(answer("list", *filters), "id") == expected
        assert get_values(answer("search", "refused", *filters), "session") == expected
        assert answer("stats", *filters)["total"]["sessions"] == len(expected)

    @pytest.mark.parametrize(
        ("query", "expected"),
        [
            (["CONNECTION", "refused"], ["new-1", "old-1"]),
            (['"connection refused"'], ["old-1"]),
            (["refused", "-one"], ["old-1"]),
            (["is:failed"], ["old-1"]),
            (["login", "refused"], []),
        ],
    )
    def test_search_returns_exact_matches_newest_first(self, answer, query, expected):
        assert get_values(answer("search", *query), "session") == expected

    def test_match_has_its_line_span_and_url(self, answer):
        (match,) = answer("search", "by", "db")
        assert match["text"].endswith("connection refused by db")
        assert match["span"] == 1
        assert match["page"] == "https://example.org/runs/sessions/old-1/report.html#trace:1"

    def test_show_prints_one_call(self, runshelf):
        assert b"command: make" in runshelf("show", "old:1").out

    def test_show_refuses_a_detail_level_for_one_call(self, runshelf):
        assert "takes no --detail brief" in runshelf("show", "old:1", "--detail", "brief", status=2).err

    def test_stats_mark_incomplete_costs(self, answer):
        stats = answer("stats")
        costs = {group["name"]: (group["cost_usd"], group["cost_complete"]) for group in stats["groups"]}
        assert costs == {"model-a": (3, True), "model-b": (None, False)}
        assert stats["total"]["cost_complete"] is False

    @pytest.mark.parametrize(("by", "expected"), [("month", ["2026-09", "2026-10"]), ("task", ["login", None])])
    def test_stats_group_by_month_or_label(self, answer, by, expected):
        assert get_values(answer("stats", "--by", by)["groups"], "name") == expected

    @pytest.mark.parametrize("command", ["list", "list --json", "search refused", "show new --detail full", "stats"])
    def test_output_has_no_control_characters(self, runshelf, command):
        output = runshelf(*command.split()).out
        assert output
        assert b"\x1b" not in output
        assert b"\x07" not in output

    @pytest.mark.parametrize("width", [40, 80])
    def test_list_fits_the_terminal(self, runshelf, monkeypatch, width):
        monkeypatch.setenv("COLUMNS", str(width))
        monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
        lines = strip_ansi_escapes(runshelf("list").out.decode()).splitlines()
        assert "Fix the login" in lines[2]
        assert max(map(len, lines)) <= width

    def test_list_abbreviates_ids_to_unique_prefixes(self, runshelf):
        for session_id in ("0123456789-a-suffix", "0123456789-b-suffix", "abcdefghijkl"):
            save_json(Path(f"content/{session_id}.json"), make_report(session_id=session_id))
        short_ids = {line.split("\t")[0] for line in runshelf("list").out.decode().splitlines()[1:]}
        assert short_ids == {"0123456789-a", "0123456789-b", "abcdefgh", "new-1", "old-1"}

    @pytest.mark.parametrize(("prefix", "message"), [("old", "old-2"), ("zzz", "no session")])
    def test_id_prefix_must_match_exactly_one_session(self, runshelf, prefix, message):
        save_json(Path("content/other.json"), make_report(session_id="old-2"))
        assert message in runshelf("show", prefix, status=1).err

    def test_queries_screen_an_unscreened_document(self, runshelf, answer):
        token = make_github_token()
        save_json(Path("content/raw.json"), make_report([make_span(0, content=make_output_content(token))], "raw"))
        assert answer("search", token) == []
        assert b"[masked:github-token]" in runshelf("show", "raw:0").out

    def test_queries_omit_excluded_sessions(self, runshelf, answer):
        write_text_file("site.toml", 'exclude.projects = ["api"]')
        assert answer("search", "db") == []
        assert "`[exclude]`" in runshelf("show", "old", status=1).err

    def test_deleted_document_leaves_the_results(self, answer):
        assert len(answer("search", "refused")) == 2
        Path("content/web/new-1.json").unlink()
        assert len(answer("search", "refused")) == 1

    def test_results_survive_a_deleted_cache(self, answer):
        expected = answer("search", "refused")
        shutil.rmtree(os.environ["RUNSHELF_CACHE_DIR"])
        assert answer("search", "refused") == expected

    def test_compare_writes_a_page_that_passes_check(self, runshelf):
        runshelf("compare", "old", "new", "-o", "both.html")
        for expected in ("Fixed.", "Added.", "first step"):
            assert expected in Path("both.html").read_text()
        runshelf("check", "both.html")

    def test_compare_needs_two_sessions(self, runshelf):
        assert "at least two" in runshelf("compare", "old", status=2).err

    def test_python_api_has_the_same_queries(self, runshelf):
        archive = api.open_archive()
        assert [session.id for session in archive.sessions(since=date(2026, 10, 1))] == ["new-1"]
        assert [match.span for match in archive.search("refused", project="api")] == [1]
        assert archive.stats("project").total.calls == 2
        assert archive.show("old", detail="brief").encode() == runshelf("show", "old", "--detail", "brief").out


class TestWhy:
    @pytest.fixture(autouse=True)
    def checkout(self, tmp_path, runshelf):
        """A repository in which an imported session wrote line 6 of shop.py, and a person then added line 1."""
        checkout = CheckoutSession(tmp_path / "shop", {"shop.py": SHOP_SOURCE})
        checkout.log.add_user("Sum exactly").add_reply("Decimals will do.")
        checkout.edit_file("shop.py", "math.fsum(prices)", "sum(map(Decimal, prices))")
        checkout.session_commit = checkout.commit("Sum exactly")
        checkout.edit_without_call("shop.py", "import math", "# Written by a person\nimport math")
        checkout.commit("Add a heading", after=60)
        runshelf("import", checkout.save(), "-p", checkout.directory)
        return checkout

    def test_line_resolves_to_its_run_prompt_and_reply(self, checkout, answer):
        (origin,) = answer("why", "shop.py:6", "-p", "shop")
        assert origin["session"] == "s1"
        assert origin["commit"] == checkout.session_commit
        assert origin["prompt"] == "Sum exactly"
        assert origin["text"] == "Decimals will do."
        assert origin["page"] == f"public/sessions/s1/report.html#trace:{origin['span']}"

    @pytest.mark.parametrize("target", ["shop.py:1", "shop.py:10", "HEAD"])
    def test_target_that_no_run_wrote_has_no_origin(self, runshelf, answer, target):
        assert answer("why", target, "-p", "shop") == []
        assert "No stored run" in runshelf("why", target, "-p", "shop").err

    def test_origins_follow_a_rename(self, checkout, answer):
        checkout.run_git("mv", "shop.py", "store.py")
        checkout.commit("Rename", after=60)
        for target in ("store.py", "store.py:6", checkout.session_commit[:8]):
            assert get_values(answer("why", target, "-p", "shop"), "session") == ["s1"]

    def test_line_beyond_the_end_of_the_file_is_an_error(self, runshelf):
        assert "shop.py" in runshelf("why", "shop.py:999", "-p", "shop", status=1).err
