"""Features of Cursor's transcripts."""

import pytest

from support.agents import write_lines
from support.imported import LOG_DIRECTORY, select_fields

CALL_BLOCK = {"type": "tool_use", "name": "Shell", "input": {"command": "pytest"}}
RECORDS = [
    {"role": "user", "message": {"content": [{"type": "text", "text": "<user_query>Fix it</user_query>"}]}},
    {"role": "assistant", "message": {"content": [{"type": "text", "text": "Testing."}, CALL_BLOCK]}},
]


def test_metrics_that_are_not_logged_are_null(runshelf, answer):
    runshelf("import", write_lines(LOG_DIRECTORY / "run.jsonl", RECORDS))
    expected = {"title": "Fix it", "calls": 1, "failures": None, "tokens": None, "cost_usd": None}
    assert select_fields(answer("list"), *expected) == [expected]


@pytest.mark.parametrize(
    "home_slug", ["Users-someone", "home-someone", "c-Users-someone", "wsl-localhost-Ubuntu-home-someone"]
)
def test_project_name_from_a_slug_omits_the_user_name(runshelf, answer, home_slug):
    runshelf("import", write_lines(LOG_DIRECTORY / f"{home_slug}-demo/agent-transcripts/run.jsonl", RECORDS))
    assert [session["project"] for session in answer("list")] == ["demo"]
