"""Attribution of writes to commits, including in non-linear histories."""

import json

import pytest

from support.checkouts import SHOP_SOURCE, CheckoutSession

UNCOMMITTED = {"state": "uncommitted"}
OLD, NEW = "retries = three_times", "retries = until_the_deadline"


@pytest.fixture
def config_session(tmp_path):
    """A session in a repository whose only file, shop.conf, has no grammar."""
    return CheckoutSession(tmp_path / "code/shop", {"shop.conf": f"name = shop\n{OLD}\nport = 80\n"})


def make_verified(*shas):
    return {"state": "verified", "commits": list(shas)}


def get_landed(session, runshelf):
    return session.build_report(runshelf)["writes"][0]["landed"]


def test_squash_on_the_default_branch_is_preferred_to_the_topic_branch(config_session, runshelf):
    config_session.run_git("checkout", "-b", "topic")
    config_session.edit_file("shop.conf", OLD, NEW)
    config_session.commit("On the branch")
    config_session.run_git("checkout", "main")
    config_session.run_git("merge", "--squash", "topic")
    squash = config_session.commit("Squashed", after=600)
    assert get_landed(config_session, runshelf) == make_verified(squash)


def test_reformatted_write_is_attributed_to_the_first_commit_that_contains_it(config_session, runshelf):
    config_session.edit_file("shop.conf", OLD, NEW)
    config_session.edit_without_call("shop.conf", NEW, NEW.replace(" = ", "="))
    first = config_session.commit("Formatted")
    config_session.edit_without_call("shop.conf", "80", "81")
    config_session.commit("Merely holds the line", after=60)
    assert get_landed(config_session, runshelf) == make_verified(first)


def test_back_dated_commit_does_not_hide_its_ancestors(config_session, runshelf):
    config_session.edit_file("shop.conf", OLD, NEW)
    first = config_session.commit("The write")
    config_session.commit("Back-dated", after=-10 * 86_400)
    config_session.commit("Later", after=60)
    assert get_landed(config_session, runshelf) == make_verified(first)


def test_write_under_a_clean_filter_is_unverified(config_session, runshelf):
    config_session.write_external(".gitattributes", "*.conf filter=upper\n")
    config_session.run_git("config", "filter.upper.clean", "tr a-z A-Z")
    config_session.edit_file("shop.conf", OLD, NEW)
    config_session.commit("Filtered")
    assert get_landed(config_session, runshelf)["state"] == "unverified"


def test_invalid_file_under_refs_is_ignored(config_session, runshelf):
    config_session.edit_file("shop.conf", OLD, NEW)
    sha = config_session.commit("The write")
    config_session.write_external(".git/refs/heads/desktop.ini", "[ViewState]\n")
    assert get_landed(config_session, runshelf) == make_verified(sha)


def test_session_started_above_the_repository_is_compared_with_a_moved_clone(config_session, runshelf, tmp_path):
    config_session.log.common["cwd"] = config_session.log.lines[0]["cwd"] = str(tmp_path / "code")
    config_session.edit_file("shop.conf", OLD, NEW)
    sha, log = config_session.commit("The write"), config_session.save().rename(tmp_path / "s1.jsonl")
    config_session.directory.rename(tmp_path / "moved")
    (write,) = json.loads(runshelf("report", log, "-p", "moved").out)["writes"]
    assert (write["file"], write["status"], write["landed"]["commits"]) == ("shop.conf", "unknown", [sha])


def test_write_is_partial_until_all_its_lines_are_committed(session, runshelf):
    full_change = SHOP_SOURCE.replace("fsum", "prod").replace("reduced, 2", "reduced, 3")
    session.write("shop.py", full_change)
    session.write_external("shop.py", SHOP_SOURCE.replace("fsum", "prod"))
    first = session.commit("Half")
    session.write_external("shop.py", full_change)
    assert get_landed(session, runshelf) == {
        "state": "partial",
        "commits": [first],
        "unverified": False,
    }
    second = session.commit("The rest")
    assert get_landed(session, runshelf) == make_verified(second, first)


def test_write_is_attributed_to_the_amended_commit(session, runshelf):
    session.edit_file("shop.py", "fsum", "prod")
    session.commit("First try")
    amended = session.commit("Second try", "--amend")
    report = session.build_report(runshelf)
    assert report["writes"][0]["landed"] == make_verified(amended)
    assert [(commit["sha"], commit["subject"]) for commit in report["runshelf"]["commits"]] == [(amended, "Second try")]


@pytest.mark.parametrize("hash_algorithm", ["sha1", "sha256"])
def test_file_moved_before_its_first_commit_is_matched_by_content(tmp_path, runshelf, hash_algorithm):
    session = CheckoutSession(tmp_path / "shop", {"a.txt": ""}, init=[f"--object-format={hash_algorithm}"])
    session.write("draft.py", SHOP_SOURCE)
    (session.directory / "draft.py").rename(session.directory / "shop.py")
    sha = session.commit("Add")
    assert get_landed(session, runshelf) == make_verified(sha)


def test_same_text_in_an_earlier_commit_or_another_symbol_is_not_a_match(session, runshelf):
    session.edit_without_call("shop.py", "fsum", "prod")
    session.commit("Earlier")
    session.write_external("shop.py", SHOP_SOURCE)
    session.commit("Undo")
    session.edit_file("shop.py", "fsum", "prod")
    session.write_external(
        "shop.py", SHOP_SOURCE + "\nclass Other:\n    def total(prices):\n        return math.prod(prices)\n"
    )
    session.commit("Elsewhere")
    assert get_landed(session, runshelf) == UNCOMMITTED


def test_whitespace_only_write_matches_only_the_same_whitespace(session, runshelf):
    session.edit_file("shop.py", "(1 - rate)", "(1-rate)")
    session.write_external("shop.py", SHOP_SOURCE.replace("fsum", "prod"))
    session.commit("Other")
    assert get_landed(session, runshelf) == UNCOMMITTED
    session.edit_without_call("shop.py", "(1 - rate)", "(1-rate)")
    sha = session.commit("Spacing")
    assert get_landed(session, runshelf) == make_verified(sha)


def test_writes_are_attributed_to_other_branches_and_to_merge_commits(session, runshelf):
    session.run_git("switch", "-c", "side")
    session.edit_file("shop.py", "fsum", "prod")
    side = session.commit("Side")
    session.run_git("switch", "main")
    session.write_external("data.json", "[]")
    session.commit("Main")
    assert get_landed(session, runshelf) == make_verified(side)
    session.run_git("merge", "--no-commit", "side")
    session.edit_file("shop.py", "reduced, 2", "reduced, 3")
    merge = session.commit("Merge")
    assert [write["landed"] for write in session.build_report(runshelf)["writes"]] == [
        make_verified(side),
        make_verified(merge),
    ]


def test_shell_edit_is_attributed_to_its_commit(config_session, runshelf):
    config_session.run_shell(f"echo '{NEW}' >> shop.conf")
    sha = config_session.commit("Retry for longer")
    assert get_landed(config_session, runshelf) == make_verified(sha)
