"""Which commits, turns and lines belong to a change."""

import re
import shutil

import pytest

from support.logs import add_command
from support.reviews import REPOSITORY, SHIPPING_SOURCE, TAX_SOURCE


def get_counts(review):
    return {file["path"]: (file["added"], file["removed"], file["attributed_added"]) for file in review["files"]}


def get_prompts(review):
    return [turn["prompt"] for turn in review["turns"]]


@pytest.mark.parametrize(
    ("method", "title"), [("merge", "Merged tax rule"), ("squash", "Merged tax rule"), ("rebase", "The tax rule")]
)
def test_each_pull_request_of_a_session_has_only_its_own_turn_and_files(shop, method, title):
    shop.commit_on_branch(7, "tax", "tax.py", TAX_SOURCE)
    shop.commit_on_branch(8, "shipping", "shipping.py", SHIPPING_SOURCE)
    shop.merge(8, "shipping", method)
    head = shop.merge(7, "tax", method)
    shop.import_logs()
    shutil.rmtree(shop.directory)
    review = shop.get_review("--pr", "7")
    assert (review["title"], review["state"], review["head"]) == (title, "merged", head)
    assert get_counts(review) == {"tax.py": (3, 0, 3)}
    assert get_prompts(review) == ["Please add the tax rule"]
    assert [(check["command"], check["status"]) for check in review["checks"]] == [("pytest", "passed")]
    assert get_counts(shop.get_review("--pr", "8")) == {"shipping.py": (2, 0, 2)}


def test_lines_and_files_that_no_run_wrote_are_counted_but_not_traced(merged_shop):
    assert get_counts(merged_shop.get_review("--pr", "7")) == {"NOTES.md": (1, 0, 0), "tax.py": (4, 0, 3)}


def test_the_squash_commit_and_each_url_find_the_pull_request(merged_shop, answer):
    sha = merged_shop.squash_sha
    for reference in (sha[:8], f"{REPOSITORY}/commit/{sha}", f"{REPOSITORY}/pull/7/files"):
        assert merged_shop.get_review(reference)["number"] == 7
        assert answer("search", reference)[0]["page"] == "public/reviews/shop-pr-7.html"


def test_why_finds_the_run_of_a_merge_commit(shop, answer):
    shop.commit_on_branch(7, "tax", "tax.py", TAX_SOURCE)
    merge_sha = shop.merge(7, "tax", "merge")
    shop.import_logs()
    assert [origin["prompt"] for origin in answer("why", merge_sha, "-p", "shop")] == ["Please add the tax rule"]


def test_a_rewritten_line_belongs_to_the_later_session(shop):
    shop.commit_on_branch(7, "tax", "tax.py", TAX_SOURCE)
    shop.start_session("s2")
    shop.log.add_user("Keep four decimal places")
    shop.edit_file("tax.py", "taxed_price, 2", "taxed_price, 4")
    shop.commit_in_session("Keep four places")
    shop.merge(7, "tax", "squash")
    shop.import_logs()
    review = shop.get_review("--pr", "7")
    assert review["sessions"] == ["s1", "s2"]
    assert get_counts(review) == {"tax.py": (3, 0, 3)}
    assert (review["check_status"], review["checks"]) == ("none", [])


def test_a_turn_that_served_two_commits_is_divided_by_its_lines(shop, answer):
    shop.log.add_user("Add both rules")
    shop.write("tax.py", TAX_SOURCE)
    shop.write("shipping.py", SHIPPING_SOURCE)
    shas = [shop.commit_in_session(f"Add {path}", path) for path in ("tax.py", "shipping.py")]
    shop.import_logs()
    (session,) = answer("list")
    costs = [shop.get_review(sha)["cost_usd"] for sha in shas]
    assert costs == pytest.approx([0.6 * session["cost_usd"], 0.4 * session["cost_usd"]])


def test_a_resumed_session_adds_no_cost_for_the_turns_that_it_repeats(shop):
    shop.commit_on_branch(7, "tax", "tax.py", TAX_SOURCE)
    shop.import_logs()
    expected = shop.get_review("--pr", "7")["cost_usd"]
    repeated_lines = [line | {"sessionId": "s2"} for line in shop.log.lines]
    shop.start_session("s2")
    shop.log.lines = repeated_lines
    shop.log.add_user("What is the weather?")
    shop.import_logs()
    assert shop.get_review("--pr", "7")["cost_usd"] == expected


def test_a_proposal_is_included_only_if_the_next_prompt_accepts_it(shop):
    shop.log.add_user("What is the weather?").add_reply("Sunny.")
    shop.log.add_user("How should tax work?").add_reply("I suggest a function.").add_user("Yes, do that")
    shop.write("tax.py", TAX_SOURCE)
    sha = shop.commit_in_session("Add tax")
    shop.import_logs()
    assert get_prompts(shop.get_review(sha)) == ["How should tax work?", "Yes, do that"]


@pytest.mark.parametrize("is_interrupted", [False, True])
def test_a_request_is_included_if_the_next_prompt_came_before_its_first_write(shop, is_interrupted):
    shop.log.add_user("What is the weather?").add_reply("Sunny.").add_user("Add a tax rule")
    add_command(shop.log, "ls")
    if is_interrupted:
        shop.log.add_user("[Request interrupted by user]")
    shop.log.add_user("Round it to cents")
    shop.write("tax.py", TAX_SOURCE)
    sha = shop.commit_in_session("Add tax")
    shop.import_logs()
    assert get_prompts(shop.get_review(sha)) == ["Add a tax rule", "Round it to cents"]


@pytest.mark.parametrize(
    ("prompt", "turn_count"),
    [
        ("Now fully implement these improvements, one commit for each, and review them before you open anything", 2),
        ("Fix these errors: tax is missing", 1),
    ],
)
def test_a_long_prompt_can_refer_to_a_proposal(shop, prompt, turn_count):
    shop.log.add_user("How should tax work?").add_reply("I suggest a function.").add_user(prompt)
    shop.write("tax.py", TAX_SOURCE)
    sha = shop.commit_in_session("Add tax")
    shop.import_logs()
    assert len(shop.get_review(sha)["turns"]) == turn_count


def test_a_reverted_write_is_not_credited_with_a_later_commit_of_the_same_lines(shop, runshelf):
    shop.edit_file("shop.py", "return round(reduced, 2)", "return round(reduced, decimal_places)")
    shop.edit_without_call("shop.py", "decimal_places", "2")
    shop.edit_file("shop.py", '"EUR"', '"CHF"')
    shop.commit_in_session("Use francs")
    shop.log.now += 86_400_000
    shop.edit_without_call("shop.py", "reduced, 2", "reduced, decimal_places")
    later_sha = shop.commit("Make the precision configurable")
    shop.import_logs()
    runshelf("review", later_sha, "-p", "shop", status=1)


def test_a_commit_of_a_merged_pull_request_is_not_joined_to_a_later_change_with_its_lines(shop, runshelf):
    shop.commit_on_branch(7, "tax", "tax.py", TAX_SOURCE)
    shop.write("shipping.py", SHIPPING_SOURCE)
    shop.commit_in_session("Add shipping")
    shop.run_git("rm", "shipping.py")
    shop.commit("Postpone shipping")
    shop.merge(7, "tax", "squash")
    shop.log.now += 86_400_000
    shop.write_external("shipping.py", SHIPPING_SOURCE + TAX_SOURCE)
    shop.commit("Add shipping and its tax (#8)")
    shop.import_logs()
    runshelf("review", "--pr", "8", "-p", "shop", status=1)


def test_a_squashed_commit_belongs_to_the_change_with_its_subject_although_a_later_one_has_more_lines(shop):
    shop.run_git("checkout", "-b", "tax")
    shop.write("shipping.py", SHIPPING_SOURCE)
    shop.write("tax.py", TAX_SOURCE)
    sha = shop.commit_in_session("Merged tax rule")
    shop.run_git("rm", "tax.py")
    shop.commit("Postpone tax")
    shop.merge(7, "tax", "squash")
    shop.write_external("tax.py", TAX_SOURCE)
    shop.commit("Add tax (#8)")
    shop.import_logs()
    assert shop.get_review(sha)["number"] == 7


def test_a_squashed_commit_is_not_joined_to_a_later_change_that_removes_the_same_lines(shop):
    shop.run_git("checkout", "-b", "tax")
    shop.write("tax.py", TAX_SOURCE)
    source = shop.read_text("shop.py")
    shop.write("shop.py", "")
    shop.write_external("shop.py", source)
    sha = shop.commit_in_session("Add tax")
    shop.merge(7, "tax", "squash")
    shop.write_external("shop.py", "")
    shop.commit("Empty the shop (#8)")
    shop.import_logs()
    assert shop.get_review(sha)["number"] == 7


def test_a_commit_without_a_logged_write_is_squashed_with_the_next_commit_of_its_branch(shop):
    shop.run_git("checkout", "-b", "tax")
    shop.edit_without_call("shop.py", '"EUR"', "'EUR'")
    sha = shop.commit_in_session("Run the formatter")
    shop.write("tax.py", TAX_SOURCE)
    shop.commit_in_session("Add tax")
    shop.merge(7, "tax", "squash")
    shop.import_logs()
    assert shop.get_review(sha)["number"] == 7


def write_abandoned_edit(shop):
    """In one turn, edit shop.py and write two files, and discard all three. Then let a day pass."""
    shop.log.add_user("Try another design")
    shop.edit_file("shop.py", "return round(reduced, 2)", "return round(reduced, decimal_places)")
    shop.write("tax.py", TAX_SOURCE)
    shop.write("rates.py", "STANDARD_RATE = 0.19\n")
    shop.run_git("stash", "--include-untracked")
    shop.log.now += 86_400_000


def test_an_abandoned_edit_is_not_credited_with_a_later_commit_that_repeats_a_line(shop, runshelf):
    write_abandoned_edit(shop)
    shop.edit_without_call("shop.py", "reduced, 2", "reduced, decimal_places")
    shop.write_external("shop.py", shop.read_text("shop.py") + SHIPPING_SOURCE)
    sha = shop.commit("Add shipping")
    shop.import_logs()
    runshelf("review", sha, "-p", "shop", status=1)


def test_one_write_of_a_turn_is_credited_with_a_later_commit_that_consists_of_it(shop):
    write_abandoned_edit(shop)
    shop.write_external("tax.py", TAX_SOURCE)
    sha = shop.commit("Add tax")
    shop.import_logs()
    assert get_counts(shop.get_review(sha)) == {"tax.py": (3, 0, 3)}


def test_a_small_edit_is_traced_in_a_later_commit_that_has_its_whole_turn(shop):
    shop.edit_file("shop.py", "return round(reduced, 2)", "return round(reduced, decimal_places)")
    shop.log.now += 86_400_000
    shop.write_external("shop.py", shop.read_text("shop.py") + SHIPPING_SOURCE)
    sha = shop.commit("Add shipping")
    shop.import_logs()
    assert get_counts(shop.get_review(sha)) == {"shop.py": (3, 1, 1)}


def test_a_line_that_a_formatter_split_is_traced(shop):
    shop.write("tax.py", TAX_SOURCE + "RATE = load_rate(country_code, default_rate)\n")
    wrapped_lines = "RATE = load_rate(\n    country_code,\n    default_rate,\n)\n"
    shop.write_external("tax.py", TAX_SOURCE + wrapped_lines + "LIMIT = load_rate(\n    country_code,\n)\n")
    sha = shop.commit_in_session("Add tax")
    shop.import_logs()
    assert get_counts(shop.get_review(sha)) == {"tax.py": (10, 0, 7)}


@pytest.mark.parametrize(("command", "traced_count"), [("true", 5), ("sed -i 9d tax.py", 0)])
def test_code_that_a_command_moved_into_a_new_file_is_traced(shop, command, traced_count):
    add_command(shop.log, "sed -n 10,14p shop.py > tax.py")
    add_command(shop.log, command)
    shop.write_external("tax.py", TAX_SOURCE + SHIPPING_SOURCE)
    add_command(shop.log, "git reset --soft main")
    sha = shop.commit_in_session("Extract tax")
    shop.import_logs()
    assert get_counts(shop.get_review(sha)) == {"tax.py": (5, 0, traced_count)}


def test_a_range_is_read_from_the_checkout_and_finds_writes_that_were_imported_uncommitted(shop):
    shop.run_git("checkout", "-b", "tax")
    shop.log.add_user("Add tax")
    shop.write("tax.py", TAX_SOURCE)
    shop.import_logs()
    sha = shop.commit("Add tax")
    review = shop.get_review("main..HEAD", "-p", "shop")
    assert (review["commits"], review["sessions"], review["state"]) == ([sha], ["s1"], "unmerged")
    assert get_counts(review) == {"tax.py": (3, 0, 3)}


def test_a_range_costs_as_much_as_its_open_pull_request(shop):
    shop.commit_on_branch(7, "tax", "tax.py", TAX_SOURCE)
    shop.write_external("extra.txt", "extra\n")
    shop.import_logs()
    expected = shop.get_review("--pr", "7")["cost_usd"]
    shop.commit("Add another file")
    assert shop.get_review("main..tax", "-p", "shop")["cost_usd"] == expected


def test_a_pull_request_of_another_repository_is_not_joined_by_its_number(shop):
    shop.commit_on_branch(7, "tax", "tax.py", TAX_SOURCE)
    shop.merge(7, "tax", "squash")
    shop.log.add_user("Now the website")
    add_command(shop.log, 'gh pr create --head banner --title "Banner"', "https://github.com/example/website/pull/7")
    shop.import_logs()
    assert get_prompts(shop.get_review("--pr", "7")) == ["Please add the tax rule"]
    assert shop.get_review("https://github.com/example/website/pull/7")["title"] == "Banner"


def test_a_pull_request_from_before_the_repository_was_renamed_is_joined(shop):
    shop.commit_on_branch(7, "tax", "tax.py", TAX_SOURCE)
    shop.merge(7, "tax", "merge")
    shop.run_git("remote", "set-url", "origin", "https://github.com/example/store")
    shop.import_logs()
    assert shop.get_review(f"{REPOSITORY}/pull/7")["state"] == "merged"


def test_a_commit_on_the_branch_of_an_open_pull_request_is_part_of_it(shop):
    first_sha = shop.commit_on_branch(7, "tax", "tax.py", TAX_SOURCE)
    shop.write_external("NOTES.md", "A note\n")
    second_sha = shop.commit("Add a note")
    shop.import_logs()
    assert shop.get_review("--pr", "7")["commits"] == [first_sha, second_sha]
    assert get_counts(shop.get_review(first_sha, "-p", "shop")) == {"tax.py": (3, 0, 3)}


def test_without_a_checkout_the_logged_writes_are_used(shop, runshelf):
    sha = shop.commit_on_branch(7, "tax", "tax.py", TAX_SOURCE)
    shop.commit_on_branch(8, "shipping", "shipping.py", SHIPPING_SOURCE)
    shutil.rmtree(shop.directory)
    runshelf("import", shop.save())
    review = shop.get_review("--pr", "7")
    assert (review["state"], review["commits"]) == ("logged", [sha[:7]])
    assert get_counts(review) == {"tax.py": (3, 0, 3)}
    assert "logged writes" in runshelf("review", "--pr", "7").out.decode()
    assert "needs git's diff" in runshelf("review", "--pr", "7", "--format", "agent-trace", status=1).err


def test_unknown_line_counts_are_not_shown_as_zero(shop, runshelf):
    shop.log.add_user("Rewrite the shop")
    shop.read("shop.py")
    shop.write("shop.py", TAX_SOURCE, structured=False)
    sha = shop.commit_in_session("Rewrite the shop")
    shutil.rmtree(shop.directory)
    runshelf("import", shop.save())
    page = runshelf("review", sha, "--format", "html").out.decode()
    assert re.search("Lines</dt><dd[^>]*>unknown", page)


def test_stats_count_the_lines_that_reached_each_stage(shop, answer):
    shop.commit_on_branch(7, "tax", "tax.py", TAX_SOURCE)
    shop.commit_on_branch(8, "shipping", "shipping.py", SHIPPING_SOURCE)
    shop.merge(7, "tax", "squash")
    shop.run_git("mv", "tax.py", "taxes.py")
    shop.edit_without_call("taxes.py", "taxed_price, 2", "taxed_price, 4")
    shop.commit("Keep four places")
    shop.write("draft.py", "DRAFT_VALUE = 'never committed'\n")
    shop.import_logs()
    expected = {"name": "model-a", "written": 6, "committed": 5, "merged": 3, "present": 2}
    assert answer("stats")["lasted"]["by_model"] == [expected]


def test_lines_are_present_in_a_file_that_was_renamed_twice_and_grew(shop, answer):
    shop.commit_on_branch(7, "tax", "tax.py", TAX_SOURCE)
    shop.merge(7, "tax", "squash")
    for old_path, new_path in (("tax.py", "taxes.py"), ("taxes.py", "levies.py")):
        shop.run_git("mv", old_path, new_path)
        shop.commit(f"Rename {old_path}")
    shop.edit_without_call("levies.py", "def add_tax", f"{SHIPPING_SOURCE * 10}def add_tax")
    shop.commit("Add shipping")
    shop.import_logs()
    assert answer("stats")["lasted"]["by_model"][0]["present"] == 3


def test_an_error_asks_for_a_checkout_only_if_none_was_read(merged_shop, runshelf):
    assert "with -p" in runshelf("review", "--pr", "9", status=1).err
    assert "with -p" not in runshelf("review", "--pr", "9", "-p", "shop", status=1).err


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ((), 2, "give either --pr N"),
        (("--pr", "7", "HEAD"), 2, "give either --pr N"),
        (("--pr", "7", "--encrypt"), 2, "--encrypt applies only to a page"),
        (("--pr", "9"), 1, "#9: no published run"),
        (("HEAD~1", "-p", "shop"), 1, "HEAD~1: no published run"),
        (("main..main", "-p", "shop"), 1, "the range has no commits"),
    ],
)
def test_an_invalid_target_is_refused(merged_shop, runshelf, arguments, status, message):
    assert message in runshelf("review", *arguments, status=status).err
