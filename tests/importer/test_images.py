"""Images are stored as separate files, which git ignores unless `images = true`."""

import base64
import json
import shutil
from pathlib import Path

import pytest

import runshelf as runshelf_api

from support.archive import read_files, write_text_file
from support.commands import run_command
from support.imports import STORED_PATH, list_documents, read_stored
from support.logs import ClaudeLog

PNG_HEADER = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
ATTACHED_BYTES = PNG_HEADER + b"attached" * 10
ATTACHED = base64.b64encode(ATTACHED_BYTES).decode()
EMBEDDED = base64.b64encode(PNG_HEADER + b"embedded" * 10).decode()
IMAGE_DIRECTORY = Path("content/demo/.images/s1")
PUBLISHED_REPORT = Path("public/sessions/s1/report.json")


@pytest.fixture(autouse=True)
def repository():
    run_command("git", "init")
    write_text_file("site.toml", 'downloads = ["report"]\n')


def make_log(data=ATTACHED):
    log = ClaudeLog().add_user([{"type": "image", "source": {"media_type": "image/png", "data": data}}])
    return log.add_reply(f"See ![chart](data:image/png;base64,{EMBEDDED})")


def enable_images():
    write_text_file("site.toml", 'downloads = ["report"]\nimages = true\n')


def list_images_in(text):
    return [data for data in (ATTACHED, EMBEDDED) if data in text]


def list_committable_images():
    listing = run_command("git", "ls-files", "--others", "--exclude-standard", "content").stdout
    return [path for path in listing.split() if "/.images/" in path]


def clone_site(monkeypatch):
    run_command("git", "add", "content", "site.toml")
    run_command("git", "commit", "-m", "Import")
    run_command("git", "clone", ".", "clone")
    monkeypatch.chdir("clone")


def test_images_are_stored_outside_the_document_and_ignored_by_git(import_log):
    assert "Stored 2 images on this machine only" in import_log(make_log())
    assert list_images_in(STORED_PATH.read_text()) == []
    assert [path.read_bytes() for path in IMAGE_DIRECTORY.glob("*.png")] == [ATTACHED_BYTES]
    assert list_committable_images() == []


def test_local_images_are_not_published_by_default(runshelf, import_log):
    import_log(make_log())
    runshelf("build")
    assert list_images_in(PUBLISHED_REPORT.read_text()) == []


@pytest.mark.parametrize("options", [(), ("--images",)])
def test_clone_without_images_builds_and_passes_check(runshelf, import_log, monkeypatch, options):
    import_log(make_log())
    clone_site(monkeypatch)
    runshelf("build", *options)
    runshelf("check", "public")
    assert list_images_in(PUBLISHED_REPORT.read_text()) == []


def test_enabling_images_later_publishes_them_from_a_clone(runshelf, import_log, monkeypatch):
    import_log(make_log())
    shutil.rmtree("logs")
    enable_images()
    assert "git now sees the images" in runshelf("import", "content").err
    clone_site(monkeypatch)
    runshelf("build")
    assert list_images_in(PUBLISHED_REPORT.read_text()) == [ATTACHED, EMBEDDED]


def test_disabling_images_makes_git_ignore_them_again(runshelf, import_log):
    enable_images()
    import_log(make_log())
    assert len(list_committable_images()) == 2
    write_text_file("site.toml", "")
    runshelf("import", "logs")
    assert list_committable_images() == []


def test_images_of_a_deleted_document_stay_ignored(runshelf, import_log):
    import_log(make_log())
    STORED_PATH.unlink()
    enable_images()
    runshelf("import", "logs")
    assert list_committable_images() == []


def test_missing_image_directory_is_restored_from_the_log_and_published(runshelf, import_log):
    enable_images()
    import_log(make_log())
    shutil.rmtree(IMAGE_DIRECTORY)
    runshelf("build")
    assert "1 unchanged" in runshelf("import", "logs").err
    runshelf("build")
    assert list_images_in(PUBLISHED_REPORT.read_text()) == [ATTACHED, EMBEDDED]


def test_deleted_image_file_stays_deleted_until_forced(import_log):
    import_log(make_log())
    (image_path,) = IMAGE_DIRECTORY.glob("*.png")
    image_path.unlink()
    assert "1 updated" in import_log(make_log().add_user("More"))
    assert not image_path.exists()
    import_log(make_log().add_user("More"), "--force")
    assert image_path.read_bytes() == ATTACHED_BYTES


@pytest.mark.parametrize(
    "arguments",
    [("report", STORED_PATH), ("report", "-s", "s1"), ("share", STORED_PATH, "--format", "json", "-o", "-")],
)
def test_export_of_a_stored_document_includes_images_only_when_enabled(runshelf, import_log, arguments):
    import_log(make_log().add_call("Upload", {"image": EMBEDDED}))
    assert EMBEDDED not in runshelf(*arguments).out.decode()
    enable_images()
    assert EMBEDDED in runshelf(*arguments).out.decode()


def test_page_of_a_stored_document_has_the_images_of_an_inline_one(runshelf, import_log):
    import_log(make_log())
    inline_report = runshelf("report", "logs/s1.jsonl", "--images").out
    expected = runshelf_api.render(inline_report, images=True)
    assert runshelf("report", "--from-json", STORED_PATH, "--format", "html", "--images").out == expected
    assert runshelf_api.render(STORED_PATH, images=True) == expected


def test_invalid_base64_is_kept_unchanged(runshelf, import_log):
    import_log(make_log("AAAAA"))
    report = json.loads(runshelf("report", STORED_PATH, "--images").out)
    assert report["runshelf"]["spans"][0]["images"] == [{"media_type": "image/png", "data": "AAAAA"}]


def test_image_file_with_other_content_is_not_published(runshelf, import_log):
    import_log(make_log())
    (image_path,) = IMAGE_DIRECTORY.glob("*.png")
    image_path.write_bytes(b"something else")
    report = json.loads(runshelf("report", STORED_PATH, "--images").out)
    assert report["runshelf"]["spans"][0]["images"][0]["data"] == ""


def test_symlinked_image_directory_is_refused(import_log, tmp_path):
    Path("elsewhere").mkdir()
    STORED_PATH.parent.mkdir(parents=True)
    IMAGE_DIRECTORY.parent.symlink_to(tmp_path / "elsewhere")
    assert "symbolic link" in import_log(make_log(), status=1)
    assert read_files("elsewhere") == {}


def test_screening_never_masks_an_image_reference(runshelf, import_log):
    import_log(make_log())
    expected = read_stored()["runshelf"]["spans"][0]["images"]
    write_text_file("site.toml", 'screen.patterns = ["[0-9a-f]{40,}"]')
    runshelf("screen", "content")
    assert read_stored()["runshelf"]["spans"][0]["images"] == expected


def test_document_from_another_content_directory_brings_its_images(runshelf, import_log):
    import_log(make_log(), "--into", "other")
    runshelf("import", "other")
    stored_path = Path("content", *list_documents())
    assert list_images_in(stored_path.read_text()) == []
    assert list_images_in(runshelf("report", stored_path, "--images").out.decode()) == [ATTACHED, EMBEDDED]
