"""The markup of the example archive's pages, compared with the files in golden/. `make golden` rewrites those files."""

import os
import re
from pathlib import Path

import pytest

from support.archive import PACKED_PART, unpack_part
from support.commands import ROOT, RUNSHELF, run_command

GOLDEN_DIRECTORY = Path(__file__).with_name("golden")
PAGES = {
    "home": "index.html",
    "project": "projects/tidetable/index.html",
    "failures": "failures.html",
    "comparisons": "comparisons/index.html",
    "session": "sessions/example-midnight/index.html",
    "report": "sessions/example-midnight/report.html",
    "share": "sessions/example-bulletin/share.html",
}
#: The browser tests cover the style and the script, and these other parts are derived from them or from the version.
VOLATILE_PARTS = re.compile(
    r'<style>.*?</style>|<script(?: type="module")?>.*?</script>|<meta http-equiv="Content-Security-Policy"[^>]*>'
    r'|<script type="application/zstd" id=packed-\w+>.*?</script>|<!--screened [^>]*>',
    re.DOTALL,
)
BLOCK_START = re.compile(r"(?=<(?:meta|header|main|footer|section|nav|h\d|p|div|li|tr|dt|details|script)\b)")


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    directory = tmp_path_factory.mktemp("golden")
    run_command(*RUNSHELF, "build", "-o", directory / "public", cwd=ROOT, RUNSHELF_CACHE_DIR=str(directory / "cache"))
    return directory / "public"


def normalize_page(page):
    """Return `page` without its assets, with its packed parts inflated and each block element on a new line."""
    markup = VOLATILE_PARTS.sub("", page)
    markup = PACKED_PART.sub(lambda match: match["tag"] + unpack_part(match), markup.encode()).decode()
    return BLOCK_START.sub("\n", markup) + "\n"


@pytest.mark.parametrize(("name", "path"), PAGES.items())
def test_a_page_equals_its_golden_file(archive, name, path):
    actual = normalize_page((archive / path).read_text(encoding="utf-8"))
    golden_path = GOLDEN_DIRECTORY / f"{name}.txt"
    if os.environ.get("UPDATE_GOLDEN"):
        golden_path.write_text(actual, encoding="utf-8")
        pytest.skip(f"rewrote {golden_path.name}")
    assert actual == golden_path.read_text(encoding="utf-8"), "if the change is intended, run `make golden`"
