import re

import pytest
from playwright.sync_api import expect

from support.checkouts import SHOP_SOURCE


@pytest.fixture
def first_commit(session, runshelf, tmp_path):
    """Write report.html from a shallow clone with two commits, and return the abbreviated SHA of the first."""
    session.read("shop.py", 4, 2)
    session.edit_file("shop.py", "fsum", "hypot")
    session.edit_file("shop.py", "hypot", "prod")
    session.edit_file("data.json", "1", "2")
    session.write("deleted.py", "def helper():\n    pass\n")
    sha = session.commit("Multiply the prices")
    (session.directory / "deleted.py").unlink()
    session.write("shop.py", session.read_text("shop.py").replace("EUR", "USD").replace("def clear", "def empty"))
    session.write_external("shop.py", SHOP_SOURCE.replace("fsum", "prod").replace("EUR", "USD"))
    session.commit("Price in dollars", after=60)
    session.run_git("clone", "--depth=3", session.directory.as_uri(), tmp_path / "clone")
    runshelf("report", session.save(), "-p", tmp_path / "clone", "--format", "html", "-o", "report.html")
    return sha[:7]


def test_summary_tab_shows_the_shallow_clone_note(first_commit, page, tmp_path):
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.get_by_text("shallow clone")).to_be_visible()


def test_files_tab_shows_the_read_depth_of_each_symbol(first_commit, page, tmp_path):
    page.goto((tmp_path / "report.html").as_uri() + "#files")
    page.locator("summary:visible", has_text="shop.py").click()
    expect(page.locator("tr:visible", has_text="def total")).to_contain_text("main: full body")
    expect(page.locator("tr:visible", has_text="def discount")).to_contain_text("not read")


def test_writes_tab_shows_the_commit_and_status_of_each_write(first_commit, page, tmp_path):
    page.goto((tmp_path / "report.html").as_uri() + "#writes")
    expect(page.locator(".landing:visible")).to_contain_text(
        [f"{first_commit} Multiply the prices", "Price in dollars", "Not committed"]
    )
    expect(page.locator(".write .fate:visible")).to_have_text(
        [
            f"In {first_commit}",
            f"In {first_commit}",
            f"In {first_commit}, removed since",
            re.compile("Partly in .{7}, edited since"),
            "Edited since",
        ]
    )


def test_file_reads_deleted_only_if_the_run_deleted_it(session, runshelf, page, tmp_path):
    session.edit_file("data.json", "1", "2")
    session.run_shell("rm private.py")
    (session.directory / "data.json").unlink()
    runshelf("report", session.save(), "-p", session.directory, "--format", "html", "-o", "report.html")
    page.goto((tmp_path / "report.html").as_uri() + "#files")
    rows = page.locator(".row.write:visible")
    expect(rows.filter(has_text="private.py").locator(".badge.bad")).to_have_text("deleted")
    expect(rows.filter(has_text="data.json").locator(".badge").last).to_have_text("not in checkout")
