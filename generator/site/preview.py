"""The preview: a local HTTP server for the output directory, and a watcher for the build's inputs."""

import mimetypes
import os
import shutil
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from typing import override
from urllib.parse import quote, unquote, urlsplit

from ..common.filesystem import walk_files
from ..config.settings import Settings
from .output import MANIFEST_NAME

_LOOPBACK_ADDRESS = "127.0.0.1"
_POLL_INTERVAL_S = 0.1
#: An idle watcher sleeps this many times as long as one poll takes, which bounds its CPU use on a large archive.
_IDLE_SLEEP_RATIO = 20


class PreviewServer(ThreadingTCPServer):
    """Serves the files of `settings.output` unmodified on a loopback `port`, under the path of `settings.base_url`."""

    daemon_threads = True
    # On Windows, this option would let two servers share a port.
    allow_reuse_address = os.name != "nt"

    def __init__(self, settings: Settings, port: int) -> None:
        super().__init__((_LOOPBACK_ADDRESS, port), _PreviewRequestHandler)
        self.settings = settings
        #: Held during a rebuild, so that requests wait for the new files.
        self.build_lock = threading.Lock()

    @property
    def base_path(self) -> str:
        """The decoded path of `base_url`, with a leading and a trailing slash."""
        segments = unquote(urlsplit(self.settings.base_url).path).split("/")
        return "".join(f"/{segment}" for segment in segments if segment) + "/"

    @property
    def url(self) -> str:
        """The URL of the archive's home page on this server."""
        return f"http://{_LOOPBACK_ADDRESS}:{self.server_address[1]}{quote(self.base_path)}"

    @contextmanager
    def run_in_background(self) -> Iterator[None]:
        """Serve requests in a thread for the duration of the `with` block, then close the socket."""
        with self:
            threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.05}, daemon=True).start()
            try:
                yield
            finally:
                self.shutdown()

    def resolve_path(self, relative_path: str) -> Path | None:
        """Return the output file or directory at `relative_path`, or None if it is missing, hidden or symlinked."""
        root = Path(self.settings.output).resolve()
        segments = relative_path.removesuffix("/").split("/") if relative_path else []
        if any(not segment or segment.startswith(".") for segment in segments):
            return None
        # A directory without a manifest was not built by Runshelf, and may contain anything.
        if not (root / MANIFEST_NAME).is_file():
            return None
        path = root.joinpath(*segments)
        with suppress(OSError, ValueError, RuntimeError):
            if path.resolve(strict=True) == path and path.is_relative_to(root):
                return path
        return None


class _PreviewRequestHandler(BaseHTTPRequestHandler):
    server: PreviewServer

    @override
    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        # DNS rebinding lets a web page reach this port, but its requests still carry its own host name.
        if self.headers.get("Host", "").lower().partition(":")[0] not in (_LOOPBACK_ADDRESS, "localhost"):
            return self.send_error(HTTPStatus.FORBIDDEN, explain="Use 127.0.0.1 or localhost")
        with self.server.build_lock:
            base_path = self.server.base_path
        request_path = unquote(self.path.partition("?")[0])
        if request_path != base_path and request_path in ("/", base_path.removesuffix("/")):
            return self._send_redirect(base_path)
        relative_path = request_path.removeprefix(base_path)
        path = self.server.resolve_path(relative_path) if request_path.startswith(base_path) else None
        if path and path.is_dir():
            if not request_path.endswith("/"):
                return self._send_redirect(f"{request_path}/")
            path = self.server.resolve_path(f"{relative_path}index.html")
        if path is None or not path.is_file():
            explanation = "No such page. If a build failed, the terminal says why"
            return self.send_error(HTTPStatus.NOT_FOUND, explain=explanation)
        return self._send_file(path)

    do_HEAD = do_GET

    @override
    def log_message(self, format: str, *args: object) -> None:
        """Print nothing for a request."""

    def _send_file(self, path: Path) -> None:
        with path.open("rb") as file:
            self.send_response(HTTPStatus.OK)
            self.send_header("Content-Type", mimetypes.guess_type(path.name)[0] or "application/octet-stream")
            self.send_header("Content-Length", str(os.fstat(file.fileno()).st_size))
            self.send_header("Cache-Control", "no-store")
            self.send_header("X-Content-Type-Options", "nosniff")
            self.send_header("Cross-Origin-Resource-Policy", "same-origin")
            self.end_headers()
            if self.command == "GET":
                shutil.copyfileobj(file, self.wfile)

    def _send_redirect(self, url_path: str) -> None:
        self.send_response(HTTPStatus.FOUND)
        self.send_header("Location", quote(url_path))
        self.end_headers()


class FileWatcher:
    """Detects changes to the files and directories `paths` that happen after its construction.

    It polls, because file system notifications stop when a directory is replaced, fail on names that are not UTF-8, and
    are not delivered by many network drives.
    """

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths
        self._initial_snapshot = self._capture_snapshot()

    def wait_for_change(self) -> None:
        """Block until something has changed and two consecutive polls agree."""
        previous_snapshot, interval_s = self._initial_snapshot, _POLL_INTERVAL_S
        while True:
            time.sleep(interval_s)
            start_time = time.thread_time()
            snapshot = self._capture_snapshot()
            if snapshot == self._initial_snapshot:
                interval_s = max(_POLL_INTERVAL_S, _IDLE_SLEEP_RATIO * (time.thread_time() - start_time))
            elif snapshot == previous_snapshot:
                return
            else:
                interval_s = _POLL_INTERVAL_S / 2
            previous_snapshot = snapshot

    def _capture_snapshot(self) -> dict[Path, tuple[int, int, int]]:
        """Return the change time, modification time and size of every watched file."""
        snapshot = {}
        for root in self._paths:
            # The build reports whatever cannot be read.
            with suppress(OSError):
                symlinks: list[Path] = []
                for path in walk_files(root, symlinks, refusals=[]) if root.is_dir() else (root,):
                    status = path.stat()
                    snapshot[path] = status.st_ctime_ns, status.st_mtime_ns, status.st_size
                snapshot |= dict.fromkeys(symlinks, (0, 0, 0))
        return snapshot
