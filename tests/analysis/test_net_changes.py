"""The net change of each file."""

import random
import subprocess

import pytest

from runshelf.analysis.edits import FileEdit
from runshelf.parsers.diffs import compute_line_diff, group_into_hunks
from runshelf.parsers.sparse_text import SparseText
from runshelf.schema.extras import Content

from support.logs import add_command


def replace(old, new):
    return f"python3 - <<'EOF'\ns = open('a.py').read()\nopen('a.py', 'w').write(s.replace({old!r}, {new!r}, 1))\nEOF"


@pytest.mark.parametrize(
    ("commands", "expected"),
    [
        pytest.param(["printf 'a\\nb\\n' > a.py", replace("b", "c")], (2, 0), id="new file"),
        pytest.param(["echo a > a.py", "./tool >> a.py", "rm a.py"], (0, 0), id="temporary file"),
        pytest.param(["echo a > b.py", "mv b.py a.py", replace("a", "c")], (1, 0), id="moved file"),
        pytest.param([replace("x = 1", "x = 2"), replace("x = 2", "x = 1")], (0, 0), id="reverted"),
        pytest.param([replace("a\n", "b\n"), replace("c\n", "d\n")], (2, 2), id="separate hunks"),
        pytest.param(
            [replace("a\n", "a\nfirst_version()\n"), replace("first_version()\nb\n", "second_version()\n")],
            (1, 1),
            id="overlapping hunks",
        ),
        pytest.param([replace("a", "b"), "sed -i 4d a.py"], (None, None), id="unknown size"),
    ],
)
def test_net_lines(load_run, log, commands, expected):
    for command in commands:
        add_command(log, command)
    summary = load_run(log).summary
    assert (summary.net_added, summary.net_removed) == expected


def test_file_without_a_net_change_has_a_marked_sum(load_run, log):
    run = load_run(add_command(add_command(log, replace("a", "b")), "sed -i 4d a.py"))
    assert run.files["a.py"].lines._asdict() == {"added": 1, "removed": 1, "is_lower_bound": True, "is_sum": True}


@pytest.mark.parametrize("seed", range(10))
def test_composition_of_numbered_diffs_is_a_patch_that_git_applies(tmp_path, seed):
    generator = random.Random(seed)
    lines = [f"line {number}" for number in range(60)]
    path = tmp_path / "a.py"
    path.write_text("\n".join(lines) + "\n")
    file = SparseText()
    for step in range(5):
        old_lines, index = list(lines), generator.randrange(len(lines))
        lines[index : index + generator.randrange(3)] = [f"new {step} {n}" for n in range(generator.randint(1, 3))]
        assert file.apply_diff(
            Content("change", hunks=group_into_hunks(compute_line_diff(old_lines, lines)), exact=True)
        )

    hunks = file.compute_hunks()
    headers = FileEdit("a.py", "update", None, Content("change", hunks=hunks), None).format_patch_headers()
    patch = headers[:2]
    for header, hunk in zip(headers[2:], hunks, strict=True):
        patch += [header, *map("".join, hunk.lines)]
    subprocess.run(["git", "apply"], input="\n".join(patch) + "\n", text=True, cwd=tmp_path, check=True)
    assert path.read_text().splitlines() == lines


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("{write}; ruff format", True),
        ("{write}; ruff format --config ruff.toml", True),
        ("{write}; cd src && black a.py", True),
        ("{write}; prettier --write 'src/**/*'", True),
        ("{write}; npm run check:fix", True),
        ("ruff format; {write}", False),
        ("{write}; ruff format --check", False),
        ("{write}; ruff format src/b.py tests", False),
        ("{write}; gofmt -w .", False),
        ("{write}; cd web && npm run format", False),
        ("{write}; uv add pytest", False),
    ],
)
def test_lines_of_a_file_are_a_lower_bound_after_a_formatter_ran_on_it(load_run, log, script, expected):
    run = load_run(add_command(log, script.format(write="echo a > src/a.py")))
    assert run.files["src/a.py"].lines == (1, 0, expected, False)
