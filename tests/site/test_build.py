"""What `build` reads, and the files that it writes."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from runshelf.common import process_pool
from runshelf.config.settings import Settings
from runshelf.site import documents
from runshelf.site.build import build_site
from runshelf.site.pages import staging

from support.archive import (
    make_session,
    read_all_text,
    read_files,
    read_page,
    read_page_metrics,
    store_documents,
    unpack_parts,
    write_note,
    write_text_file,
)
from support.documents import make_bundle, make_node, make_output_content, make_report, make_span, save_json
from support.logs import ClaudeLog
from support.markup import find_start_tags

MANIFEST_NAME = ".runshelf-manifest.json"
TOKEN = "gh" + "p_" + "Zq8Lm3Xv7Rt2Kp9Wn4Hs6Jd1Fb5Gc0Ya8Ue3"


@pytest.fixture
def result(build):
    """Build one report and one bundle, and return the JSON summary."""
    store_documents(make_report(), make_bundle())
    return build()


def test_reports_and_bundles_get_the_documented_paths(result):
    assert {path for path in read_files() if "atfgraph" not in path} == {
        ".nojekyll",
        MANIFEST_NAME,
        "index.html",
        "search.html",
        "projects/demo/index.html",
        "sessions/s1/index.html",
        "sessions/s1/report.html",
        "sessions/b1/index.html",
        "sessions/b1/share.html",
    }


def test_manifest_lists_every_other_output_file(result):
    assert set(json.loads(read_page(MANIFEST_NAME))["files"]) == set(read_files()) - {MANIFEST_NAME}


def test_json_summary_has_the_counts_and_the_size(result):
    assert (result["sessions"], result["built"], result["unchanged"]) == (2, 2, 0)
    assert result["size"] == sum(len(data) for path, data in read_files().items() if path != MANIFEST_NAME)


def test_text_summary_has_the_counts_and_the_page_to_open(runshelf):
    store_documents(make_report())
    write_text_file("content/photo.png", "not a document")
    command_result = runshelf("build")
    assert command_result.out == b""
    assert re.fullmatch(
        r"1 session, [\d.]+ kB: 1 built, 0 unchanged, 1 skipped, 0 masked\nOpen public.index\.html\n",
        command_result.err,
    )


@pytest.mark.parametrize(
    "serialize",
    [
        lambda tree: json.dumps(tree, indent=2, sort_keys=True).replace("\n", "\r\n").encode("utf-8-sig"),
        lambda tree: json.dumps(tree).encode("utf-16"),
        lambda tree: f'<html><script id="report-data" type="application/json">{json.dumps(tree)}</script>'.encode(),
    ],
    ids=["indented", "utf-16", "html"],
)
def test_output_is_independent_of_a_documents_serialization_and_duplicates(build, serialize):
    write_text_file("site.toml", 'downloads = ["report"]')
    store_documents(make_report())
    build()
    expected = read_files()
    Path("content/copy.txt").write_bytes(serialize(make_report()))
    assert build()["duplicates"] == 1
    assert read_files() == expected
    Path("content/s1.json").unlink()
    build("--force")
    assert read_files() == expected


def test_invalid_files_are_refused_and_the_rest_are_built(build):
    store_documents(
        make_report(),
        make_report(session_id="s2", schema_version=2),
        make_report([make_span(0, start_ms=1) | {"name": 5}], "s3"),
    )
    write_text_file("content/truncated.json", '{"a": ')
    write_text_file("content/package.json", '{"name": "x"}')
    result = build(status=1)
    version_error, type_error, syntax_error = result["refusals"]
    assert re.search(r"s2\.json.*version 2 is newer", version_error)
    assert "s3.json: $.spans[0].name: expected `str`" in type_error
    assert "truncated.json: not valid JSON" in syntax_error
    assert (result["sessions"], result["skipped"]) == (1, 1)
    assert build(status=1)["refusals"] == result["refusals"]


def test_file_with_a_merge_conflict_is_refused(runshelf):
    path = save_json(Path("content/a.json"), make_report())
    path.with_name("b.json").write_text(f"<<<<<<< ours\n{path.read_text()}")
    assert re.search(r"b\.json: .*merge conflict", runshelf("build", status=1).err)


@pytest.mark.parametrize("is_indexed", [False, True])
def test_internal_error_in_one_document_refuses_only_that_document(runshelf, monkeypatch, is_indexed):
    render_page = documents.render_document_page

    def fail_for_session_b(document, *arguments):
        if document.session_id == "b":
            raise ZeroDivisionError
        return render_page(document, *arguments)

    monkeypatch.setattr(documents, "render_document_page", fail_for_session_b)
    store_documents(make_session("a"), make_session("b"))
    if is_indexed:
        runshelf("list")
    result = build_site(Settings(), jobs=1)
    assert result.sessions == 1
    assert "b.json: could not be processed: internal error (ZeroDivisionError)" in result.refusals[0]


def test_content_without_documents_creates_no_output(runshelf):
    write_text_file("content/index.md", "Hello")
    assert "no report or bundle found" in runshelf("build", "-o", "deep/public", status=1).err
    assert not Path("deep").exists()


def test_output_is_kept_if_every_document_is_refused(runshelf, build):
    store_documents(make_report())
    build()
    expected = read_files()
    write_text_file("content/s1.json", "{")
    assert "public still contains the sessions of the last build" in runshelf("build", status=1).err
    assert read_files() == expected


@pytest.mark.parametrize("output", ["public", "fresh-clone"])
def test_deleting_the_last_document_empties_the_archive(runshelf, build, output):
    if output == "public":
        store_documents(make_report(session_id="osprey"))
    else:
        runshelf("import", save_json(Path("source.json"), make_report(session_id="osprey")))
    build()
    next(Path("content").glob("**/osprey*.json")).unlink()
    for _ in range(2):
        assert "the archive is now empty" in runshelf("build", "-o", output).err
    assert "osprey" not in read_all_text(output)
    runshelf("check", output)


def test_missing_content_directory_suggests_import(runshelf):
    assert "runshelf import" in runshelf("build", status=1).err


@pytest.mark.parametrize("markdown", ["plain", "---\nname: a memory\n---\n"])
def test_directory_of_logs_suggests_the_import_command(runshelf, markdown):
    write_text_file("my logs/p/s1.jsonl", json.dumps(ClaudeLog().add_user("Hello").lines[0]))
    write_text_file("my logs/p/memory/notes.md", markdown)
    assert "runshelf import 'my logs' && runshelf build" in runshelf("build", "my logs", status=1).err
    assert not Path("public").exists()


def test_symlinks_in_the_content_directory_are_not_followed(build):
    store_documents(make_session("a"))
    store_documents(make_session("private"), directory="elsewhere")
    Path("content/directory").symlink_to("../elsewhere")
    Path("content/file.json").symlink_to("../elsewhere/private.json")
    assert len(build()["warnings"]) == 2
    assert "private" not in read_all_text()


def test_unsafe_ids_get_distinct_paths_inside_the_output_directory(build):
    ids = ["../x", "/etc/x", "CON", "con", "Ab", "ab", "aB", "", ".", "é" * 500]
    sessions = [make_session(name, f"Title {index}", project=name) for index, name in enumerate(ids)]
    store_documents(*sessions, directory="site/content")
    build("site/content", "-o", "site/public")
    assert {path.name for path in Path().iterdir()} == {"site"}
    assert {path.name for path in Path("site").iterdir()} == {"content", "public"}
    for kind in ("sessions", "projects"):
        names = {path.name.lower() for path in Path("site/public", kind).iterdir()}
        assert len(names) == len(ids)
        assert not any(name.split(".")[0] in ("con", "") for name in names)


def test_implausible_metrics_are_left_out_of_totals(build):
    bundle = make_bundle()
    bundle["totals"] |= {"total_tokens": 10**40, "wall_clock_ms": -5, "cost_usd": 1e300}
    store_documents(
        bundle,
        make_report([make_span(10**30, kind="prompt", start_ms=10**30)]),
        make_session("late", hours=24 * 365 * 7000),
    )
    write_text_file("site.toml", 'base_url = "https://example.org/"')
    build()
    assert read_page_metrics("index.html") == {"Sessions": "3", "Calls": "3", "Failures": "0", "Lines": "0"}
    assert "unknown<" not in read_page("feed.xml")


@pytest.fixture
def secondary_page(build):
    """Build a session with two reports and a bundle, and return the path of the shorter report's page."""
    save_json(Path("content/z.json"), make_session("s", "Aardvark", calls=5))
    save_json(Path("content/a.json"), make_session("s", "Aardvark", calls=2))
    save_json(Path("content/b.json"), make_bundle([make_node("a")], root_id="s"))
    build()
    (page_path,) = Path("public/sessions/s").glob("report-*.html")
    return page_path


def test_longest_report_of_a_session_counts_in_totals(secondary_page):
    assert "call 5" in read_all_text("public/sessions/s")
    assert read_page_metrics("index.html")["Calls"] == "5"


def test_session_page_links_to_every_document(secondary_page):
    urls = {link["href"] for link in find_start_tags(read_page("sessions/s/index.html"), "a")}
    assert {"report.html", secondary_page.name, "share.html"} <= urls


def test_secondary_documents_keep_their_names_when_a_longer_report_is_added(build, secondary_page):
    secondary_bytes = secondary_page.read_bytes()
    primary_bytes = Path("public/sessions/s/report.html").read_bytes()
    save_json(Path("content/m.json"), make_session("s", "Aardvark", calls=9))
    build()
    assert read_page_metrics("index.html")["Calls"] == "9"
    assert secondary_page.read_bytes() == secondary_bytes
    secondary_pages = secondary_page.parent.glob("report-*.html")
    assert {path.read_bytes() for path in secondary_pages} == {secondary_bytes, primary_bytes}


def test_secondary_documents_belong_to_the_primary_documents_project(secondary_page):
    assert [path.name for path in Path("public/projects").iterdir()] == ["demo"]
    assert "../../projects/demo/index.html" in read_page("sessions/s/share.html")


def test_search_titles_distinguish_the_documents_of_a_session(secondary_page):
    assert "Aardvark (share)" in read_all_text()


@pytest.fixture
def unscreened_document():
    save_json(Path("content/leak.json"), make_report([make_span(0, content=make_output_content(f"KEY={TOKEN}"))]))


def test_every_build_warns_that_a_source_contains_a_masked_value(runshelf, unscreened_document):
    for _ in range(2):
        messages = runshelf("build").err
        assert "leak.json still contains 1 value" in messages
        assert "$.spans[0].content.lines[0]" in messages
        assert f"runshelf screen {Path('content/leak.json')}" in messages
        assert TOKEN not in messages
    assert TOKEN not in read_all_text()


def test_no_screen_publishes_secrets_after_a_screened_build(build, unscreened_document):
    build()
    assert build("--no-screen")["findings"] == []
    assert TOKEN in read_all_text()


def test_output_is_independent_of_directory_process_count_and_local_time_zone(runshelf, monkeypatch, tmp_path):
    trees = [make_session("a"), make_session("b", hours=1), make_bundle()]
    store_documents(*trees)
    store_documents(*trees, directory="other/content")
    runshelf("build", "--jobs", 1)
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    runshelf("build", tmp_path / "other/content", "-o", "second", "--jobs", 3)
    assert read_files("second") == read_files()
    assert tmp_path.name not in read_all_text("second")


@pytest.mark.parametrize("platform", ["linux", "darwin"], ids=["fork", "spawn"])
def test_worker_processes_give_the_same_output_as_one_process(runshelf, monkeypatch, platform):
    monkeypatch.setattr(staging, "_MIN_PAGES_PER_WORKER", 2)
    fake_sys = SimpleNamespace(platform=platform, executable=sys.executable, path=sys.path)
    monkeypatch.setattr(process_pool, "sys", fake_sys)
    store_documents(*(make_report(session_id=f"s{index}") for index in range(5)))
    runshelf("build", "--jobs", 1, "-o", "serial")
    runshelf("build", "--jobs", 2, "-o", "parallel", "--force")
    assert read_files("parallel") == read_files("serial")
    assert len(list(Path("serial").rglob("*.html"))) == 13


def test_long_session_gives_the_same_page_with_any_process_count():
    store_documents(make_report([make_span(i, content=make_output_content(f"word{i}")) for i in range(900)]))
    pages = []
    for job_count in ("1", "2"):
        # A subprocess is needed, because the threads of the test process prevent a fork.
        subprocess.run([sys.executable, "-m", "runshelf", "build", "--jobs", job_count, "-o", job_count], check=True)
        pages.append(Path(job_count, "sessions/s1/report.html").read_bytes())
    assert pages[0] == pages[1]
    assert re.findall(rb">word(\d+)<", b"".join(unpack_parts(pages[0]))) == [b"%d" % i for i in range(900)]


def test_every_page_has_an_open_graph_title_and_description(build):
    store_documents(make_session("a", 'Say "hello" <b>'), make_bundle())
    write_note("about.md", "# About\n\nRead **this** first.")
    build()
    for path in Path("public").rglob("*.html"):
        tags = find_start_tags(path.read_text(encoding="utf-8"), "meta")
        properties = {tag.get("property"): tag.get("content") for tag in tags}
        assert properties["og:title"], path
        assert properties["og:description"], path
    assert '"Read this first."' in read_page("notes/about.html")


def test_index_pages_are_the_same_when_workers_render_them(runshelf, monkeypatch):
    monkeypatch.setattr("runshelf.site.pages.staging._MIN_PAGES_PER_WORKER", 1)
    store_documents(*(make_report(session_id=f"s{index}") for index in range(3)))
    runshelf("build", "--jobs", 1, "-o", "serial")
    runshelf("build", "--jobs", 2, "-o", "parallel")
    assert read_files("parallel") == read_files("serial")


def test_a_parallel_build_caches_the_assets_and_templates_of_reviews_in_advance(tmp_path):
    store_documents(make_report(session_id="a"), make_report(session_id="b"))
    file_counts = []
    for job_count in ("1", "2"):
        cache_directory = tmp_path / f"cache{job_count}"
        arguments = [sys.executable, "-m", "runshelf", "build", "--jobs", job_count, "-o", job_count]
        subprocess.run(arguments, check=True, env=os.environ | {"RUNSHELF_CACHE_DIR": str(cache_directory)})
        file_counts.append([len(list((cache_directory / name).iterdir())) for name in ("assets", "templates")])
    # The archive has no reviews and no failures, so only the background process needs their files.
    is_forked = sys.platform == "linux"
    assert [parallel - serial for serial, parallel in zip(*file_counts, strict=True)] == [3 * is_forked, 5 * is_forked]
