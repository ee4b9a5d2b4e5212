"""The workflow of `init --github-pages`, run as on GitHub with a new clone and a new installation each time."""

import re
import shutil
import sys
import textwrap
from pathlib import Path

import pytest

from runshelf.config import fingerprint
from runshelf.config.settings import Settings
from runshelf.scaffold import distribution

from support.archive import make_session, read_all_text, read_files, store_documents, write_note, write_text_file
from support.commands import run_command, run_shell


def read_step_script(workflow, step_name):
    step = workflow.partition(f"- name: {step_name}\n")[2]
    return textwrap.dedent(re.search(r"run: \|\n((?: {10}.*\n)+)", step)[1])


@pytest.fixture
def deploy(runshelf, sandbox, monkeypatch):
    """Return a function that commits the site, runs its workflow, and returns its messages and its output."""
    monkeypatch.setattr(distribution, "_find_pushed_commit", lambda *_: ("", None))
    run_shell("git init -q")
    store_documents(
        *(make_session(name, f"About {name}") for name in ("aardvark", "bandicoot", "capybara", "dormouse"))
    )
    runshelf("init", "--github-pages")
    runner, saved_cache = sandbox / "runner", sandbox / "saved"
    workflow = Path(".github/workflows/runshelf.yml").read_text().replace("${{ runner.temp }}", str(runner / "temp"))
    script = read_step_script(workflow, "Screen, build and check")
    paths = {action: Path(path) for action, path in re.findall(r"actions/(\S+)@v\d+\n +with:\n +path: (.*)", workflow)}

    def run_workflow(**secrets):
        shutil.rmtree(runner, ignore_errors=True)
        run_shell(f"git add --all && git commit -qm change && git clone -q . {runner}/clone")
        (wheel,) = runner.glob("clone/.github/runshelf/*.whl")
        site_packages = runner / "packages"
        shutil.unpack_archive(wheel, site_packages, "zip")
        variables = {"PYTHONPATH": str(site_packages), "RUNNER_TEMP": str(runner / "temp")} | secrets
        process = run_command(sys.executable, "-c", "import runshelf; print(runshelf.__file__)", **variables)
        assert process.stdout.startswith(str(site_packages))
        if saved_cache.exists():
            shutil.copytree(saved_cache, paths["cache/restore"], copy_function=shutil.copy)
            shutil.rmtree(saved_cache)
        messages = run_shell(script, cwd=runner / "clone", RUNSHELF_CACHE_DIR=str(runner / "lost"), **variables).stderr
        shutil.copytree(paths["cache/save"], saved_cache)
        return messages, paths["upload-pages-artifact"]

    return run_workflow


def test_a_deployment_builds_only_what_is_new_and_removes_withdrawn_sessions(deploy, runshelf):
    assert "4 built, 0 unchanged" in deploy()[0]

    store_documents(make_session("echidna", "About echidna", hours=1))
    Path("content/aardvark.json").unlink()
    write_text_file("site.toml", Path("site.toml").read_text() + '[exclude]\nsessions = ["bandicoot"]\n')
    write_note("hold.md", session="capybara", draft=True)
    messages, uploaded = deploy()

    assert "1 built, 1 unchanged" in messages
    assert not re.search("aardvark|bandicoot|capybara", read_all_text(uploaded))
    runshelf("build")
    assert read_files(uploaded) == read_files("public")


def test_an_encrypted_deployment_takes_the_passphrase_from_a_secret(deploy, runshelf):
    runshelf("init", "--encrypt")
    workflow = Path(".github/workflows/runshelf.yml").read_text()
    assert "RUNSHELF_PASSPHRASE: ${{ secrets.RUNSHELF_PASSPHRASE }}" in workflow
    _, uploaded = deploy(RUNSHELF_PASSPHRASE="a passphrase for tests only")
    assert len(list(uploaded.glob("sessions/*/report.html"))) == 4
    assert "aardvark" not in read_all_text(uploaded)


@pytest.mark.parametrize(
    ("is_private", "config", "expected_error"),
    [
        ("true", "", "its Pages site would be public"),
        ("true", None, "its Pages site would be public"),
        ("true", "# encrypt = true", "set 'encrypt = false'"),
        ("", "", "its Pages site would be public"),
        ("true", "encrypt = false", None),
        ("true", "\ufeffencrypt = true\r\n", None),
        ("false", "", None),
        ("false", "encrypt = false", None),
        ("false", "encrypt = true", "this repository is public"),
    ],
)
def test_the_workflow_checks_the_repository_visibility(runshelf, is_private, config, expected_error):
    runshelf("init", "--github-pages")
    Path("site.toml").unlink()
    if config is not None:
        write_text_file("site.toml", config)
    script = read_step_script(Path(".github/workflows/runshelf.yml").read_text(), "Check the visibility")
    output = run_shell(script, status=1 if expected_error else 0, IS_PRIVATE=is_private).stdout
    assert expected_error in output if expected_error else output == ""


def test_a_restored_page_is_kept_only_if_its_bytes_are_the_same(runshelf):
    store_documents(make_session("a"), make_session("b"), make_session("c"))
    runshelf("build")
    Path("public").rename("first").copy("public")
    page = Path("public/sessions/a/report.html")
    page.write_bytes(page.read_bytes()[:-1] + b"?")
    link = Path("public/sessions/b/report.html")
    link.unlink()
    link.symlink_to(Path("first/sessions/b/report.html").absolute())
    assert "2 built, 1 unchanged" in runshelf("build").err
    assert read_files("public") == read_files("first")
    assert not link.is_symlink()


def test_the_fingerprint_depends_on_a_librarys_version_and_not_its_path(monkeypatch, tmp_path):
    def compute_with_library(directory, version):
        write_text_file(f"{directory}/widget/__init__.py", "")
        write_text_file(f"{directory}/Widget-{version}.dist-info/METADATA", "")
        monkeypatch.syspath_prepend(tmp_path / directory)
        return fingerprint.compute_fingerprint(Settings(), True)

    monkeypatch.setattr(fingerprint, "compute_code_fingerprint", fingerprint.compute_code_fingerprint.__wrapped__)
    monkeypatch.setattr(fingerprint, "_LIBRARIES", ("widget",))
    original = compute_with_library("one", "1.0")
    assert compute_with_library("two", "1.0") == original
    assert compute_with_library("three", "1.1") != original
