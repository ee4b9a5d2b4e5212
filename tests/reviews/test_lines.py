"""Tracing the lines that no write has verbatim: reformatted code, and the text of writes of unknown size."""

import pytest

from support.checkouts import SHOP_SOURCE
from support.logs import add_command
from support.reviews import SHIPPING_SOURCE

APPEND_MOVED_CODE = "sed -n 1,2p shipping.py >> shop.py"


def count_traced_lines(shop, *arguments):
    shop.import_logs()
    return {file["path"]: file["attributed_added"] for file in shop.get_review(*arguments)["files"]}


@pytest.mark.parametrize(
    ("written", "committed", "expected"),
    [
        (
            "if (isOpen) { close(door); lock('front door') }\n",
            'if (isOpen) {\n  close(door);\n  lock("front door");\n}\n',
            4,
        ),
        ("const rate = loadRate(\n  country,\n  fallback,\n)\n", "const rate = loadRate(country, fallback);\n", 1),
        ("const rate = loadRate(country, fallback)\n", "const rate = loadRate(country, fallback);\n" * 2, 1),
        ("const rate = loadRate(country, fallback)\n", "const rate = loadRate(region, fallback);\n", 0),
    ],
)
def test_reformatted_code_is_traced_once_by_its_tokens(shop, written, committed, expected):
    shop.write("door.js", written)
    shop.write_external("door.js", committed)
    assert count_traced_lines(shop, shop.commit_in_session("Add a door")) == {"door.js": expected}


def test_line_in_which_a_command_replaced_a_part_is_traced(shop):
    script = "path = Path('shop.py'); path.write_text(path.read_text().replace('EUR', 'DEFAULT_CURRENCY'))"
    add_command(shop.log, f'python3 -c "from pathlib import Path; {script}"')
    shop.edit_without_call("shop.py", "EUR", "DEFAULT_CURRENCY")
    assert count_traced_lines(shop, shop.commit_in_session("Name the currency")) == {"shop.py": 1}


class TestWriteOfUnknownSize:
    @pytest.fixture(autouse=True)
    def append_moved_code(self, shop):
        shop.log.add_user("Move the shipping code")
        add_command(shop.log, APPEND_MOVED_CODE)
        shop.write_external("shop.py", SHOP_SOURCE + SHIPPING_SOURCE)

    def test_it_has_the_remaining_lines_of_a_commit_that_its_run_authored(self, shop):
        assert count_traced_lines(shop, shop.commit_in_session("Move shipping")) == {"shop.py": 2}

    @pytest.mark.parametrize(
        "command", ["git reset --soft 1111aaa", "git cherry-pick -n 1111aaa", "git checkout main -- ."]
    )
    def test_it_has_none_if_the_run_took_changes_from_other_commits(self, shop, command):
        add_command(shop.log, command)
        assert count_traced_lines(shop, shop.commit_in_session("Move shipping")) == {"shop.py": 0}

    def test_it_has_none_if_a_command_copied_from_a_commit(self, shop):
        add_command(shop.log, "git show other:shipping.py >> shop.py")
        assert count_traced_lines(shop, shop.commit_in_session("Move shipping")) == {"shop.py": 0}

    def test_it_has_none_if_another_turn_made_such_a_write_too(self, shop):
        shop.log.add_user("Once more")
        add_command(shop.log, APPEND_MOVED_CODE)
        assert count_traced_lines(shop, shop.commit_in_session("Move shipping")) == {"shop.py": 0}

    def test_it_has_none_in_an_amended_commit_of_someone_else(self, shop):
        shop.commit("Earlier work", after=-3600)
        add_command(shop.log, "git commit --amend --no-edit", shop.run_git("commit", "--amend", "--no-edit", after=1))
        assert count_traced_lines(shop, shop.get_head()) == {"shop.py": 0}

    def test_it_has_none_in_a_range_with_a_commit_of_someone_else(self, shop):
        shop.commit_in_session("Move shipping")
        shop.write_external("shop.py", SHOP_SOURCE + SHIPPING_SOURCE + "FREE_ABOVE = 50\n")
        shop.commit("Ship for free")
        assert count_traced_lines(shop, f"{shop.base}..HEAD", "-p", "shop") == {"shop.py": 0}


def test_lines_that_a_revert_restored_are_traced(shop):
    add_command(shop.log, "git revert -n 1111aaa && git diff --cached --stat", " shipping.py | 2 ++")
    shop.write_external("shipping.py", SHIPPING_SOURCE)
    assert count_traced_lines(shop, shop.commit_in_session("Restore shipping")) == {"shipping.py": 2}


def test_failed_commit_is_not_credited_with_an_old_head(shop, answer):
    add_command(shop.log, "git commit -qF notes; git rev-parse HEAD", f"Policy says no\n{shop.base}")
    shop.import_logs()
    assert answer("list")[0]["commits"] == []
