"""scripts/python.sh on a machine whose `python3` is too new. Shell scripts are stubs for that Python and for uv."""

import shutil
import sys
from pathlib import Path

import pytest

from support.archive import write_text_file
from support.commands import ROOT, run_command

FAKE_UV = """
echo "$*" >>calls
case "$1 $2" in
"python find") [ -e downloaded ] && echo "$DOWNLOAD" ;;
"python install") [ -n "$DOWNLOAD" ] && : >downloaded ;;
esac
"""


@pytest.fixture
def install(tmp_path):
    write_text_file(".python-version", (ROOT / ".python-version").read_text())
    write_text_file("scripts/python.sh", (ROOT / "scripts/python.sh").read_text())
    for name, script in {"python3": "exit 1", "uv": FAKE_UV}.items():
        write_text_file(f"bin/{name}", f"#!/bin/sh\n{script}").chmod(0o755)
    for name in ("sh", "dirname"):
        Path("bin", name).symlink_to(shutil.which(name))
    return lambda **variables: run_command(
        "sh", "scripts/python.sh", "install", PATH=str(tmp_path / "bin"), PYTHON="", **variables
    )


def test_the_right_python_on_the_path_is_used(install, tmp_path):
    python = tmp_path / "bin" / f"python{Path('.python-version').read_text().strip()}"
    python.symlink_to(sys.executable)
    install()
    assert Path("calls").read_text().startswith(f"tool install --python {python} ")


def test_a_missing_python_is_downloaded(install):
    install(DOWNLOAD="/managed/python")
    assert Path("calls").read_text().splitlines()[-1].startswith("tool install --python /managed/python ")


def test_nothing_is_installed_with_the_wrong_python(install):
    assert "Runshelf needs Python" in install(DOWNLOAD="", status=1).stderr
    assert "tool install" not in Path("calls").read_text()
