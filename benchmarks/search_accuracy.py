"""Whether a line of a failed call's output, pasted into the search page, links to a call that printed it."""

import json
import random
from pathlib import Path
from typing import NamedTuple

from .browser import launch_chromium
from .harness import RUNSHELF, create_run_directory, get_total_size, print_table, run_commands

_SAMPLE_SIZE = 100
_GET_RESULT_URLS = """(query) => new Promise((resolve) => {
  const list = document.querySelector("#results"), input = document.querySelector("#q");
  const getUrls = () => [...list.querySelectorAll("a.hit")].map((link) => link.getAttribute("href").split("?")[0]);
  new MutationObserver(() => list.ariaBusy === "false" && resolve(getUrls())).observe(list, {attributes: true});
  input.value = query;
  input.dispatchEvent(new Event("input", {bubbles: true}));
})"""


class CallOutput(NamedTuple):
    """Whether a call failed, and its printable output lines of three or more words."""

    failed: bool
    lines: list[str]


def measure_search_accuracy(log_directories: list[Path]) -> None:
    """Print a row for the archive that is built from each of `log_directories`."""
    headers = ("Sessions", "Lines tried", "The first link is a call that printed it", "Some link is", "Index's share")
    print_table("Pasting a line of a failed call", headers, list(map(_measure_archive, log_directories)))


def _measure_archive(log_directory: Path) -> tuple[object, ...]:
    directory = create_run_directory("search-accuracy")
    run_commands(directory, [RUNSHELF, "import", log_directory], [RUNSHELF, "build"])
    outputs = _read_call_outputs(directory / "content")
    queries = _sample_failure_lines(list(outputs.values()))
    search_page = directory / "public/search.html"
    first_count = any_count = 0
    with launch_chromium() as browser:
        page = browser.new_page()
        page.goto(search_page.as_uri())
        for query in queries:
            is_correct = [
                url in outputs and query in outputs[url].lines for url in page.evaluate(_GET_RESULT_URLS, query)
            ]
            first_count += any(is_correct[:1])
            any_count += any(is_correct)
    session_count = len(list(directory.glob("public/sessions/*")))
    index_share = get_total_size(search_page) / get_total_size(directory / "public")
    return session_count, len(queries), first_count, any_count, f"{index_share:.1%}"


def _sample_failure_lines(outputs: list[CallOutput]) -> list[str]:
    rng = random.Random(1)
    failures = [output for output in outputs if output.failed and output.lines]
    return [rng.choice(output.lines) for output in rng.sample(failures, min(len(failures), _SAMPLE_SIZE))]


def _read_call_outputs(content_directory: Path) -> dict[str, CallOutput]:
    """Return the output of each stored call, by the call's URL."""
    outputs = {}
    for path in sorted(content_directory.glob("[!.]*/*.json")):
        for span in json.loads(path.read_bytes())["spans"]:
            lines = [line.strip() for line in (span["content"] or {}).get("lines", ())]
            lines = [line for line in lines if len(line.split()) >= 3 and len(line) < 300 and line.isprintable()]
            outputs[f"sessions/{path.stem}/report.html#trace:{span['i']}"] = CallOutput(span["error"], lines)
    return outputs
