import json
import shutil

import pytest

from support.checkouts import SHOP_SOURCE, get_commit_subjects, get_read_depths, get_symbol_statuses


def test_repeated_import_is_idempotent(session, runshelf):
    session.read("shop.py")
    session.edit_file("shop.py", "fsum", "prod")
    session.commit("Multiply")
    for options in ([], ["-p", session.directory]):
        first = session.import_report(runshelf, *options)
        assert session.import_report(runshelf, *options, "--force") == first


def test_findings_are_kept_after_the_checkout_is_deleted(session, runshelf):
    session.read("shop.py")
    session.edit_file("shop.py", "fsum", "prod")
    session.commit("Multiply")
    session.log.add_reply("Done")
    first = session.import_report(runshelf)
    shutil.rmtree(session.directory)
    session.log.add_user("More")
    later = session.import_report(runshelf)
    for key in ("files", "writes", "instants", "project"):
        assert later[key] == first[key]
    assert later["totals"] == first["totals"] | {"spans": 4}
    assert (later["spans"][1]["read_count"], later["runshelf"]["checkout"]) == (3, True)


def test_known_status_is_refreshed_only_with_the_project_option(session, runshelf):
    session.edit_file("shop.py", "fsum", "prod")
    sha = session.commit("Multiply")
    session.log.add_reply("Done")
    session.import_report(runshelf)
    session.write_external("shop.py", SHOP_SOURCE)
    session.commit("Nothing", "--amend", after=60)
    session.read("private.py")
    later = session.import_report(runshelf)
    [write] = later["writes"]
    assert (write["status"], get_symbol_statuses(write), write["landed"]["commits"]) == (
        "current",
        {"total": "current"},
        [sha],
    )
    assert (get_commit_subjects(later), get_read_depths(later)) == (["Multiply"], {"plan": "full_body"})
    [write] = session.import_report(runshelf, "-p", session.directory)["writes"]
    assert (write["status"], get_symbol_statuses(write)) == ("changed", {"total": "changed"})
    assert write["landed"] == {"state": "uncommitted"}


def test_later_import_finds_a_later_commit(session, runshelf):
    session.edit_file("shop.py", "fsum", "prod")
    assert session.import_report(runshelf)["writes"][0]["landed"] == {"state": "uncommitted"}
    sha = session.commit("Multiply")
    session.log.add_user("More")
    assert session.import_report(runshelf)["writes"][0]["landed"] == {"state": "verified", "commits": [sha]}


def test_reads_and_symbols_that_cannot_be_recomputed_are_kept(session, runshelf):
    session.read("shop.py", 16, 2)
    session.edit_file("shop.py", "fsum", "prod", originalFile=None)
    sha = session.commit("Multiply")
    first = session.import_report(runshelf, "-p", session.directory)
    session.write_external("shop.py", "def fresh():\n    pass\n")
    (session.directory / "private.py").unlink()
    later = session.import_report(runshelf, "-p", session.directory)
    assert get_read_depths(later) == get_read_depths(first) == {"Cart": "overview", "Cart/add": "full_body"}
    assert [file["path"] for file in later["files"]] == ["data.json", "shop.py"]
    [write] = later["writes"]
    assert (write["status"], get_symbol_statuses(write)) == ("changed", {"total": "removed"})
    assert write["landed"] == {"state": "verified", "commits": [sha]}


def test_note_about_missing_git_is_removed_once_git_is_available(session, runshelf, monkeypatch):
    session.edit_file("shop.py", "fsum", "prod")
    with monkeypatch.context() as patched_environment:
        patched_environment.setenv("PATH", "")
        assert "not installed" in session.import_report(runshelf)["runshelf"]["notes"][0]
    session.log.add_user("More")
    assert session.import_report(runshelf)["runshelf"]["notes"] == []


@pytest.mark.parametrize(
    "key", ["files", "writes", "totals", "instants", "symbols", "read", "reads", "head", "created"]
)
def test_stored_report_without_an_optional_key_is_merged(session, runshelf, tmp_path, key):
    session.read("shop.py")
    session.edit_file("shop.py", "fsum", "prod")
    session.import_report(runshelf)
    path = tmp_path / "content/shop/s1.json"

    def remove_key(json_object):
        json_object.pop(key, None)
        return json_object

    edited = json.loads(path.read_text(), object_hook=remove_key)
    path.write_text(json.dumps(edited))
    assert get_read_depths(session.import_report(runshelf, "--force"))["total"] == "full_body"
