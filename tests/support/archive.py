"""Builders of small content directories, and readers of the build output."""

import gzip
import json
import re
from compression import zstd
from pathlib import Path

from runshelf.rendering.packing import decode_base85

from .documents import T0, make_change_content, make_report, make_span, save_json

HOUR_MS = 3_600_000

PACKED_PART = re.compile(rb'(?P<tag>type="?application/(?P<format>gzip|zstd)(?!" id=packed-)[^>]*>)(?P<content>[^<]+)')


def make_session(name, title=None, *, hours=0, project="demo", calls=1, failures=0, **keys):
    """Return a report of one prompt and `calls` calls, starting `hours` after `T0`. The first `failures` calls fail."""
    start_ms = T0 + hours * HOUR_MS
    spans = [make_span(0, kind="prompt", name=title or f"Title of {name}", agent=name, start_ms=start_ms)]
    spans += [
        make_span(i, parent=0, agent=name, start_ms=start_ms + 1000 * i, error=i <= failures)
        for i in range(1, calls + 1)
    ]
    return make_report(spans, name, project={"name": project, "head": None}, **keys)


def make_session_with_usage(name, letters, project="demo", *, failures=0, hours=0, **extras):
    """Return a report with one edit (+1 −2) and one ten-token response for each of `letters`.

    A letter determines the IDs and the time, so two sessions with a common letter share that history.
    """
    tree = make_session(name, calls=len(letters), project=project, failures=failures, hours=hours)
    times = [T0 + hours * HOUR_MS + 1000 * ord(letter) for letter in letters]
    for call, time_ms in zip(tree["spans"][1:], times, strict=True):
        call |= {"kind": "write", "tool": "Edit", "file": "a.py"}
        call |= {"content": make_change_content("+new", "-old", "-older"), "start_ms": time_ms, "end_ms": time_ms + 100}
    tree["runshelf"] = extras | {
        "version": 2,
        "spans": [{"i": i, "id": f"call-{letter}"} for i, letter in enumerate(letters, 1)],
        "responses": [
            {"id": letter, "agent": name, "model": "m", "t_ms": time_ms, "input": 7, "output": 3}
            for letter, time_ms in zip(letters, times, strict=True)
        ],
    }
    return tree


def store_documents(*trees, directory="content"):
    """Write each of `trees` to `directory`, named after its ID if that is a safe file name."""
    for index, tree in enumerate(trees):
        name = tree.get("session_id", tree.get("root_id"))
        save_json(Path(directory, f"{name if re.fullmatch('[a-z0-9]+', name) else index}.json"), tree)


def write_text_file(path, text):
    """Write `text` to `path`, creating its directories, and return the `Path`."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def write_note(name, text="", **front_matter):
    """Write the note `content/<name>`, with the keyword arguments as its TOML front matter."""
    toml = "".join(f"{key} = {json.dumps(value)}\n" for key, value in front_matter.items())
    return write_text_file(f"content/{name}", f"+++\n{toml}+++\n{text}" if front_matter else text)


def read_files(directory="public"):
    """Return the bytes of every file under `directory`, by relative path."""
    return {
        path.relative_to(directory).as_posix(): path.read_bytes()
        for path in Path(directory).rglob("*")
        if path.is_file()
    }


def read_page(path):
    """Return the text of `public/<path>`."""
    return Path("public", path).read_text(encoding="utf-8")


def unpack_part(match):
    """Return the content of the element that `PACKED_PART` matched."""
    decompress = zstd.decompress if match["format"] == b"zstd" else gzip.decompress
    return decompress(decode_base85(match["content"]))


def unpack_parts(page):
    """Return the content of each compressed element in the bytes `page`, except that of its style and script."""
    return [unpack_part(match) for match in PACKED_PART.finditer(page)]


def read_all_text(directory="public"):
    """Return the names and contents of all files under `directory`, with their packed parts inflated."""
    parts = []
    for name, data in read_files(directory).items():
        parts += [name.encode(), data, *unpack_parts(data)]
    return b"\n".join(parts).decode(errors="replace")


def read_page_metrics(path):
    """Return the values in the statistics list of `public/<path>`, by label."""
    matches = re.findall(r"<dt>(.*?)</dt><dd[^>]*>(.*?)</dd>", read_page(path))
    return {name: re.sub("<.*?>", "", value) for name, value in matches}
