"""Chromium, a recorder of policy violations and requests, an accessibility audit and loopback servers."""

import functools
import shutil
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

AXE_SCRIPT = Path(__file__).parents[2] / "node_modules" / "axe-core" / "axe.min.js"
OFFLINE_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def launch_chromium(playwright):
    """Launch the Chromium on PATH, or else the one that Playwright installed."""
    executable = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    return playwright.chromium.launch(executable_path=executable, args=OFFLINE_FLAGS)


def record_page_problems(page):
    """Append to `page.problems` each error, each policy violation and each request other than a navigation."""
    page.problems = []
    page.on("console", lambda message: message.type == "error" and page.problems.append(message.text))
    page.on("pageerror", lambda error: page.problems.append(str(error)))
    page.on(
        "request",
        lambda request: (
            request.is_navigation_request()
            or request.url.startswith(("data:", "blob:"))
            or page.problems.append(f"requested {request.url}")
        ),
    )
    page.add_init_script(
        "addEventListener('securitypolicyviolation', (event) => console.error('violated ' + event.violatedDirective))"
    )
    return page


def find_accessibility_violations(page):
    """Return the rule ID and up to three elements of each serious or critical axe-core violation on `page`."""
    page.evaluate(AXE_SCRIPT.read_text())
    violations = page.evaluate("axe.run({preload: false}).then((result) => result.violations)")
    return [
        (violation["id"], [node["html"][:200] for node in violation["nodes"][:3]])
        for violation in violations
        if violation["impact"] in ("serious", "critical")
    ]


@contextmanager
def serve_directory(directory):
    """Serve `directory` on a loopback port, and yield the base URL."""

    class QuietHandler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(QuietHandler, directory=directory)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def serve_in_two_parts(content, split_offset):
    """Serve `content` on a loopback port. Yield its URL, and an event that releases the bytes from `split_offset`.

    With a query string, the same URL is served without the pause.
    """
    release = threading.Event()

    class PausingHandler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(content[:split_offset])
            if "?" not in self.path:
                release.wait()
            self.wfile.write(content[split_offset:])

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), PausingHandler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/search.html", release
        finally:
            release.set()
            server.shutdown()
