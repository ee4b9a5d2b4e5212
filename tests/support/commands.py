"""Runs Runshelf, git and the commands of the manual in subprocesses."""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
RUNSHELF = [sys.executable, "-m", "runshelf"]


def build_environment(**variables):
    """Return an environment with this Runshelf first on PATH, a git that reads no configuration, and `variables`."""
    identity = {f"GIT_{role}_{key}": "test" for role in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return (
        os.environ | identity | {"PATH": path, "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"} | variables
    )


def run_command(*command, cwd=None, status=0, **variables):
    """Run `command` with the environment `variables`, assert its exit `status`, and return the process."""
    process = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=build_environment(**variables),
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert process.returncode == status, process.stdout + process.stderr
    return process


def run_shell(script, **options):
    """Run the shell `script`, stopping at its first error. `options` are those of `run_command`."""
    return run_command("sh", "-ec", script, **options)


def extract_code_blocks(page_name, heading, language="sh"):
    """Return the code blocks in `language` under the level 2 `heading` of `docs/<page_name>`."""
    section = (ROOT / "docs" / page_name).read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.findall(rf"^```{language}\n(.*?)^```$", section, re.M | re.S)
