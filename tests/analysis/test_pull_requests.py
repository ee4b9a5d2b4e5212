"""Which pull requests belong to a run, and what its calls say about them."""

import json

import pytest

from support.logs import add_command

URL = "https://github.com/example/shop/pull/"
HEAD_SHA = "1111aaa" + "0" * 33
CREATE_TAX = "gh pr create --head tax --title 'Add tax'"


def format_view(number, **fields):
    return json.dumps({"number": number, "url": f"{URL}{number}"} | fields)


@pytest.fixture
def list_pull_requests(load_run, log):
    def list_after(*commands):
        for command, output in commands:
            add_command(log, command, output)
        return [(link.number, link.title, link.branch, link.span is not None) for link in load_run(log).pull_requests]

    return list_after


def test_each_creation_command_of_a_call_has_its_own_title_and_branch(list_pull_requests):
    command = f'{CREATE_TAX} && gh pr create -H example:shipping -t "Add shipping"'
    expected = [(7, "Add tax", "tax", True), (8, "Add shipping", "shipping", True)]
    assert list_pull_requests((command, f"{URL}7\n{URL}8")) == expected


def test_a_loop_gets_its_branches_from_a_later_view(list_pull_requests):
    loop = ("for name in tax shipping; do gh pr create --head fix/$name --title 'A rule'; done", f"{URL}7\n{URL}8")
    view = ("gh pr view 8 --json url,headRefName", format_view(8, headRefName="fix/shipping"))
    assert list_pull_requests(loop, view) == [(7, None, None, True), (8, None, "fix/shipping", True)]


@pytest.mark.parametrize(
    "result",
    [
        {"url": f"{URL}7"},
        {"content": [{"type": "text", "text": json.dumps({"url": f"{URL}7"})}]},
        {"url": "https://api.github.com/repos/example/shop/pulls/7", "html_url": f"{URL}7", "body": f"{URL}6"},
    ],
)
def test_a_tool_opens_a_pull_request(load_run, log, result):
    log.add_call("mcp__github__create_pull_request", {"title": "Add tax", "head": "tax"}, json.dumps(result))
    (link,) = load_run(log).pull_requests
    assert (link.url, link.title, link.branch) == (f"{URL}7", "Add tax", "tax")


def test_a_request_to_the_api_opens_a_pull_request(list_pull_requests):
    response = json.dumps({"html_url": f"{URL}7", "title": "Add tax", "head": {"ref": "tax"}}, indent=2)
    command = "gh api repos/example/shop/pulls -f head=tax -f base=main"
    assert list_pull_requests((command, response)) == [(7, "Add tax", "tax", True)]


@pytest.mark.parametrize(
    ("command", "output", "is_result"),
    [
        ("wait", f"{URL}7", True),
        ("gh pr view --json url,headRefName", format_view(7, headRefName="tax"), True),
        ("gh pr list --json url,headRefName", format_view(7, headRefName="shipping"), False),
        ("gh pr edit 7 --add-label rules", f"{URL}7", False),
    ],
)
def test_a_later_call_can_print_the_result_of_a_creation(list_pull_requests, command, output, is_result):
    expected = [(7, "Add tax", "tax", True)] if is_result else []
    assert list_pull_requests((CREATE_TAX, ""), (command, output)) == expected


def test_a_url_long_after_a_creation_is_not_its_result(list_pull_requests):
    assert list_pull_requests((CREATE_TAX, ""), *[("ls", "")] * 5, ("cat notes.txt", f"{URL}7")) == []


def test_a_viewed_pull_request_belongs_to_the_run_only_if_the_run_made_its_head(list_pull_requests):
    commit = ("git commit -m 'Fix tax'", "[tax 1111aaa] Fix tax")
    listing = f"[{format_view(7, title='Add tax', headRefOid=HEAD_SHA)},{format_view(8, headRefOid='2' * 40)}]"
    assert list_pull_requests(commit, ("gh pr list --json url,title,headRefOid", listing)) == [
        (7, "Add tax", None, False)
    ]


@pytest.mark.parametrize(("branch", "expected"), [("tax", "Renamed"), ("banner", "Add tax")])
def test_a_number_without_a_url_needs_a_second_matching_field(list_pull_requests, branch, expected):
    listing = json.dumps([{"number": 7, "title": "Renamed", "headRefName": branch}])
    assert list_pull_requests((CREATE_TAX, f"{URL}7"), ("gh pr list", listing)) == [(7, expected, "tax", True)]


@pytest.mark.parametrize("output", ['{"url": ', "[" * 50_000, '{"number": [7], "head": 3, "url": {}}', "{\n" * 5000])
def test_invalid_json_is_ignored(list_pull_requests, output):
    assert list_pull_requests(("gh pr view", output)) == []
