"""Fingerprints of the installed code and the settings. A cached value is valid while its fingerprint is unchanged."""

import hashlib
import os
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from msgspec import structs

from .. import __version__
from ..common.cache import DiskCache, compute_cache_key, get_cache_root
from ..common.filesystem import get_stat_signature, is_mtime_stable
from .settings import ExclusionSettings, Settings

#: The libraries whose versions can affect the output.
_LIBRARIES = (
    "ahocorasick_rs",
    "deflate",
    "genai_prices",
    "jinja2",
    "markupsafe",
    "minify_html",
    "mistune",
    "msgspec",
    "pygments",
)
_SOURCE_SUFFIXES = (".py", ".html", ".css", ".js", ".xml", ".svg", ".json", ".toml", ".txt")
_PACKAGE_DIRECTORY = str(Path(__file__).parents[1])


def compute_fingerprint(settings: Settings, screened: bool) -> str:
    """Return a key of everything that a page depends on besides its content: settings, theme, code and libraries.

    The key includes no timestamp or path, so a new installation of the same versions, as in CI, has the same key.
    """
    theme_digest = None
    if settings.theme:
        theme_digest = _hash_source_tree(settings.theme) if Path(settings.theme).is_dir() else b"missing"
    return compute_cache_key(compute_code_fingerprint(), theme_digest, get_page_settings(settings), screened)


@cache
def compute_code_fingerprint() -> str:
    """Return a key of Runshelf's source files and of the versions of Python and the libraries."""
    # The themes are outside the package directory only in an editable installation.
    theme_directories = _find_package_directories("runshelf.themes")
    directories = [path for path in theme_directories if not Path(path).is_relative_to(_PACKAGE_DIRECTORY)]
    source_digests = [_hash_source_tree(directory) for directory in (_PACKAGE_DIRECTORY, *directories)]
    return compute_cache_key(__version__, sys.version_info[:3], source_digests, _list_library_versions())


def get_page_settings(settings: Settings) -> Settings:
    """Return `settings` with defaults for the keys that no page depends on: the directories and the rules."""
    return structs.replace(
        settings, content="content", output="public", theme="", include=None, exclude=ExclusionSettings()
    )


def _list_library_versions() -> list[str]:
    """Return the names of the libraries' metadata directories, which include their versions.

    importlib.metadata would be simpler, but importing it slows every command down.
    """
    directories = {Path(location).parent for name in _LIBRARIES for location in _find_package_directories(name)}
    prefixes = tuple(f"{name}-" for name in _LIBRARIES)
    names = (name for directory in directories for name in os.listdir(directory))  # noqa: PTH208
    return sorted(name for name in names if name.lower().startswith(prefixes))


def _hash_source_tree(directory: str) -> bytes:
    """Return a hash of the source files under `directory`, from the cache if no stat signature has changed."""
    now_ns = time.time_ns()
    statuses = {entry.path: entry.stat() for entry in _iter_source_files(directory)}
    signature = compute_cache_key([get_stat_signature(path, status) for path, status in statuses.items()]).encode()
    disk_cache = DiskCache(get_cache_root() / "sources")
    cached_signature, _, cached_digest = (disk_cache.get(ascii(directory)) or b"").partition(b" ")
    if cached_signature == signature:
        return cached_digest

    digest = hashlib.sha256()
    for path in statuses:
        data = Path(path).read_bytes()
        digest.update(b"%b %d %b" % (os.fsencode(path.removeprefix(directory)), len(data), data))
    if all(is_mtime_stable(status, now_ns) for status in statuses.values()):
        with suppress(OSError):
            disk_cache.put(ascii(directory), b"%b %b" % (signature, digest.digest()))
    return digest.digest()


def _find_package_directories(package: str) -> list[str]:
    spec = find_spec(package)
    return list(spec.submodule_search_locations or ()) if spec else []


def _iter_source_files(directory: str) -> Iterator[os.DirEntry[str]]:
    for entry in sorted(os.scandir(directory), key=lambda entry: entry.name):
        if entry.is_dir() and entry.name != "__pycache__" and not entry.name.startswith("."):
            yield from _iter_source_files(entry.path)
        elif entry.name.endswith(_SOURCE_SUFFIXES) and entry.is_file():
            yield entry
