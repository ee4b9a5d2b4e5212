import sys
from pathlib import Path

import pytest

from runshelf.common.cache import DiskCache, get_cache_root


@pytest.mark.skipif(sys.platform != "linux", reason="the default location differs by platform")
@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, "home/.cache/runshelf"),
        ({"XDG_CACHE_HOME": "xdg"}, "xdg/runshelf"),
        ({"XDG_CACHE_HOME": "xdg", "RUNSHELF_CACHE_DIR": "override"}, "override"),
    ],
)
def test_cache_root_follows_the_environment(monkeypatch, variables, expected):
    monkeypatch.delenv("RUNSHELF_CACHE_DIR")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    for name, directory in ({"HOME": "home"} | variables).items():
        monkeypatch.setenv(name, str(Path.cwd() / directory))
    assert get_cache_root() == Path.cwd() / expected


def test_value_is_found_only_with_its_key_and_fingerprint(tmp_path):
    cache = DiskCache(tmp_path, "one")
    cache.put("key", b"value")
    assert cache.get("key") == b"value"
    assert cache.get("other") is None
    assert DiskCache(tmp_path, "two").get("key") is None


def test_has_is_true_only_for_a_stored_key(tmp_path):
    cache = DiskCache(tmp_path)
    cache.put("stored", b"")
    assert (cache.has("stored"), cache.has("other")) == (True, False)


def test_truncated_value_counts_as_missing(tmp_path):
    cache = DiskCache(tmp_path, "one")
    cache.put("key", b"value")
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:-1])
    assert cache.get("key") is None
