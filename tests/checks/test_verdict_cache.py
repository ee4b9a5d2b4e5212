"""`screen --check` and `check` reuse a verdict exactly as long as the file, the settings and the key are the same."""

import os
import shutil
from pathlib import Path

import pytest

from runshelf.catalog import loader
from runshelf.checks import files
from runshelf.cli import screen_files

from support.all_fields import TOKEN
from support.checking import check_site, make_chunk, make_page
from support.documents import make_output_content, make_report, make_span, save_json
from support.logs import ClaudeLog


def save_report(name, text):
    return save_json(Path("content", name), make_report([make_span(0, content=make_output_content(text))]))


def record_calls(monkeypatch, owner, name):
    """Return a list that receives the first argument of each call of the function `name` of `owner`."""
    arguments, function = [], getattr(owner, name)

    def call_function(first, *others, **options):
        arguments.append(first)
        return function(first, *others, **options)

    monkeypatch.setattr(owner, name, call_function)
    return arguments


def test_screen_check_screens_only_the_added_file_in_a_new_clone(runshelf, monkeypatch):
    save_report("a.json", TOKEN)
    expected = runshelf("screen", "--check", "content", status=1).out
    monkeypatch.chdir(shutil.copytree("content", "clone/content", copy_function=shutil.copy).removesuffix("content"))
    save_report("b.json", "ok")
    jobs = record_calls(monkeypatch, screen_files, "_find_secrets")
    assert runshelf("screen", "--check", "content", status=1).out == expected
    assert [job.source.name for job in jobs] == ["b.json"]


def test_screen_check_sees_an_edit_that_keeps_size_and_modification_time(runshelf):
    path = save_report("a.json", "x" * len(TOKEN))
    status = path.stat()
    runshelf("screen", "--check", "content")
    os.utime(save_report("a.json", TOKEN), ns=(status.st_atime_ns, status.st_mtime_ns))
    runshelf("screen", "--check", "content", status=1)


def test_screen_check_applies_new_settings(runshelf):
    save_report("a.json", "Project Osprey")
    runshelf("screen", "--check", "content")
    Path("site.toml").write_text('[screen]\nliterals = ["Osprey"]\n')
    assert b"literal" in runshelf("screen", "--check", "content", status=1).out


def test_screen_check_prints_files_in_order_with_several_processes(runshelf, monkeypatch):
    monkeypatch.setattr("runshelf.common.process_pool._BATCH_BYTES", 0)
    save_report("a.json", TOKEN)
    save_report("b.json", f"{TOKEN} and a longer text")
    lines = runshelf("screen", "--check", "content", "--jobs", "2", status=1).out.splitlines()
    assert [line.split(b":")[0] for line in lines] == [b"content/a.json", b"content/b.json"]


@pytest.mark.parametrize(("text", "status", "expected_count"), [("Hello", 0, 0), (TOKEN, 1, 1)])
def test_build_skips_screening_only_after_a_clean_check(runshelf, monkeypatch, text, status, expected_count):
    runshelf("import", "--no-screen", ClaudeLog().add_user(text).save(Path("logs")))
    runshelf("screen", "--check", "content", status=status)
    calls = record_calls(monkeypatch, loader, "get_screener")
    runshelf("build")
    assert len(calls) == expected_count


def test_check_inspects_only_the_changed_page_and_repeats_cached_violations(runshelf, monkeypatch):
    leaky_page = make_page(f"<p>{TOKEN}</p>")
    expected = check_site(runshelf, leaky_page, {"a.html": make_page("one")})
    names = record_calls(monkeypatch, files, "_inspect_content")
    assert check_site(runshelf, leaky_page, {"a.html": make_page("two")}) == expected
    assert names == ["a.html"]


@pytest.mark.parametrize("index", range(3))
def test_check_inspects_only_the_new_chunk_of_the_search_page(runshelf, monkeypatch, index):
    chunks = [make_chunk(f'["{TOKEN}"]'), make_chunk('["harmless"]')]
    expected = check_site(runshelf, make_page(), {"search.html": make_page("".join(chunks))})
    chunks.insert(index, make_chunk("[]"))
    inspectors = record_calls(monkeypatch, files._FileInspector, "_inspect_chunk")
    assert check_site(runshelf, make_page(), {"search.html": make_page("".join(chunks))}) == expected
    assert len(inspectors) == 1


def test_check_finds_a_secret_in_a_chunk_that_replaces_a_clean_one(runshelf):
    check_site(runshelf, make_page(), {"search.html": make_page(make_chunk('["harmless"]'))}, status=0)
    (message,) = check_site(runshelf, make_page(), {"search.html": make_page(make_chunk(f'["{TOKEN}"]'))})
    assert message.startswith("secret: a compressed chunk")


def test_check_resolves_the_links_of_a_cached_page_again(runshelf):
    index_html = make_page('<a href="a.html">a</a>')
    check_site(runshelf, index_html, {"a.html": make_page()}, status=0)
    Path("public/a.html").unlink()
    assert check_site(runshelf, index_html) == ["link: a.html leads to no file of the site"]


def test_check_does_not_reuse_the_verdict_of_another_key(runshelf, monkeypatch):
    monkeypatch.setenv("RUNSHELF_PASSPHRASE", "the first long passphrase")
    runshelf("report", save_report("a.json", "ok"), "--format", "html", "--encrypt", "-o", "page.html")
    runshelf("check", "page.html")
    monkeypatch.setenv("RUNSHELF_PASSPHRASE", "the second long passphrase")
    assert "another passphrase" in runshelf("check", "page.html", status=1).err
