"""Builds search pages directly from documents, and drives them in a browser."""

from pathlib import Path

from runshelf.analysis.run import build_view
from runshelf.catalog.search_entries import iter_document_entries
from runshelf.config.settings import Settings
from runshelf.rendering.theme import Theme
from runshelf.schema.document import validate_document
from runshelf.site.search import SearchListing, index_entries, render_search_page

from .documents import T0, make_output_content, make_report, make_span

DAY_MS = 86_400_000

_READ_RESULTS = """() => [...document.querySelectorAll(".result")].map((item) => ({
  href: item.querySelector("h2 a").getAttribute("href"),
  title: item.querySelector("h2").textContent,
  hits: [...item.querySelectorAll(".hit")].map((hit) => ({
    kind: hit.querySelector(".kind").textContent,
    label: hit.querySelector(".label").textContent,
    quote: hit.querySelector(".quote").textContent,
    where: hit.querySelector(".where").textContent,
    marks: [...hit.querySelectorAll(".label mark")].map((mark) => mark.textContent),
    href: hit.getAttribute("href"),
  })),
}))"""
_RUN_QUERY = """(query) => new Promise((resolve) => {
  const list = document.querySelector("#results"), input = document.querySelector("#q");
  new MutationObserver(() => list.ariaBusy === "false" && resolve()).observe(list, {attributes: true});
  input.value = query;
  input.dispatchEvent(new Event("input", {bubbles: true}));
})"""


class SearchFixture(dict):
    """Search listings, and the cache of their records. `reads` lists the key of each record that was read."""

    put = dict.__setitem__

    def __init__(self):
        self.listings = []
        self.reads = []

    def get(self, key):
        if key.startswith("record "):
            self.reads.append(key)
        return super().get(key)

    def add(self, name, content, title="Untitled", project="demo", start_ms=T0, **listing_fields):
        """Add a listing. `content` is a document's tree, a serialized record, or the output of a session's one call."""
        if isinstance(content, str):
            content = make_report([make_span(0, name="Bash", content=make_output_content(*content.split("\n")))])
        is_record = isinstance(content, bytes)
        self[f"record {name}"] = content if is_record else index_entries(iter_document_entries(_build_view(content)))
        self.listings.append(
            SearchListing(f"record {name}", f"{name}.html", title, project, start_ms, **listing_fields)
        )
        return self

    def build(self, **settings):
        return b"".join(render_search_page(Theme(Settings(**settings)), self.listings, self))

    def open(self, page, url_suffix="", **settings):
        path = Path("search.html").resolve()
        path.write_bytes(self.build(**settings))
        page.goto(path.as_uri() + url_suffix)
        return read_results(page)


def _build_view(tree):
    return build_view(validate_document(tree), Settings())


def read_results(page):
    """Wait for the current search to finish, and return its results."""
    page.wait_for_selector("#results[aria-busy=false]", state="attached")
    return page.evaluate(_READ_RESULTS)


def run_search(page, query):
    """Enter `query`, and return its results."""
    page.evaluate(_RUN_QUERY, query)
    return page.evaluate(_READ_RESULTS)


def get_result_names(results):
    return [result["href"].partition(".html")[0] for result in results]
