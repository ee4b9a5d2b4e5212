"""Tells another machine how to install this Runshelf. It is on no package index, so installing it by name is unsafe."""

import hashlib
import io
import json
import re
import subprocess
import zipfile
from base64 import urlsafe_b64encode
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from .. import __version__
from ..rendering.theme import THEMES_DIRECTORY

_REMOTE_URL = re.compile(
    r"(?P<scheme>https?|ssh|git)://(?:[^/]*@)?(?P<host>[^/:?#]+)(?P<port>:\d+)?/(?P<path>[^?#]*)"
    r"|[\w.-]+@(?P<scp_host>[\w.-]+):/?(?P<scp_path>.+)"
)
_PACKAGE_DIRECTORY = Path(__file__).parents[1]


def get_pip_requirement() -> str | None:
    """Return a pip requirement for exactly this version, or None if its source exists only on this machine."""
    origin = json.loads(distribution("runshelf").read_text("direct_url.json") or "{}")
    url = origin.get("url", "")
    commit = origin.get("vcs_info", {}).get("commit_id")
    if url.startswith("file:") and "archive_info" not in origin:
        url, commit = _find_pushed_commit(Path(url2pathname(urlsplit(url).path)), commit)
    public_url = normalize_remote_url(url)
    if not public_url:
        return None
    fragment_parts = []
    if digest := origin.get("archive_info", {}).get("hashes", {}).get("sha256"):
        fragment_parts.append(f"sha256={digest}")
    if "subdirectory" in origin:
        fragment_parts.append(f"subdirectory={origin['subdirectory']}")
    source = f"git+{public_url}@{commit}" if commit else public_url
    fragment = "#" + "&".join(fragment_parts) if fragment_parts else ""
    return f"runshelf @ {source}{fragment}"


def normalize_remote_url(url: str) -> str:
    """Return the HTTP or SSH `url` as an HTTP URL without credentials, or an empty string if it is local."""
    match = _REMOTE_URL.fullmatch(url)
    if not match or match["host"] in ("localhost", "127.0.0.1"):
        return ""
    if match["scheme"] in ("http", "https"):
        return f"{match['scheme']}://{match['host']}{match['port'] or ''}/{match['path']}"
    return f"https://{match['host'] or match['scp_host']}/{match['path'] or match['scp_path']}"


def build_installed_wheel() -> tuple[str, bytes]:
    """Return the file name and the bytes of a wheel of the installed package."""
    installed = distribution("runshelf")
    info_directory = f"runshelf-{__version__}.dist-info"
    files = {
        f"{prefix}/{path.relative_to(directory).as_posix()}": path.read_bytes()
        for prefix, directory in (("runshelf", _PACKAGE_DIRECTORY), ("runshelf/themes", THEMES_DIRECTORY))
        for path in sorted(directory.rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts and not path.name.startswith(".")
    }
    metadata_files = {
        "METADATA": installed.read_text("METADATA") or installed.read_text("PKG-INFO"),
        "entry_points.txt": installed.read_text("entry_points.txt"),
        "licenses/LICENSE": installed.read_text("licenses/LICENSE"),
        "WHEEL": "Wheel-Version: 1.0\nGenerator: runshelf\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files |= {f"{info_directory}/{name}": text.encode() for name, text in metadata_files.items() if text}
    record_rows = (f"{name},sha256={_compute_record_digest(data)},{len(data)}\n" for name, data in files.items())
    files[f"{info_directory}/RECORD"] = f"{''.join(record_rows)}{info_directory}/RECORD,,\n".encode()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as wheel:
        for name, data in files.items():
            wheel.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return f"runshelf-{__version__}-py3-none-any.whl", buffer.getvalue()


def run_git(repository_root: Path, *arguments: str) -> str:
    """Return the output of git with `arguments`, or an empty string if it fails or `repository_root` has no `.git`."""
    if not (repository_root / ".git").exists():
        return ""
    try:
        process = subprocess.run(["git", *arguments], cwd=repository_root, capture_output=True)
    except OSError:
        return ""
    return process.stdout.decode(errors="replace").strip()


def _find_pushed_commit(clone: Path, commit: str | None) -> tuple[str, str | None]:
    """Return the origin URL of `clone` and `commit`, if the origin has that commit. It defaults to a clean HEAD."""
    if commit is None and not run_git(clone, "status", "--porcelain", "--untracked-files=no"):
        commit = run_git(clone, "rev-parse", "HEAD")
    if commit and run_git(clone, "for-each-ref", "--contains", commit, "refs/remotes/origin"):
        return run_git(clone, "config", "remote.origin.url"), commit
    return "", None


def _compute_record_digest(data: bytes) -> str:
    return urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
