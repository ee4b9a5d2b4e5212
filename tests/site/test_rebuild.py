"""An incremental build does little work, and always equals a clean build."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import runshelf
from runshelf.catalog import loader, sources
from runshelf.catalog.catalog import Catalog
from runshelf.config import fingerprint
from runshelf.config.settings import find_settings
from runshelf.site.build import build_site
from runshelf.site.pages import rows

from support.archive import make_session, read_files, read_page, store_documents, write_note, write_text_file
from support.documents import make_bundle, save_json

FILE_STEMS = st.sampled_from(["one", "two", "deep/three"])
SESSION_IDS = st.sampled_from(["a", "b", "c"])
CONFIGS = st.sampled_from(
    [
        "",
        'title = "Other"\ntimezone = "Asia/Tokyo"',
        'downloads = ["report", "otlp"]\nbase_url = "https://example.org/"',
        'exclude.projects = ["other"]',
        'screen.literals = ["Title"]',
        'theme = "mine"',
        "max_report_bytes = 10",
    ]
)
EDITS = st.one_of(
    st.tuples(st.just("report"), FILE_STEMS, SESSION_IDS, st.integers(0, 2), st.sampled_from(["demo", "other"])),
    st.tuples(st.just("bundle"), FILE_STEMS, SESSION_IDS),
    st.tuples(st.sampled_from(["delete", "corrupt", "copy"]), FILE_STEMS),
    st.tuples(st.just("note"), SESSION_IDS, st.sampled_from(["One", "Two"]), st.booleans()),
    st.tuples(st.just("page"), st.sampled_from(["index", "about"]), st.sampled_from(["[a](about.md)", "Two", None])),
    st.tuples(st.just("settings"), CONFIGS),
    st.tuples(st.just("style"), st.sampled_from(["red", "tan"])),
    st.tuples(st.sampled_from(["delete output", "corrupt output", "corrupt cache"]), st.integers(0, 3)),
    st.tuples(st.just("query")),
)


def corrupt_last_byte(paths):
    for path in paths:
        path.write_bytes(path.read_bytes()[:-1] + b"?")


def apply_edit(edit):
    match edit:
        case "report", stem, session_id, size, project:
            save_json(Path(f"content/{stem}.json"), make_session(session_id, hours=size, calls=size, project=project))
        case "bundle", stem, session_id:
            save_json(Path(f"content/{stem}.json"), make_bundle(root_id=session_id))
        case "delete", stem:
            Path(f"content/{stem}.json").unlink(missing_ok=True)
        case "corrupt", stem:
            write_text_file(f"content/{stem}.json", "{")
        case "copy", stem:
            write_text_file(f"content/{stem}.json", Path("content/keep.json").read_text())
        case "note", session_id, title, is_draft:
            write_note("remark.md", f"About {title}", session=session_id, title=title, tags=[title], draft=is_draft)
        case "page", name, None:
            Path(f"content/{name}.md").unlink(missing_ok=True)
        case "page", name, text:
            write_note(f"{name}.md", text)
        case "settings", text:
            write_text_file("site.toml", text)
        case "style", color:
            write_text_file("themes/mine/styles/custom.css", f"h1 {{ color: {color} }}")
        case "delete output", offset:
            for path in sorted(Path("public").rglob("*.html"))[offset::4]:
                path.unlink()
        case "corrupt output", offset:
            corrupt_last_byte(sorted(Path("public").rglob("*.html"))[offset::4])
        case "corrupt cache", offset:
            corrupt_last_byte(sorted(Path("cache").glob("site-*/*"))[offset::4])
        case ("query",):
            runshelf.open_archive().search("title")


@settings(max_examples=40)
@given(st.lists(st.lists(EDITS, min_size=1, max_size=3), min_size=2, max_size=4))
def test_incremental_build_after_any_edits_equals_a_clean_build(monkeypatch, rounds):
    def build_snapshot():
        result = build_site(find_settings(None), jobs=1)
        return read_files(), result.refusals, result.warnings, result.findings, result.size

    def build_clean_snapshot():
        Path("public").rename("incremental")
        with monkeypatch.context() as patch:
            patch.setenv("RUNSHELF_CACHE_DIR", "empty-cache")
            snapshot = build_snapshot()
        shutil.rmtree("empty-cache")
        shutil.rmtree("public")
        Path("incremental").rename("public")
        return snapshot

    monkeypatch.setenv("RUNSHELF_CACHE_DIR", "cache")
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        store_documents(make_session("keep"), make_session("a", hours=1))
        apply_edit(("style", "red"))
        build_snapshot()
        for edits in rounds:
            for edit in edits:
                apply_edit(edit)
            assert build_snapshot() == build_clean_snapshot()


def read_output_mtimes():
    return {path: path.stat().st_mtime_ns for path in Path("public").rglob("*")}


def test_unchanged_build_modifies_no_file(build):
    store_documents(make_session("a"), make_bundle())
    build()
    expected = read_output_mtimes()
    result = build()
    assert (result["built"], result["unchanged"]) == (0, 2)
    assert read_output_mtimes() == expected


def test_unchanged_build_imports_no_rendering_or_screening_code(build):
    store_documents(make_session("a"), make_bundle())
    write_note("index.md", "Hello")
    build()
    command = [sys.executable, "-X", "importtime", "-m", "runshelf", "build"]
    import_log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    modules = {line.rpartition("|")[2].strip() for line in import_log.splitlines()}
    assert "runshelf.site.build" in modules
    assert not modules & {"jinja2", "mistune", "pygments", "minify_html", "runshelf.screening", "multiprocessing"}


@pytest.fixture
def catalog_openings(monkeypatch):
    """A list with an item for each catalog that a build opens. Files count as stable as soon as they are written."""
    openings = []

    def open_catalog(*arguments, **options):
        openings.append(arguments)
        return Catalog(*arguments, **options)

    monkeypatch.setattr("runshelf.site.result.is_mtime_stable", lambda *_: True)
    monkeypatch.setattr("runshelf.site.build.Catalog", open_catalog)
    return openings


def test_reused_result_equals_that_of_a_complete_unchanged_build(build, catalog_openings):
    store_documents(make_session("a"), make_bundle())
    write_note("remark.md", "Mail pat@corp.io", session="missing")
    build()
    reused_result = build()
    assert len(catalog_openings) == 1
    write_text_file("content/.hidden", "")
    assert build() == reused_result
    assert len(catalog_openings) == 2


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("content/.images/a/new.png", ""),
        ("content/deep/er/index.md", "Hello"),
        ("public/sessions/a/report.html", "altered"),
        ("public/.runshelf-partial/leftover", ""),
        ("site.toml", 'exclude.projects = ["other"]'),
    ],
)
def test_result_is_not_reused_after_a_file_changes(build, catalog_openings, path, text):
    store_documents(make_session("a"), make_session("b", project="other"))
    build()
    write_text_file(path, text)
    build()
    assert len(catalog_openings) == 2


def test_result_with_a_refusal_is_not_reused(catalog_openings):
    store_documents(make_session("a"))
    write_text_file("content/damaged.json", "{")
    for _ in range(2):
        assert len(build_site(find_settings(None), jobs=1).refusals) == 1
    assert len(catalog_openings) == 2


def test_new_session_rewrites_only_the_pages_that_show_it(build):
    store_documents(*(make_session(name, hours=hours, project=name) for hours, name in enumerate("abc")))
    build()
    previous_files = read_files()
    store_documents(make_session("d", hours=9, project="a"))
    result = build()
    assert (result["built"], result["unchanged"], result["written"]) == (1, 3, 6)
    assert {path for path, data in read_files().items() if previous_files.get(path) != data} == {
        ".runshelf-manifest.json",
        "index.html",
        "search.html",
        "projects/a/index.html",
        "sessions/c/index.html",
        "sessions/d/index.html",
        "sessions/d/report.html",
    }


def test_renamed_and_touched_file_is_not_rendered_again(build):
    store_documents(make_session("a"))
    build()
    Path("content/a.json").rename("content/moved.json")
    os.utime("content/moved.json", (1, 1))
    assert build()["built"] == 0


def test_force_renders_unchanged_documents(build):
    store_documents(make_session("a"))
    build()
    assert build("--force")["built"] == 1


def test_edit_that_preserves_size_and_mtime_is_detected(build, monkeypatch):
    monkeypatch.setattr(sources, "is_mtime_stable", lambda *_: True)
    store_documents(make_session("a", "First"))
    os.utime("content/a.json", (1, 1))
    build()
    store_documents(make_session("a", "Other"))
    os.utime("content/a.json", (1, 1))
    build()
    assert "Other" in read_page("index.html")


def test_file_edited_after_the_scan_is_not_cached_under_its_old_hash(build, monkeypatch):
    load_document = loader.load_document

    def edit_and_load(*arguments, **options):
        store_documents(make_session("a", "During"))
        return load_document(*arguments, **options)

    store_documents(make_session("a", "Before"))
    with monkeypatch.context() as patch:
        patch.setattr(loader, "load_document", edit_and_load)
        build()
    assert "During" in read_page("index.html")
    store_documents(make_session("a", "Before"))
    build()
    assert "Before" in read_page("index.html")


def test_code_fingerprint_covers_the_entire_package():
    assert Path(fingerprint._PACKAGE_DIRECTORY) == Path(runshelf.__file__).parent


def test_changed_code_or_version_renders_every_page_again(build, monkeypatch):
    write_text_file("package/site/plan.py", "changed = False")
    monkeypatch.setattr(fingerprint, "_PACKAGE_DIRECTORY", "package")
    monkeypatch.setattr(fingerprint, "compute_code_fingerprint", fingerprint.compute_code_fingerprint.__wrapped__)
    store_documents(make_session("a"))
    build()
    assert build()["built"] == 0
    write_text_file("package/site/plan.py", "changed = True")
    assert build()["built"] == 1
    monkeypatch.setattr(fingerprint, "__version__", "99")
    assert build()["built"] == 1


def test_theme_edit_that_preserves_size_and_mtime_is_detected(build, monkeypatch):
    def write_style(color):
        os.utime(write_text_file("themes/mine/styles/custom.css", f"h1 {{ color: {color} }}"), (1, 1))

    monkeypatch.setattr(fingerprint, "is_mtime_stable", lambda *_: True)
    write_text_file("site.toml", 'theme = "mine"')
    store_documents(make_session("a"))
    write_style("red")
    build()
    assert build()["built"] == 0
    write_style("tan")
    assert build()["built"] == 1


def test_unwritable_cache_directory_does_not_stop_the_build(build, monkeypatch):
    monkeypatch.setenv("RUNSHELF_CACHE_DIR", str(write_text_file("a file", "") / "cache"))
    store_documents(make_session("a"))
    for _ in range(2):
        assert build()["built"] == 1


def test_partially_cached_table_equals_an_uncached_one(build, monkeypatch):
    monkeypatch.setattr(rows, "_ROWS_PER_BATCH", 2)
    store_documents(*(make_session(f"s{index}", hours=index) for index in range(105)))
    build()
    store_documents(make_session("new", hours=999), make_session("s1", "Changed", hours=1))
    write_note("remark.md", session="s4", title="Noted")
    build()
    incremental_page = read_page("index.html")
    assert len(set(re.findall(r"sessions/(\w+)/index", incremental_page))) == 106
    build("--force")
    assert read_page("index.html") == incremental_page
