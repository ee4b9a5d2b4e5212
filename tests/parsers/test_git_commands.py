import pytest

from runshelf.parsers.git_commands import count_undone_commits, parse_created_commits


@pytest.mark.parametrize(
    ("command", "output", "expected"),
    [
        ("git commit -m One", ["[main 1111aaa] One"], [("1111aaa", "One")]),
        ("./release", ["[main 1111aaa] One"], [("1111aaa", "One")]),
        ("git commit -qm One", [], [(None, "One")]),
        ("git commit -qm One && git rev-parse HEAD", ["1111aaa"], [("1111aaa", "One")]),
        ("git rev-parse origin/main && git commit -qm One", ["0000aaa"], [(None, "One")]),
        ("git commit -qm One && git push", ["   0000aaa..1111aaa  main -> main"], [("1111aaa", "One")]),
        ("git commit -qm One && git log --oneline -1", ["2222bbb Other"], []),
        ("git commit -q -F - <<'END'\nOne\nEND\ngit log --oneline -1", ["2222bbb Other"], []),
        ("git commit -qm One && git log --oneline -1 main", ["2222bbb Other"], [(None, "One")]),
        ("git commit -qm One; git log --oneline -1", ["2222bbb KILN-4: One"], [(None, "One")]),
        ("git commit -qF - <<'END'; git log --oneline\nOne\nEND", ["1111aaa One"], [("1111aaa", "One")]),
        ("git commit -qF notes; git rev-parse HEAD", ["husky - pre-commit script failed (code 1)", "0000aaa"], []),
        ("git commit -qm One; git push | tail", ["husky - pre-push script failed (code 1)"], [(None, "One")]),
        ("git commit -m One", ["nothing to commit, working tree clean"], []),
        ("git commit --dry-run -m One", [], []),
        ("cat notes.txt", ["[main 1111aaa] One"], []),
        ("echo 'git commit -m One'", [], []),
        ("cd /tmp/demo && git init && git commit -m One", ["[main 1111aaa] One"], []),
    ],
)
def test_created_commits_are_parsed_from_the_command_and_its_output(command, output, expected):
    assert [(commit.sha, commit.subject) for commit in parse_created_commits(command, output)] == expected


def test_failed_command_creates_no_unconfirmed_commit():
    assert parse_created_commits("git commit -qm One", ["hook failed"], failed=True) == []


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("git reset --soft HEAD~2", 2),
        ("git reset HEAD~", 1),
        ("git reset --hard HEAD^^^", 3),
        ("git reset HEAD~1 -- a.py", 0),
        ("git reset HEAD", 0),
    ],
)
def test_reset_undoes_commits_unless_it_names_a_path(command, expected):
    assert count_undone_commits(command) == expected
