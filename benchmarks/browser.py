"""Page load and interaction times in Chromium. Pages are opened from disk, except for the hosted search."""

import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from playwright.sync_api import Browser, BrowserContext, Page, sync_playwright

from .harness import (
    RUNSHELF,
    compute_median,
    create_run_directory,
    format_megabytes,
    get_total_size,
    print_table,
    run_commands,
)
from .peers import copy_logs, install_converters
from .scale import CALLS_PER_SESSION, import_synthetic_sessions
from .synthetic import CALLS_PER_PROMPT, get_unique_word

BLANK_PAGE_URL = Path(__file__).with_name("blank.html").as_uri()

_ROUND_COUNT = 9
#: 20 Mbit/s in bytes per second, and a latency in milliseconds.
_HOSTED_NETWORK = {"offline": False, "downloadThroughput": 2_500_000, "uploadThroughput": -1, "latency": 40}
_HAS_RESULT = "document.querySelector('#results:not([hidden]) .hit')"

#: `usableTime` resolves when the page has loaded, CONDITION is true and a frame was painted. `stalls` lists the
#: duration of each long task.
INSTRUMENTATION = """
window.stalls = [0];
new PerformanceObserver((list) => stalls.push(...list.getEntries().map((task) => task.duration)))
  .observe({type: "longtask"});
window.waitUntil = (condition) => new Promise((resolve, reject) => {
  setTimeout(() => reject(new Error(`timed out after 30 s: ${condition}`)), 30000);
  const poll = () => requestAnimationFrame(() => condition() ? setTimeout(() => resolve(performance.now())) : poll());
  poll();
});
window.usableTime = new Promise((resolve) => addEventListener("load", () => resolve(waitUntil(() => CONDITION))));
"""

_TIME_QUERY = """async (query) => {
  const startTime = performance.now();
  const input = Object.assign(document.querySelector("#q"), {value: query});
  input.dispatchEvent(new Event("input", {bubbles: true}));
  return await waitUntil(() => document.querySelector("#results[aria-busy=false] .hit")) - startTime;
}"""


def measure_page_load(log_directory: Path) -> None:
    """Print the load time of the largest session in `log_directory`, for Runshelf and for claude-code-log."""
    largest_log = max(log_directory.glob("*/*.jsonl"), key=get_total_size)
    page_patterns = {"runshelf": f"{largest_log.stem}/report.html", "claude-code-log": f"*{largest_log.stem}.html"}
    converters = install_converters()
    pages = {}
    for name, pattern in page_patterns.items():
        directory = copy_logs(name, log_directory)
        converters[name](directory)
        pages[name] = next((directory / "out").rglob(pattern))
    with launch_chromium() as browser:
        load_ms = {name: _measure_load_ms(browser, page.as_uri()) for name, page in pages.items()}
    rows = []
    for name, page in pages.items():
        ratio = load_ms[name] / load_ms["runshelf"]
        rows.append((name, format_megabytes(get_total_size(page)), f"{load_ms[name]:.0f} ms ({ratio:.1f}x)"))
    title = f"The largest session, {format_megabytes(get_total_size(largest_log))}"
    print_table(title, ("Tool", "Page", "Open until usable"), rows)


def measure_long_page() -> None:
    """Print the load time and the longest stalls of a report with 200 calls and of one with 20,000."""
    rows: list[tuple[object, ...]] = []
    baseline_ms = None
    for call_count in (200, 20_000):
        directory = create_run_directory("long")
        import_synthetic_sessions(directory, range(1), call_count)
        run_commands(directory, [RUNSHELF, "build"])
        (page_path,) = directory.glob("public/sessions/*/report.html")
        last_span_index = call_count + call_count // CALLS_PER_PROMPT - 1
        url = f"{page_path.as_uri()}#trace:{last_span_index}"
        condition = f"document.querySelector('#tab-trace').textContent.includes('{get_unique_word(0, call_count)}')"
        with launch_chromium() as browser:
            load_ms = _measure_load_ms(browser, url, condition)
            with _open_page(browser, url, condition) as page:
                stalls = [_measure_longest_stall(page, action) for action in (_scroll_up, _zoom_in, _type_query)]
        baseline_ms = baseline_ms or load_ms
        page_size = format_megabytes(get_total_size(page_path))
        rows.append((f"{call_count:,}", page_size, f"{load_ms:.0f} ms ({load_ms / baseline_ms:.1f}x)", *stalls))
    headers = ("Calls", "Page", "Open at the last call", "Longest stall: scroll", "zoom", "search")
    print_table("A long session", headers, rows)


def measure_search() -> None:
    """Print the query times of the search page for 20 sessions and for 1,000."""
    queries = {
        "A rare word": get_unique_word(3, CALLS_PER_SESSION),
        "Two common words": "return self",
        "A prefix": "enc",
    }
    rows: list[tuple[object, ...]] = []
    for session_count in (20, 1000):
        directory = create_run_directory("search")
        import_synthetic_sessions(directory, range(session_count))
        run_commands(directory, [RUNSHELF, "build"])
        url = (directory / "public" / "search.html").as_uri()
        cells = []
        with launch_chromium() as browser:
            for query in queries.values():
                first_ms = _measure_last_query_ms(browser, url, [query])
                later_ms = _measure_last_query_ms(browser, url, ["import sys", query])
                cells.append(f"{first_ms:.0f} ms; {later_ms:.0f} ms")
            load_ms = _measure_load_ms(browser, f"{url}?q=return", _HAS_RESULT)
        rows.append((f"{session_count:,}", *cells, f"{load_ms:.0f} ms"))
    title = "Archive search, as a page's first query and after another"
    print_table(title, ("Sessions", *queries, "Open at a query"), rows)


def measure_hosted_search(log_directory: Path) -> None:
    """Print the time to the first result and to the last, for the archive of `log_directory` at 20 Mbit/s."""
    directory = create_run_directory("hosted")
    run_commands(directory, [RUNSHELF, "import", log_directory], [RUNSHELF, "build"])
    search_page = directory / "public" / "search.html"
    with launch_chromium() as browser:
        first_ms, last_ms = measure_download_ms(browser, search_page)
    row = (format_megabytes(get_total_size(search_page)), f"{first_ms:.0f} ms", f"{last_ms:.0f} ms")
    print_table("Search at 20 Mbit/s, without HTTP compression", ("Page", "First result", "All results"), [row])


def measure_download_ms(
    browser: Browser, search_page: Path, prepare_context: Callable[[BrowserContext, str], None] | None = None
) -> tuple[float, float]:
    """Return the times from requesting `search_page` over a throttled connection to its first and its last result.

    `prepare_context` is called first, with the URL of the archive's home page.
    """
    handler = partial(SimpleHTTPRequestHandler, directory=search_page.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server, browser.new_context() as context:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        base_url = f"http://127.0.0.1:{server.server_port}"
        if prepare_context:
            prepare_context(context, f"{base_url}/index.html")
        page = context.new_page()
        page.add_init_script(INSTRUMENTATION.replace("CONDITION", "document.querySelector('[aria-busy=false]')"))
        page.add_init_script(f"window.firstResultTime = waitUntil(() => {_HAS_RESULT})")
        page.goto(BLANK_PAGE_URL)
        context.new_cdp_session(page).send("Network.emulateNetworkConditions", _HOSTED_NETWORK)
        page.goto(f"{base_url}/{search_page.name}#q=test", timeout=0)
        times = float(page.evaluate("firstResultTime")), float(page.evaluate("usableTime"))
        server.shutdown()
    return times


@contextmanager
def launch_chromium() -> Iterator[Browser]:
    """Yield the Chromium on PATH, or else the one that Playwright installed."""
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@contextmanager
def _open_page(browser: Browser, url: str, condition: str = "true") -> Iterator[Page]:
    """Yield a new page at `url` once the JavaScript expression `condition` is true."""
    with browser.new_context(viewport={"width": 1280, "height": 800}, offline=True) as context:
        page = context.new_page()
        page.add_init_script(INSTRUMENTATION.replace("CONDITION", condition))
        # The first navigation also starts the renderer process, which must not be measured.
        page.goto(BLANK_PAGE_URL)
        page.goto(url)
        page.evaluate("usableTime")
        yield page


def _measure_load_ms(browser: Browser, url: str, condition: str = "true") -> float:
    def measure_once() -> float:
        with _open_page(browser, url, condition) as page:
            return float(page.evaluate("usableTime"))

    return compute_median(measure_once, _ROUND_COUNT)


def _measure_last_query_ms(browser: Browser, url: str, queries: list[str]) -> float:
    """Run `queries` in order on a newly loaded page, and return the median time of the last one."""

    def measure_once() -> float:
        with _open_page(browser, url) as page:
            durations = [float(page.evaluate(_TIME_QUERY, query)) for query in queries]
        return durations[-1]

    return compute_median(measure_once, _ROUND_COUNT)


def _measure_longest_stall(page: Page, action: Callable[[Page], None]) -> str:
    page.evaluate("stalls = [0]")
    action(page)
    page.wait_for_timeout(500)
    longest_ms = page.evaluate("Math.max(...stalls)")
    return f"{longest_ms:.0f} ms" if longest_ms else "under 50 ms"


def _scroll_up(page: Page) -> None:
    page.mouse.move(640, 600)
    for _ in range(30):
        page.mouse.wheel(0, -4000)
        page.wait_for_timeout(30)


def _zoom_in(page: Page) -> None:
    for _ in range(8):
        page.get_by_role("button", name="Zoom in").click()


def _type_query(page: Page) -> None:
    page.keyboard.press("/")
    page.keyboard.type("return self", delay=80)
    page.wait_for_timeout(3000)
