"""The workflow that publishes a site on GitHub Pages."""

import json
import os
import re
import shlex
from pathlib import Path

from ..projects.repositories import find_repository_root
from ..rendering.theme import THEMES_DIRECTORY
from .distribution import build_installed_wheel, get_pip_requirement, normalize_remote_url, run_git

_GITHUB_URL = re.compile(r"https://github\.com/(?P<owner>[\w-]+)/(?P<repository>[\w.-]+?)(?:\.git)?/?")


def get_pages_url(site_directory: Path) -> str:
    """Return the Pages URL of the repository of `site_directory`, or an empty string if its origin is not GitHub."""
    origin_url = normalize_remote_url(run_git(_get_repository_root(site_directory), "config", "remote.origin.url"))
    match = _GITHUB_URL.fullmatch(origin_url)
    if not match:
        return ""
    host = f"{match['owner'].lower()}.github.io"
    return f"https://{host}/" if match["repository"].lower() == host else f"https://{host}/{match['repository']}/"


def get_workflow_path(site_directory: Path) -> Path:
    """Return the path of the workflow for the site in `site_directory`, which is under the repository's root."""
    return _get_repository_root(site_directory) / ".github" / "workflows" / "runshelf.yml"


def build_pages_files(site_directory: Path, content_directory: Path) -> dict[Path, bytes]:
    """Return the workflow by its path and, if GitHub cannot reach the source of this Runshelf, a wheel of it."""
    repository_root = _get_repository_root(site_directory)
    workflow_path = get_workflow_path(site_directory)
    wheel_files = {}
    requirement = get_pip_requirement()
    if requirement is None and not workflow_path.exists():
        wheel_name, wheel = build_installed_wheel()
        requirement = f"./.github/runshelf/{wheel_name}"
        wheel_files[repository_root / requirement] = wheel
    placeholders = {
        "SOURCE": json.dumps(requirement),
        "DIRECTORY": json.dumps(_make_relative(site_directory, repository_root)),
        "CONTENT": shlex.quote(_make_relative(content_directory, site_directory)),
    }
    template = (THEMES_DIRECTORY / "starter" / "workflow.yml").read_text(encoding="utf-8")
    workflow = re.sub(r"__([A-Z]+)__", lambda match: placeholders[match[1]], template)
    return {workflow_path: workflow.encode()} | wheel_files


def _get_repository_root(directory: Path) -> Path:
    """Return the root of the repository that contains `directory` as a relative path, or else `directory` itself."""
    resolved_directory = directory.resolve()
    root = find_repository_root(resolved_directory)
    return directory if root is None or root == resolved_directory else Path(os.path.relpath(root))


def _make_relative(path: Path, start: Path) -> str:
    return Path(os.path.relpath(path.resolve(), start.resolve())).as_posix()
