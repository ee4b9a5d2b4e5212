"""The delay that encryption adds to opening a page in Chromium, with the key already stored."""

import statistics
from pathlib import Path
from typing import NamedTuple

from playwright.sync_api import Browser, BrowserContext

from .browser import BLANK_PAGE_URL, INSTRUMENTATION, launch_chromium, measure_download_ms
from .harness import RUNSHELF, create_run_directory, format_megabytes, get_total_size, print_table, run_commands

PASSPHRASE = "a passphrase for the benchmark"

_ROUND_COUNT = 9
_ENCRYPTED_CONFIG = 'encrypt = true\nsalt = "0123456789abcdef"\noutput = "encrypted"\n'
_TRACE_ROW = "#tab-trace:not([hidden]) .row"


class PagePair(NamedTuple):
    """One page of a plain archive and of an encrypted one. It is open once an element matches `selector`."""

    name: str
    plain_path: Path
    encrypted_path: Path
    fragment: str
    selector: str


class OpeningTime(NamedTuple):
    """The time until a page is drawn, and the processor time that its main thread has used by then."""

    wall_ms: float
    thread_ms: float


def measure_encrypted_load(log_directory: Path) -> None:
    """Print the opening time of each kind of page in the plain and in the encrypted archive of `log_directory`."""
    directory = create_run_directory("encryption")
    (directory / "encrypted.toml").write_text(_ENCRYPTED_CONFIG)
    build_encrypted = ["env", f"RUNSHELF_PASSPHRASE={PASSPHRASE}", RUNSHELF, "build", "--config", "encrypted.toml"]
    run_commands(directory, [RUNSHELF, "import", log_directory], [RUNSHELF, "build"], build_encrypted)
    compare_archives(directory / "public", directory / "encrypted")


def compare_archives(plain: Path, encrypted: Path, round_count: int = _ROUND_COUNT) -> None:
    """Print the opening times of the archives `plain` and `encrypted` from disk, and those of their hosted search."""
    with launch_chromium() as browser:
        rows = [_compare_pages(browser, pair, round_count) for pair in _list_page_pairs(plain, encrypted)]
        hosted_times = {
            "Plain": measure_download_ms(browser, plain / "search.html"),
            "Encrypted": measure_download_ms(browser, encrypted / "search.html", _store_key),
        }
    headers = ("Page", "Size", "Plain", "Encrypted", "Delay", "Delay of the fastest runs", "Added main-thread time")
    print_table("Opening a page", headers, rows)
    hosted_rows = [(name, *(f"{time_ms:.0f} ms" for time_ms in times)) for name, times in hosted_times.items()]
    print_table("Search at 20 Mbit/s", ("Archive", "First result", "All results"), hosted_rows)


def _list_page_pairs(plain: Path, encrypted: Path) -> list[PagePair]:
    # Encryption replaces the directory names, so reports are paired by their rank in size.
    plain_reports, encrypted_reports = (
        sorted(archive.glob("sessions/*/report.html"), key=get_total_size) for archive in (plain, encrypted)
    )
    median_index = len(plain_reports) // 2
    search_pages = plain / "search.html", encrypted / "search.html"
    return [
        PagePair("Home", plain / "index.html", encrypted / "index.html", "", "#sessions"),
        PagePair("Median report", plain_reports[median_index], encrypted_reports[median_index], "#trace", _TRACE_ROW),
        PagePair("Largest report", plain_reports[-1], encrypted_reports[-1], "#trace", _TRACE_ROW),
        PagePair("Search, first result", *search_pages, "#q=test", "#results .hit"),
        PagePair("Search, all results", *search_pages, "#q=test", "#results[aria-busy=false] .hit"),
    ]


def _compare_pages(browser: Browser, pair: PagePair, round_count: int) -> tuple[str, ...]:
    """Return the table row of `pair`. Its pages are opened alternately, so that other load affects both alike."""
    with browser.new_context(viewport={"width": 1280, "height": 800}, offline=True) as context:
        _store_key(context, pair.encrypted_path.as_uri())
        page = context.new_page()
        page.add_init_script(INSTRUMENTATION.replace("CONDITION", "true"))
        page.add_init_script(f"window.openTime = waitUntil(() => document.querySelector({pair.selector!r}))")
        session = context.new_cdp_session(page)
        session.send("Performance.enable", {"timeDomain": "threadTicks"})

        def measure_once(path: Path) -> OpeningTime:
            page.goto(BLANK_PAGE_URL)
            page.goto(path.as_uri() + pair.fragment, wait_until="commit")
            wall_ms = float(page.evaluate("openTime"))
            metrics = {metric["name"]: metric["value"] for metric in session.send("Performance.getMetrics")["metrics"]}
            return OpeningTime(wall_ms, metrics["TaskDuration"] * 1000)

        rounds = [(measure_once(pair.plain_path), measure_once(pair.encrypted_path)) for _ in range(round_count)]
    plain_ms = [plain.wall_ms for plain, _ in rounds]
    encrypted_ms = [encrypted.wall_ms for _, encrypted in rounds]
    return (
        pair.name,
        format_megabytes(get_total_size(pair.plain_path)),
        f"{statistics.median(plain_ms):.0f} ms",
        f"{statistics.median(encrypted_ms):.0f} ms",
        f"{statistics.median(encrypted_ms) - statistics.median(plain_ms):+.0f} ms",
        f"{min(encrypted_ms) - min(plain_ms):+.0f} ms",
        f"{statistics.median(encrypted.thread_ms - plain.thread_ms for plain, encrypted in rounds):+.0f} ms",
    )


def _store_key(context: BrowserContext, url: str) -> None:
    """Enter the passphrase on the encrypted page at `url`, so that `context` has its key."""
    with context.new_page() as page:
        page.goto(url)
        page.fill("#passphrase", PASSPHRASE)
        page.keyboard.press("Enter")
        page.wait_for_selector("#lock")
