"""The passphrase and settings of the encrypted test sites, sample pages, and ways to tamper with a page."""

import os
import random
import re
from unittest.mock import patch

from runshelf.config.encryption import load_keys
from runshelf.rendering.encryption import encrypt_page
from runshelf.rendering.finalize import PageAssets, finalize_page
from runshelf.rendering.page_segments import MIN_SEGMENT_BYTES
from runshelf.site.search.segments import FIRST_SEGMENT_BYTES

from .documents import T0
from .search import DAY_MS, SearchFixture

PASSPHRASE = "crème brûlée for the whole team"
SALT = "0123456789abcdef"
ENCRYPTED_CONFIG = f'encrypt = true\nsalt = "{SALT}"\n'
SEGMENT_ELEMENT = re.compile(rb'<script type="application/x-runshelf-encrypted">([^<]*)</script>')

#: What the script of `make_long_page` has recorded once the page has loaded.
EXPECTED_LOAD_LOG = "<b>No scripts</b>, script interactive End, DOMContentLoaded interactive End, load complete End"
_LOAD_LOG_SCRIPT = """// The content of a <noscript> is text.
const entries = (window.entries ??= [document.querySelector("noscript").textContent]);
const record = (name) => {
  entries.push(`${name} ${document.readyState} ${document.querySelector("#end")?.textContent}`);
  document.querySelector("output").textContent = entries.join(", ");
};
record("script");
document.addEventListener("DOMContentLoaded", () => record("DOMContentLoaded"));
addEventListener("load", () => record("load"));"""


def encrypt_with_passphrase(page):
    """Return the wrapper of the finished `page` for `PASSPHRASE` and `SALT`."""
    with patch.dict(os.environ, RUNSHELF_PASSPHRASE=PASSPHRASE):
        return encrypt_page(page, load_keys(SALT))


def make_long_page(title="Long"):
    """Return a finished page of four segments, whose script records the load events in its `<output>`."""
    filler = f"<p>{'Filler. ' * 512}</p>" * (3 * MIN_SEGMENT_BYTES // 4096 + 8)
    body = f'<noscript><b>No scripts</b></noscript><output></output>{filler}<p id="end">End</p>'
    markup = f"<!doctype html><html><head><title>{title}</title></head><body>{body}</body></html>"
    return finalize_page(markup, PageAssets("p { margin: 0 }", _LOAD_LOG_SCRIPT))


def make_encrypted_search_page():
    """Return a search page with three results for `common`, and an offset at which only the newest has arrived."""
    fixture = SearchFixture()
    for day in range(3):
        # Random words make the part of the index for each older session longer than one encrypted segment.
        words = random.Random(day).randbytes(MIN_SEGMENT_BYTES if day < 2 else 0).hex("\n", 8)
        fixture.add(f"day{day}", f"common\n{words}", start_ms=T0 + day * DAY_MS, estimated_bytes=FIRST_SEGMENT_BYTES)
    wrapper = encrypt_with_passphrase(fixture.build())
    return wrapper, _list_segments(wrapper)[1].start(1) + 20


def _list_segments(wrapper):
    return list(SEGMENT_ELEMENT.finditer(wrapper))


def _swap_segments(wrapper, _):
    first, second = (segment[0] for segment in _list_segments(wrapper)[-2:])
    return wrapper.replace(first + second, second + first)


def _drop_last_segment(wrapper, _):
    return wrapper.replace(_list_segments(wrapper)[-1][0], b"")


def _drop_last_segment_and_lower_the_count(wrapper, other_wrapper):
    new_count = b"%d" % (len(_list_segments(wrapper)) - 1)
    return re.sub(rb"(?<=data-segment-count=)\d+", new_count, _drop_last_segment(wrapper, other_wrapper))


def _splice_segment(wrapper, other_wrapper):
    return wrapper.replace(_list_segments(wrapper)[1][0], _list_segments(other_wrapper)[1][0])


def _cut_last_segment(wrapper, _):
    return wrapper[: _list_segments(wrapper)[-1].start(1) + 60]


#: Each one changes a wrapper of three or more segments. Its second argument is the wrapper of a similar page.
TAMPERINGS = {
    "swapped": _swap_segments,
    "dropped": _drop_last_segment,
    "recounted": _drop_last_segment_and_lower_the_count,
    "spliced": _splice_segment,
    "cut": _cut_last_segment,
}


def alter_ciphertext(path):
    """Change one digit in the last segment of the encrypted page at `path`."""
    page = path.read_bytes()
    offset = _list_segments(page)[-1].start(1) + 40
    path.write_bytes(page[:offset] + (b"B" if page[offset] == ord("A") else b"A") + page[offset + 1 :])
