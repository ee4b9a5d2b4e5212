import json

import pytest

from support.agents import make_opencode_export
from support.checkouts import SHOP_SOURCE, CheckoutSession
from support.imported import load_stored_report
from support.logs import ClaudeLog
from support.more_agents import make_droid_call, write_droid_records

BRANCH = "entire/checkpoints/v1"
SECOND_CHECKPOINT = "cc/dddddddddd"
THIRD_CHECKPOINT = "ee/ffffffffff"


def write_checkpoint(session, checkpoint, session_id, *chunks):
    session.write_external(f"{checkpoint}/0/metadata.json", json.dumps({"session_id": session_id}))
    for index, chunk in enumerate(chunks):
        session.write_external(f"{checkpoint}/0/full.jsonl" + (f".{index:03}" if index else ""), chunk)


def add_third_checkpoint(session, session_id, *chunks):
    session.run_git("checkout", BRANCH)
    write_checkpoint(session, THIRD_CHECKPOINT, session_id, *chunks)
    session.commit("Checkpoint")
    session.run_git("checkout", "main")


def get_object_path(session, revision):
    sha = session.run_git("rev-parse", revision).strip()
    return session.directory / ".git/objects" / sha[:2] / sha[2:]


def list_session_ids(answer):
    return sorted(entry["id"] for entry in answer("list"))


@pytest.fixture
def session(tmp_path):
    """Two checkpoints contain session s1, the second a longer copy. The last commit's trailer names the second."""
    session = CheckoutSession(tmp_path / "shop", {"shop.py": SHOP_SOURCE})
    session.run_git("checkout", "--orphan", BRANCH)
    write_checkpoint(session, "aa/bbbbbbbbbb", "s1", session.log.add_reply("First.").save(tmp_path).read_text())
    for text in ("Second.", "Third."):
        session.log.add_reply(text, uuid="REDACTED", id="REDACTED")
    write_checkpoint(session, SECOND_CHECKPOINT, "s1", session.log.save(tmp_path).read_text())
    session.commit("Checkpoints")
    session.run_git("checkout", "main")
    session.commit("Manual change\n\nEntire-Checkpoint: ccdddddddddd")
    return session


@pytest.fixture
def other_transcript(tmp_path):
    """The log of an unrelated session, s2."""
    return ClaudeLog("s2", tmp_path / "shop").add_user("Other").add_reply("Done.").save(tmp_path).read_text()


@pytest.fixture
def oversized_text(monkeypatch):
    """A text that exceeds the limit for one log, which is lowered to 1 MB."""
    monkeypatch.setattr("runshelf.readers.log_files.MAX_LOG_BYTES", 1_000_000)
    return "\n" * 1_000_001


@pytest.mark.parametrize("checkout", ["shop", "clone"])
def test_copies_are_merged_into_one_session_with_its_linked_commit(session, runshelf, answer, tmp_path, checkout):
    session.run_git("clone", session.directory, tmp_path / "clone")
    runshelf("import", "-p", checkout, "--entire")
    assert list_session_ids(answer) == ["s1"]
    assert [origin["session"] for origin in answer("why", "HEAD", "-p", checkout)] == ["s1"]
    markdown = runshelf("show", "s1").out.decode()
    for reply in ("First.", "Second.", "Third."):
        assert reply in markdown


def test_import_does_not_modify_the_repository(session, runshelf):
    runshelf("import", "-p", "shop", "--entire")
    assert session.run_git("status", "--short", "--branch") == "## main\n"


def test_error_for_a_repository_without_checkpoints_gives_the_fetch_command(session, runshelf):
    session.run_git("branch", "-D", BRANCH)
    assert "git fetch origin" in runshelf("import", "-p", "shop", "--entire", status=1).err


def test_checkpoint_under_its_own_ref_is_imported(session, runshelf, answer):
    commit = session.run_git("commit-tree", f"{BRANCH}:{SECOND_CHECKPOINT}", "-m", "Checkpoint").strip()
    session.run_git("update-ref", "refs/entire/checkpoints/dd/ccdddddddddd", commit)
    session.run_git("branch", "-D", BRANCH)
    session.write_external(".git/refs/entire/checkpoints/dd/desktop.ini", "[ViewState]\n")
    runshelf("import", "-p", "shop", "--entire")
    assert [origin["session"] for origin in answer("why", "HEAD", "-p", "shop")] == ["s1"]


@pytest.mark.parametrize("is_chunked", [False, True])
def test_oversized_transcript_is_refused_with_the_limit(session, runshelf, answer, oversized_text, is_chunked):
    chunks = [oversized_text[:600_000], oversized_text[600_000:]] if is_chunked else [oversized_text]
    add_third_checkpoint(session, "s2", *chunks)
    error = runshelf("import", "-p", "shop", "--entire", status=1).err
    assert f"{BRANCH}/{THIRD_CHECKPOINT}/0: the transcript of session s2 " in error
    assert "more than 1 MB" in error
    assert "1 refused" in error
    assert list_session_ids(answer) == ["s1"]


@pytest.mark.parametrize("options", [[], ["--session", "s1"]])
def test_shorter_copies_of_an_oversized_transcript_are_imported(session, runshelf, oversized_text, options):
    add_third_checkpoint(session, "s1", oversized_text)
    assert "more than 1 MB" in runshelf("import", "-p", "shop", "--entire", *options, status=1).err
    assert b"Third." in runshelf("show", "s1").out


def test_oversized_transcript_is_refused_by_every_import(session, runshelf, oversized_text):
    add_third_checkpoint(session, "s1", oversized_text)
    runshelf("import", "-p", "shop", "--entire", status=1)
    assert "1 unchanged, 1 refused" in runshelf("import", "-p", "shop", "--entire", status=1).err


def test_oversized_transcript_does_not_affect_the_import_of_a_selected_session(session, runshelf, oversized_text):
    add_third_checkpoint(session, "s2", oversized_text)
    assert "1 new" in runshelf("import", "-p", "shop", "--entire", "--session", "s1").err


def test_missing_transcript_is_refused_until_it_is_available(session, runshelf, answer, other_transcript, tmp_path):
    add_third_checkpoint(session, "s2", other_transcript)
    object_path = get_object_path(session, f"{BRANCH}:{THIRD_CHECKPOINT}/0/full.jsonl")
    backup_path = object_path.rename(tmp_path / "object")
    assert "session s2 is missing" in runshelf("import", "-p", "shop", "--entire", status=1).err
    assert list_session_ids(answer) == ["s1"]

    backup_path.rename(object_path)
    runshelf("import", "-p", "shop", "--entire")
    assert list_session_ids(answer) == ["s1", "s2"]


def test_corrupt_transcript_is_refused_and_later_sessions_are_imported(session, runshelf, answer, other_transcript):
    add_third_checkpoint(session, "s2", other_transcript)
    object_path = get_object_path(session, f"{BRANCH}:{SECOND_CHECKPOINT}/0/full.jsonl")
    object_path.chmod(0o644)
    object_path.write_bytes(object_path.read_bytes()[:-20])
    error = runshelf("import", "-p", "shop", "--entire", status=1).err
    assert "git could not read blob" in error
    assert list_session_ids(answer) == ["s2"]


def test_transcript_in_an_unknown_format_is_refused(session, runshelf, answer):
    add_third_checkpoint(session, "s2", "plain text\n")
    assert "1 refused" in runshelf("import", "-p", "shop", "--entire", status=1).err
    assert list_session_ids(answer) == ["s1"]


def test_unreadable_checkpoint_ref_is_refused_and_other_checkpoints_are_imported(session, runshelf, answer):
    commit = session.run_git("commit-tree", f"{BRANCH}:{SECOND_CHECKPOINT}/0", "-m", "Checkpoint").strip()
    session.run_git("update-ref", "refs/entire/checkpoints/ff/eeffffffffff", commit)
    get_object_path(session, commit).unlink()
    error = runshelf("import", "-p", "shop", "--entire", status=1).err
    assert "refs/entire/checkpoints/ff/eeffffffffff: git could not read the checkpoint" in error
    assert list_session_ids(answer) == ["s1"]


def test_droid_subagent_is_part_of_its_callers_session(runshelf, answer, session, tmp_path):
    session.run_git("checkout", BRANCH)
    for index, (session_id, header) in enumerate((("caller", {}), ("helper", {"callingSessionId": "caller"}))):
        path = write_droid_records(tmp_path, make_droid_call("c1", "LS", {}, "a.py"), id=session_id, **header)
        metadata = {"session_id": session_id, "agent": "Factory AI Droid"}
        session.write_external(f"{THIRD_CHECKPOINT}/{index}/metadata.json", json.dumps(metadata))
        session.write_external(f"{THIRD_CHECKPOINT}/{index}/full.jsonl", path.read_text())
    session.commit("Checkpoint")
    session.run_git("checkout", "main")
    runshelf("import", "--entire", "-p", session.directory, "--client", "droid")
    assert [(entry["id"], entry["calls"]) for entry in answer("list")] == [("caller", 2)]


def test_shared_checkpoint_credits_only_the_session_whose_write_is_in_the_commit(
    runshelf, answer, tmp_path, other_transcript
):
    author = CheckoutSession(tmp_path / "repository", {"shop.py": SHOP_SOURCE}, session="s3")
    author.edit_file("shop.py", "fsum", "prod")
    sha = author.commit("Multiply\n\nEntire-Checkpoint: eeffffffffff")
    author.run_git("checkout", "--orphan", BRANCH)
    write_checkpoint(author, THIRD_CHECKPOINT, "s3", author.log.save(tmp_path).read_text())
    author.write_external(f"{THIRD_CHECKPOINT}/1/metadata.json", json.dumps({"session_id": "s2"}))
    author.write_external(f"{THIRD_CHECKPOINT}/1/full.jsonl", other_transcript)
    author.commit("Checkpoint")
    author.run_git("checkout", "main")
    runshelf("import", "-p", "repository", "--entire")
    assert {entry["id"]: entry["commits"] for entry in answer("list")} == {"s2": [], "s3": [sha]}


def test_subagent_log_of_several_checkpoints_is_read_once_under_its_call(session, runshelf, answer, tmp_path):
    log = ClaudeLog("s2", tmp_path / "shop").add_user("Delegate")
    log.add_tool_use("call-1", "Agent", {"prompt": "Look"}).add_tool_result("call-1")
    subagent = ClaudeLog("s2", tmp_path / "shop", start_ms=log.now, agentId="a1", isSidechain=True)
    session.run_git("checkout", BRANCH)
    # The second checkpoint also has the session s1, which did not start the subagent.
    for checkpoint in (SECOND_CHECKPOINT, THIRD_CHECKPOINT):
        subagent_text = subagent.add_call("Bash", {"command": "ls"}).save(tmp_path).read_text()
        session.write_external(f"{checkpoint}/tasks/call-1/agent-a1.jsonl", subagent_text)
        session.write_external(f"{checkpoint}/1/metadata.json", json.dumps({"session_id": "s2"}))
        session.write_external(f"{checkpoint}/1/full.jsonl", log.save(tmp_path).read_text())
    session.commit("Checkpoints")
    session.run_git("checkout", "main")
    runshelf("import", "-p", "shop", "--entire")
    sessions = {entry["id"]: entry for entry in answer("list")}
    assert (sessions["s1"]["agents"], sessions["s2"]["calls"], sessions["s2"]["lower_bounds"]) == (1, 3, [])
    _, delegation, *subagent_calls = load_stored_report("s2")["spans"]
    assert [call["parent"] for call in subagent_calls] == [delegation["i"]] * 2


def test_opencode_chunks_are_joined_into_one_export(session, runshelf, answer):
    export = make_opencode_export()
    chunks = [json.dumps(export | {"messages": [message]}, indent=1) for message in export["messages"]]
    add_third_checkpoint(session, "s2", *chunks)
    runshelf("import", "-p", "shop", "--entire")
    assert [(entry["prompts"], entry["calls"]) for entry in answer("list") if entry["id"] == "s2"] == [(1, 3)]
