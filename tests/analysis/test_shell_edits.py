"""Writes that are inferred from shell commands."""

import json
from pathlib import Path

import pytest

from support.logs import ClaudeLog, add_command
from support.runs import make_view

FILE = "printf 'one\\ntwo\\nthree\\n' > a.py"


def make_python_command(script):
    return f"python3 - <<'EOF'\n{script}\nEOF"


def describe(change):
    """Return the path and the changed lines of a write, with a final `?` if its size is not exact."""
    hunks = change.edit.content.hunks if change.edit.content else []
    lines = [sign + text for hunk in hunks for sign, text in hunk.lines if sign != " "]
    return " ".join([change.write.file, *lines, *([] if change.is_exact else ["?"])])


@pytest.fixture
def list_writes(load_run, log):
    def run_commands(*commands, **result):
        for command in commands[:-1]:
            add_command(log, command)
        run = load_run(add_command(log, commands[-1], **result))
        return [describe(change) for change in run.changes if change.span is run.calls[-1]]

    return run_commands


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("cat > a.py <<'EOF'\n$x\nEOF", ["a.py +$x"]),
        ("N=1; cat <<EOF >> a.py\nx$N\nEOF", ["a.py +x1"]),
        ("cd src && echo x | tee -a a.py ../b.py", ["src/a.py +x", "b.py +x"]),
        ("for f in a b; do printf '%s\\n' x y >> $f.py; done", ["a.py +x +y", "b.py +x +y"]),
        ("for s in src:a; do echo ${s##*:} >> ${s%%:*}/a.py; done", ["src/a.py +a"]),
        ("p=a/b/c; echo ${p#*/} >> ${p%/*}.py", ["a/b.py +b/c"]),
        (
            make_python_command("for a, b in {**{n + '.py': n for n in ['a']}}.items(): open(a, 'a').write(b)"),
            ["a.py +a"],
        ),
        ("./generate > a.py", ["a.py ?"]),
        ("sed -i '' 's/^old(1)$/new(&)/' a.py", ["a.py -old(1) +new(old(1))"]),
        ("sed -i.bak 's|old|new|g' a.py && rm a.py.bak", ["a.py -old +new ?"]),
        ("sed -i '/import os/d' a.py", ["a.py -import os"]),
        ("sed -i '3,9d' a.py", ["a.py ?"]),
        (r"perl -0pi -e 's/(a\n)b\n/${1}c\n/' a.py", ["a.py -b +c"]),
        ("git apply <<EOF\n--- a/a.py\n+++ b/a.py\n@@ -1,2 +1,2 @@\n k\n-a\n+b\nEOF", ["a.py -a +b"]),
        ("patch -p1 <<EOF\n--- /dev/null\n+++ b/a.py\n@@ -0,0 +1 @@\n+a\nEOF", ["a.py +a"]),
        ("git mv a.py src/", ["src/a.py"]),
        ("cp a.py b.py", ["b.py ?"]),
        ("rm -f a.py", ["a.py ?"]),
        ("git restore a.py", ["a.py ?"]),
        ("git restore --source=main --staged --worktree a.py", ["a.py ?"]),
        ("git checkout main -- a.py", ["a.py ?"]),
        ("npm install -D left-pad", ["package.json ?"]),
        ("mise exec -- pnpm --dir web remove left-pad | tail", ["web/package.json ?"]),
        ("cd api && uv add httpx && go get example.com/kiln", ["api/pyproject.toml ?", "api/go.mod ?"]),
        ("cargo add serde", ["Cargo.toml ?"]),
    ],
)
def test_shell_command_is_a_write(list_writes, command, expected):
    assert list_writes(command) == expected


@pytest.mark.parametrize(
    "command",
    [
        "sed -n '1,3p' a.py",
        "echo x > /tmp/a.txt; ls > /dev/null 2>&1",
        "cd $(mktemp -d) && echo x > a.py",
        "echo 'x > a.py'",
        "rm -rf node_modules",
        "git apply --check fix.diff",
        "echo x > probe.py; python3 probe.py; rm probe.py",
        "cp a.py /tmp/a.bak; sed -i s/a/b/ a.py; pytest; cp /tmp/a.bak a.py",
        make_python_command("print(open('a.py').read().replace('write', 'b'))"),
    ],
)
def test_command_that_leaves_the_project_unchanged_is_no_write(list_writes, command):
    assert list_writes(command) == []


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("s = open('a.py').read()\nopen('a.py', 'w').write(s.replace('a\\n', 'a\\nb\\n'))", ["a.py +b"]),
        (
            "from pathlib import Path\np = Path('src') / 'a.py'\np.write_text(p.read_text().rstrip() + '\\nb\\n')",
            ["src/a.py +b"],
        ),
        (
            "s = open('a.py').read()\ndef swap(a, b):\n    global s\n    assert s.count(a) == 1\n"
            "    s = s.replace(a, b)\nfor pair in [('a', 'b'), ('c', 'd')]:\n    swap(pair[0], pair[1])\n"
            "assert 'a' not in s\nwith open('a.py', 'w') as f:\n    f.write(s)",
            ["a.py -a +b -c +d"],
        ),
        (
            "s = open('a.py').read()\ni = s.index('start\\n')\nj = s.index('end\\n')\n"
            "open('a.py', 'w').write(s[:i] + 'new\\n' + s[j:])",
            ["a.py -start +new ?"],
        ),
        (
            "s = open('a.py').read()\nassert s.count('a') == 3\nopen('a.py', 'w').write(s.replace('a', 'b'))",
            ["a.py -a +b ?"],
        ),
        ("import json\njson.dump(json.load(open('a.json')), open('a.json', 'w'))", ["a.json ?"]),
    ],
)
def test_python_script_is_a_write(list_writes, script, expected):
    assert list_writes(make_python_command(script)) == expected


@pytest.mark.parametrize("edit", ["s.replace('a', `b`)", "s.replace(/a/, 'b')"])
def test_node_script_is_a_write(list_writes, edit):
    script = f"const fs = require('fs'), p = 'a.js'; let s = fs.readFileSync(p, 'utf8'); fs.writeFileSync(p, {edit});"
    assert list_writes(f"node <<'EOF'\n{script}\nEOF") == ["a.js -a +b"]


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("sed -i 's/t.*/x/' a.py", ["a.py -two -three +x +x"]),
        ("sed -i -e '1,2d' -e '$a four' a.py", ["a.py -one -two +four"]),
        ("sed -i s/absent/x/ a.py", []),
        ("echo one > a.py", ["a.py -two -three"]),
        ("rm a.py", ["a.py -one -two -three"]),
        (
            make_python_command("s = open('a.py').read()\nopen('a.py', 'w').write(s[:s.index('two')])"),
            ["a.py -two -three"],
        ),
        (
            make_python_command(
                "s = open('a.py').read()\nassert 'six' in s\nopen('a.py', 'w').write(s.replace('six', 'ten'))"
            ),
            ["a.py -six +ten"],
        ),
    ],
)
def test_edit_applies_to_the_text_that_the_session_wrote(list_writes, command, expected):
    assert list_writes(FILE, command) == expected


def test_replacement_that_matches_only_after_a_formatter_is_a_write(list_writes):
    assert list_writes(FILE, "black .", "sed -i s/One/1/ a.py") == ["a.py -One +1"]


TWO_WRITES = make_python_command("open('a.py', 'a').write('a')\nassert ready\nopen('b.py', 'a').write('b')")
GUARDED_WRITE = make_python_command(
    "import sys\ns = open('a.py').read()\nif 'a' not in s:\n    sys.exit('no match')\n"
    "open('a.py', 'w').write(s.replace('a', 'b', 1))"
)


@pytest.mark.parametrize(
    ("command", "output", "is_error", "expected"),
    [
        ("sed -i s/a/b/ a.py", "Exit code 2", True, []),
        ("sed -i s/a/b/ a.py; ls", "sed: can't read a.py: No such file or directory", False, []),
        ("cd src; echo a > a.py", "bash: line 1: cd: src: No such file or directory", False, []),
        ("echo a > a.py && pytest", "1 failed", True, ["a.py +a"]),
        ("pytest && echo a > a.py && ls", "1 failed", True, []),
        (TWO_WRITES + "\nls", 'File "<stdin>", line 2, in <module>\nAssertionError', False, ["a.py +a"]),
        (GUARDED_WRITE + "\nls", "no match", False, []),
        (GUARDED_WRITE + "\nls", "a.py", False, ["a.py -a +b"]),
    ],
)
def test_only_the_commands_that_succeeded_are_applied(list_writes, command, output, is_error, expected):
    assert list_writes(command, output=output, error=is_error) == expected


def test_sed_in_place_is_not_a_read(load_run, log):
    assert load_run(add_command(log, "sed -i s/a/b/ a.py")).files["a.py"].reads == []


@pytest.mark.parametrize("is_older_document", [False, True])
def test_absolute_path_is_resolved_against_the_project(runshelf, is_older_document):
    log = ClaudeLog(cwd="/srv/demo").add_user("Go")
    add_command(log, "cd /srv/demo/src && echo a >> a.py && echo b >> /srv/other/b.py")
    report = json.loads(runshelf("report", log.save(Path("logs"))).out)
    if is_older_document:
        report["writes"] = []
        del report["runshelf"]["shell_roots"]
    summary = make_view(report).summary
    assert (summary.files_written, summary.files_outside, summary.added) == (("src/a.py",), ("/srv/other/b.py",), 1)


@pytest.mark.parametrize("is_older_document", [False, True])
def test_top_level_directory_is_the_project_of_a_log_without_a_directory(runshelf, is_older_document):
    log = add_command(ClaudeLog(cwd="").add_user("Go"), "echo a > /testbed/src/a.py; echo b >> /etc/hosts")
    report = json.loads(runshelf("report", log.save(Path("logs"))).out)
    if is_older_document:
        report["writes"] = []
        del report["runshelf"]["shell_roots"]
    summary = make_view(report).summary
    assert (summary.files_written, summary.files_outside) == (("src/a.py",), ("/etc/hosts",))


def test_overwrite_of_a_file_that_was_printed_has_unknown_size(list_writes):
    assert list_writes("head a.py", "echo a > a.py") == ["a.py +a ?"]


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("gofmt -w .", True),
        ("npx prettier --write .", True),
        ("sed -i s/a/b/ *.py", True),
        ("rm a.py", True),
        ("gofmt -l .", False),
        ("ruff format --check", False),
    ],
)
def test_unknown_changes_make_the_lines_a_lower_bound(load_run, log, command, expected):
    summary = load_run(add_command(log, command)).summary
    assert (summary.added, "lines" in summary.lower_bounds) == (0, expected)


@pytest.mark.parametrize(
    "script",
    [
        "s = 'a'\nfor _ in range(99):\n    s += s",
        "def f():\n    f()\nf()",
        "for a in range(9999):\n    for b in range(9999):\n        pass",
        "import re\nopen('a.py', 'w').write(re.sub('(a+)+$', '', 'a' * 99 + 'b'))",
    ],
)
def test_expensive_script_ends_with_a_lower_bound(load_run, log, script):
    run = load_run(add_command(log, make_python_command(f"{script}\nopen('b.py', 'w').write('b')")))
    assert "lines" in run.summary.lower_bounds


@pytest.mark.parametrize(
    ("command", "output", "expected"),
    [
        ("npm install", "", []),
        ("npm install -g left-pad", "", []),
        ("npm install left-pad | tail", "npm error code E404", []),
        ("pnpm --filter web add left-pad", "", []),
        ("go mod tidy; git status --short", " M go.sum\n M notes.md", ["go.sum ?"]),
        ("git revert -n 1111aaa && git diff --cached --stat", " a.py | 2 +-\n .../b.py | 1 +", ["a.py ?"]),
        ("cd src && git revert 1111aaa", " create mode 100644 src/a.py", ["src/a.py ?"]),
        ("git cherry-pick 1111aaa && git diff main --stat", "Auto-merging a.py\n b.py | 2 +-", ["a.py ?"]),
        ("git merge main", "Auto-merging a.py\n a.py | 2 +-\n b.py | 2 +-", ["a.py ?"]),
    ],
)
def test_output_gives_the_files_that_git_or_a_package_manager_wrote(load_run, log, command, output, expected):
    assert list(map(describe, load_run(add_command(log, command, output)).changes)) == expected


@pytest.mark.parametrize(
    ("intermediate_command", "listing_command", "expected"),
    [
        ("true", "git diff --stat", ["web/package.json"]),
        ("true", "git diff main --stat", []),
        ("git commit -m Update", "git diff --stat", []),
        ("sed -i s/a/b/ web/package.json", "git diff --stat", []),
    ],
)
def test_manifest_that_git_lists_later_is_a_write_of_the_update(
    load_run, log, intermediate_command, listing_command, expected
):
    add_command(log, "pnpm -r update")
    add_command(log, intermediate_command)
    run = load_run(add_command(log, listing_command, " web/package.json | 4 ++--\n notes.md | 1 +"))
    assert [change.write.file for change in run.changes if change.span is run.calls[0]] == expected
