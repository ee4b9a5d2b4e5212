"""The cached list of a project's reviews is valid for as long as the stored changes have the same content."""

import shutil
from pathlib import Path


def test_a_build_in_a_new_clone_builds_no_review_again(merged_shop, build, monkeypatch):
    build()
    Path("content").rename("old-content")
    shutil.copytree("old-content", "content", copy_function=shutil.copy)
    monkeypatch.delattr("runshelf.reviews.builder.ReviewBuilder")
    assert build()["written"] == 0


def test_a_build_shows_an_edit_of_a_stored_change(merged_shop, build):
    build()
    path = Path("content/shop/.changes/pr-7.json")
    path.write_text(path.read_text().replace('"title":"', '"title":"Osprey ', 1))
    build()
    assert "Osprey" in Path("public/projects/shop/reviews.html").read_text()
