import json
import re
import shutil
import sys
import tomllib
from importlib.metadata import distribution
from pathlib import Path
from types import SimpleNamespace

import pytest

from runshelf.config.settings import load_settings
from runshelf.scaffold import distribution as scaffold_distribution

from support.archive import read_files
from support.commands import run_command, run_shell

WORKFLOW = Path(".github/workflows/runshelf.yml")
COMMIT = "a" * 40
FROM_GIT = {"url": "https://example.org/runshelf.git", "vcs_info": {"vcs": "git", "commit_id": COMMIT}}


@pytest.fixture(autouse=True)
def set_install_origin(monkeypatch):
    """Return a function that sets pip's `direct_url.json` record of the installation."""

    def install(record):
        def read_text(name):
            return record and json.dumps(record) if name == "direct_url.json" else real_distribution.read_text(name)

        monkeypatch.setattr(scaffold_distribution, "distribution", lambda _: SimpleNamespace(read_text=read_text))

    real_distribution = distribution("runshelf")
    install(FROM_GIT)
    return install


def read_workflow_source():
    return json.loads(re.search(r"RUNSHELF_SOURCE: (.*)", WORKFLOW.read_text())[1])


def test_a_new_site_builds_and_passes_its_check(runshelf):
    runshelf("init", "site", "--title", 'Runs of "ours" \\ é')
    runshelf("build", "--config", "site/site.toml")
    runshelf("check", "site/public")
    assert 'Runs of "ours" \\ é' in Path("site/public/index.html").read_text()
    assert Path("site/.gitignore").read_text() == "/public/\n"


def test_every_setting_in_the_comments_is_valid(runshelf):
    runshelf("init")
    config = Path("site.toml")
    config.write_text(re.sub(r"(?m)^# (?=\[|[\w-]+ = )", "", config.read_text()))
    settings = load_settings(config)
    assert (settings.timezone, settings.screen.drop) == ("Europe/Paris", ("thinking",))


def test_nothing_is_overwritten_and_a_deleted_example_stays_deleted(runshelf, tmp_path):
    runshelf("init", "--github-pages")
    Path("content/example.json").unlink()
    for name in read_files(tmp_path):
        Path(name).write_text("public\n" if name == ".gitignore" else "# mine\n")
    before = read_files(tmp_path)
    assert "wrote" not in runshelf("init", "--github-pages", "--title", "Other").err
    assert read_files(tmp_path) == before


def test_a_wrong_base_url_is_refused_before_anything_is_written(runshelf, tmp_path):
    assert "base_url" in runshelf("init", "--base-url", "example.org/runs", status=1).err
    assert read_files(tmp_path) == {}


@pytest.mark.parametrize(
    ("remote", "base_url"),
    [
        ("git@github.com:Owner/runs.git", "https://owner.github.io/runs/"),
        ("https://user:word@github.com/owner/owner.github.io", "https://owner.github.io/"),
        ("https://example.org/owner/runs.git", ""),
    ],
)
def test_the_base_url_comes_from_origin(runshelf, remote, base_url):
    run_shell(f"git init -q && git remote add origin {remote}")
    runshelf("init", "--github-pages")
    assert tomllib.loads(Path("site.toml").read_text())["base_url"] == base_url


@pytest.mark.parametrize("options", [(), ("--github-pages",)])
def test_an_origin_that_comes_later_fills_the_base_url(runshelf, options):
    runshelf("init", "--github-pages")
    before = Path("site.toml").read_text()
    run_shell("git init -q && git remote add origin git@github.com:owner/runs.git")
    assert "added: settings" in runshelf("init", *options).err
    assert Path("site.toml").read_text() == before.replace('url = ""', 'url = "https://owner.github.io/runs/"')
    runshelf("init", "--base-url", "https://example.org/")
    assert load_settings(Path("site.toml")).base_url == "https://owner.github.io/runs/"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("\ufeff[screen]\r\n", '\ufeffbase_url = "https://a.example/"\r\n[screen]\r\n'),
        ("base_url=''  # later\n", 'base_url = "https://a.example/"  # later\n'),
        ("title = '''\nbase_url = \"\"\n'''\n", None),
    ],
)
def test_only_the_base_url_of_a_site_toml_changes(runshelf, before, after):
    Path("site.toml").write_bytes(before.encode())
    runshelf("init", "--base-url", "https://a.example/")
    assert Path("site.toml").read_bytes().decode() == (after or before)


@pytest.mark.parametrize(
    ("before", "added"),
    [
        ("*.log", "\n/public/\n"),
        ("a\r\n", "/public/\r\n"),
        ("# public\n!\n", "/public/\n"),
        ("pub*\n", ""),
        ("!/public\n", ""),
    ],
)
def test_an_existing_gitignore_gains_the_output_directory_once(runshelf, before, added):
    Path(".gitignore").write_bytes(before.encode())
    runshelf("init")
    runshelf("init")
    assert Path(".gitignore").read_bytes().decode() == before + added


def test_a_site_in_a_subdirectory_gets_its_workflow_at_the_repository_root(runshelf):
    run_shell("git init -q && mkdir -p 'docs/my runs' && echo 'content = \"the runs\"' > 'docs/my runs/site.toml'")
    runshelf("init", "docs/my runs", "--github-pages")
    workflow = WORKFLOW.read_text()
    assert 'working-directory: "docs/my runs"' in workflow
    assert "runshelf screen --check 'the runs'" in workflow


def test_only_the_job_that_deploys_can_write(runshelf):
    runshelf("init", "--github-pages")
    header, build, deploy = re.split(r"\n  (?:build|deploy):\n", WORKFLOW.read_text())
    assert "\npermissions: {}\n" in header
    assert re.findall(r"\S+: (?:read|write)$", build, re.M) == ["contents: read"]
    assert re.findall(r"\S+: (?:read|write)$", deploy, re.M) == ["pages: write", "id-token: write"]
    assert "needs: build" in deploy
    assert "run:" not in deploy


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on PATH")
def test_the_workflow_passes_actionlint(runshelf):
    runshelf("init", "--github-pages")
    assert run_command("actionlint", WORKFLOW).stdout == ""


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        (FROM_GIT, f"git+https://example.org/runshelf.git@{COMMIT}"),
        (FROM_GIT | {"url": "https://me:word@example.org/r"}, f"git+https://example.org/r@{COMMIT}"),
        (
            FROM_GIT | {"url": "ssh://git@example.org:22/r", "subdirectory": "tool"},
            f"git+https://example.org/r@{COMMIT}#subdirectory=tool",
        ),
        (
            {"url": "https://example.org/r.whl?key=word", "archive_info": {"hashes": {"sha256": "ab"}}},
            None,
        ),
        (
            {"url": "https://example.org/r.whl", "archive_info": {"hashes": {"sha256": "ab"}}},
            "https://example.org/r.whl#sha256=ab",
        ),
        ({"url": "file:///gone/r.whl", "archive_info": {}}, None),
        (FROM_GIT | {"url": "file:///gone"}, None),
        (None, None),
    ],
)
def test_the_source_is_pinned_and_contains_no_password_or_local_path(set_install_origin, record, expected):
    set_install_origin(record)
    assert scaffold_distribution.get_pip_requirement() == (expected and f"runshelf @ {expected}")


def test_a_clone_resolves_to_its_origin_only_if_it_is_clean_and_pushed(set_install_origin, tmp_path):
    set_install_origin({"url": tmp_path.as_uri(), "dir_info": {"editable": True}})
    run_shell("git init -q; git remote add origin git@example.org:r.git; touch a; git add a; git commit -qm a")
    assert scaffold_distribution.get_pip_requirement() is None
    commit = run_shell("git update-ref refs/remotes/origin/main HEAD; git rev-parse HEAD").stdout.strip()
    assert scaffold_distribution.get_pip_requirement() == f"runshelf @ git+https://example.org/r.git@{commit}"
    Path("a").write_text("changed")
    assert scaffold_distribution.get_pip_requirement() is None


def test_a_local_installation_is_copied_into_the_site_as_a_wheel(runshelf, set_install_origin, sandbox):
    set_install_origin(None)
    assert ".github/runshelf/" in runshelf("init", "--github-pages").err
    target = sandbox / "installed"
    run_command(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-index",
        "--no-compile",
        "--target",
        target,
        read_workflow_source(),
    )
    process = run_command(
        sys.executable, "-c", "import runshelf.themes as t; print(t.__file__)", PYTHONPATH=str(target)
    )
    assert process.stdout.startswith(str(target))
    run_command(target / "bin" / "runshelf", "build", PYTHONPATH=str(target))
    assert Path("public/sessions/example/report.html").is_file()
