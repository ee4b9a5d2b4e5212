"""Installation from a wheel and from git. Dependencies come from this environment, so nothing is downloaded."""

import shutil
import sys
from pathlib import Path

import pytest

from support.archive import read_files
from support.commands import ROOT, run_command, run_shell

PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
OFFLINE_OPTIONS = ["--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir"]


@pytest.fixture
def clone(sandbox):
    directory = sandbox / "clone"
    for name in ("generator", "themes"):
        shutil.copytree(ROOT / name, directory / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, directory)
    run_shell("git init -q && git add --all && git commit -qm source", cwd=directory)
    return directory


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_builds_with_its_theme_outside_the_checkout(runshelf, clone, sandbox, source):
    requirement, target = f"git+{clone.as_uri()}", sandbox / "installed"
    if source == "wheel":
        run_command(*PIP, "wheel", *OFFLINE_OPTIONS, "--wheel-dir", sandbox, clone)
        (requirement,) = sandbox.glob("*.whl")
    run_command(*PIP, "install", *OFFLINE_OPTIONS, "--no-compile", "--target", target, requirement)
    # An editable installation would supply any file that the package lacks.
    sources = {*read_files(clone / "generator"), *(f"themes/{name}" for name in read_files(clone / "themes"))}
    assert set(read_files(target / "runshelf")) == sources
    shutil.rmtree(clone)

    process = run_command(
        sys.executable, "-c", "import runshelf.themes as t; print(t.__file__)", PYTHONPATH=str(target)
    )
    assert process.stdout.startswith(str(target))
    for command in (("init", "--github-pages"), ("build",)):
        run_command(target / "bin" / "runshelf", *command, PYTHONPATH=str(target))
    assert str(sandbox) not in Path(".github/workflows/runshelf.yml").read_text()
    runshelf("build", "-o", "expected")
    assert read_files("public") == read_files("expected")
