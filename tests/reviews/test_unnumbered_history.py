"""Joining pull requests to a history whose subjects have no numbers."""

import json

import pytest

from support.logs import add_command
from support.reviews import REPOSITORY, SHIPPING_SOURCE, TAX_SOURCE


def commit_unlogged(shop, branch, path, subject):
    """Commit `path` on the new `branch` with no call in the log, as a subagent without a log does."""
    shop.run_git("checkout", "-b", branch, "main")
    shop.write_external(path, TAX_SOURCE)
    return shop.commit(subject)


def open_in_loop(shop, *numbers):
    urls = "\n".join(f"{REPOSITORY}/pull/{number}" for number in numbers)
    add_command(shop.log, "for name in $names; do gh pr create --fill --head $name; done", urls)


def view_pull_request(shop, number, **fields):
    add_command(
        shop.log, f"gh pr view {number} --json $fields", json.dumps({"url": f"{REPOSITORY}/pull/{number}"} | fields)
    )


def get_paths(review):
    return [file["path"] for file in review["files"]]


def test_open_pull_requests_are_found_by_their_head_or_their_branch(shop):
    tax_sha = commit_unlogged(shop, "tax", "tax.py", "Add tax")
    shipping_sha = commit_unlogged(shop, "shipping", "shipping.py", "Add shipping")
    open_in_loop(shop, 7, 8)
    view_pull_request(shop, 7, headRefOid=tax_sha)
    view_pull_request(shop, 8, headRefName="shipping")
    shop.import_logs()
    assert [shop.get_review("--pr", number)["commits"] for number in ("7", "8")] == [[tax_sha], [shipping_sha]]


@pytest.mark.parametrize("evidence", ["title", "merge commit", "listed subject", "stale branch"])
def test_a_rebased_pull_request_is_found_without_a_logged_commit(shop, evidence):
    original_sha = commit_unlogged(shop, "tax", "tax.py", "Add tax")
    shop.write_external("rates.py", SHIPPING_SOURCE)
    head_sha = shop.commit("Add rates")
    open_in_loop(shop, 7)
    merged_sha = shop.merge(7, "tax", "rebase")
    if evidence == "title":
        view_pull_request(shop, 7, title="Add tax")
    elif evidence == "merge commit":
        view_pull_request(shop, 7, mergeCommit={"oid": merged_sha})
    elif evidence == "listed subject":
        add_command(shop.log, "git log --oneline", f"{original_sha[:8]} Add tax")
        view_pull_request(shop, 7, headRefOid=original_sha)
    else:
        shop.run_git("branch", "tax", head_sha)
        view_pull_request(shop, 7, headRefName="tax")
    shop.import_logs()
    review = shop.get_review("--pr", "7")
    assert (review["state"], review["head"], get_paths(review)) == ("merged", merged_sha, ["rates.py", "tax.py"])


def test_a_commit_from_before_the_rebase_leads_to_the_merged_pull_request(shop):
    original_sha = shop.commit_on_branch(7, "tax", "tax.py", TAX_SOURCE)
    shop.merge(7, "tax", "rebase")
    shop.run_git("branch", "tax", original_sha)
    shop.import_logs()
    review = shop.get_review(original_sha)
    assert (review["number"], review["state"]) == (7, "merged")


def test_a_backport_is_not_joined_to_the_commit_that_it_copies(shop):
    shop.run_git("branch", "release")
    shop.write_external("tax.py", TAX_SOURCE)
    main_sha = shop.commit("Add tax")
    shop.log.now += 600_000
    shop.run_git("checkout", "release")
    shop.run_git("cherry-pick", main_sha)
    open_in_loop(shop, 7)
    view_pull_request(shop, 7, title="Add tax", headRefOid=shop.get_head())
    shop.import_logs()
    review = shop.get_review("--pr", "7")
    assert (review["state"], review["head"]) == ("unmerged", shop.get_head())


def test_later_work_with_the_same_branch_name_or_a_repeated_title_is_not_joined(shop):
    add_command(shop.log, "gh pr create --head update --title 'Update'", f"{REPOSITORY}/pull/7")
    for path in ("first.py", "second.py"):
        shop.log.now += 600_000
        shop.write_external(path, TAX_SOURCE)
        shop.commit("Update")
    commit_unlogged(shop, "update", "third.py", "Update again")
    shop.import_logs()
    assert shop.get_review("--pr", "7")["state"] == "logged"


def test_two_pull_requests_from_one_branch_each_have_their_own_commits(shop):
    shop.commit_on_branch(7, "rules", "tax.py", TAX_SOURCE)
    shop.log.add_user("Add rates too")
    shop.write("rates.py", "STANDARD_TAX_RATE = 0.19\n")
    shop.commit_in_session("Add rates")
    shop.merge(7, "rules", "rebase")
    shop.commit_on_branch(8, "rules", "shipping.py", SHIPPING_SOURCE)
    shop.merge(8, "rules", "rebase")
    shop.import_logs()
    assert [get_paths(shop.get_review("--pr", number)) for number in ("7", "8")] == [
        ["rates.py", "tax.py"],
        ["shipping.py"],
    ]
