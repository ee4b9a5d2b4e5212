import pytest

from support.logs import ClaudeLog, add_command


@pytest.mark.parametrize(("delay_ms", "expected"), [(0, "continued"), (600_000, "unanswered")])
def test_turn_is_continued_by_a_prompt_typed_in_mid_turn(load_run, delay_ms, expected):
    log = add_command(ClaudeLog().add_user("Start"), "ls")
    log.now += delay_ms
    run = load_run(log.add_user("Also the docs").add_reply("Done."))
    assert [turn.status for turn in run.turns] == [expected, "answered"]
