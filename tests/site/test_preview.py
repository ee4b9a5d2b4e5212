"""The preview server and `runshelf serve`."""

import http.client
import queue
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from runshelf.config.settings import Settings
from runshelf.site.preview import PreviewServer

from support.archive import read_files, write_text_file
from support.commands import RUNSHELF
from support.documents import make_report, save_json

TIMEOUT_S = 60


def fetch(port, path, method="GET", **headers):
    """Return the response of the local server at `port`, with its content as `body`."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=TIMEOUT_S)
    connection.request(method, path, headers=headers)
    response = connection.getresponse()
    response.body = response.read()
    connection.close()
    return response


@pytest.fixture
def server():
    """Serve, under /repo/, a directory whose files contain their own paths."""
    for path in ("index.html", "a b/index.html", "empty/x.json", ".runshelf-manifest.json", ".git/config"):
        write_text_file(f"public/{path}", path)
    Path("public/file").symlink_to(write_text_file("private", "private").resolve())
    Path("public/directory").symlink_to(Path.cwd())
    server = PreviewServer(Settings(base_url="https://example.org/repo"), 0)
    with server.run_in_background():
        yield server


@pytest.fixture
def port(server):
    return server.server_address[1]


def test_server_listens_only_on_loopback(server):
    assert server.socket.getsockname()[0] == "127.0.0.1"


@pytest.mark.parametrize(
    ("path", "expected"),
    [("/repo/", b"index.html"), ("/repo/index.html?q=word", b"index.html"), ("/repo/a%20b/", b"a b/index.html")],
)
def test_output_is_served_under_the_base_path(port, path, expected):
    assert fetch(port, path).body == expected


def test_head_request_returns_the_content_type(port):
    assert fetch(port, "/repo/", "HEAD").getheader("Content-Type") == "text/html"


@pytest.mark.parametrize(("path", "expected"), [("/", "/repo/"), ("/repo", "/repo/"), ("/repo/a%20b", "/repo/a%20b/")])
def test_root_and_directories_redirect(port, path, expected):
    assert fetch(port, path).getheader("Location") == expected


def test_paths_outside_the_output_are_not_found(port):
    traversals = ["../private", "%2e%2e/private", "..%2fprivate", "..\\private", str(Path("private").resolve())]
    symlinks = ["file", "directory/private"]
    others = [".git/config", "empty/", "%00", "x" * 5000, "index.html/x"]
    paths = ["/index.html", "/private", "/repository/", *(f"/repo/{path}" for path in traversals + symlinks + others)]
    assert {path: fetch(port, path).status for path in paths} == dict.fromkeys(paths, 404)


def test_directory_without_a_manifest_is_not_served(port):
    Path("public/.runshelf-manifest.json").unlink()
    assert fetch(port, "/repo/index.html").status == 404


def test_request_with_another_host_header_is_forbidden(port):
    expected = {f"localhost:{port}": 200, "127.0.0.1": 200, "example.org": 403, "localhost.example.org": 403, "": 403}
    assert {host: fetch(port, "/repo/", Host=host).status for host in expected} == expected


def test_port_in_use_is_reported(runshelf):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert "in use" in runshelf("serve", "--port", listener.getsockname()[1], status=1).err


class ServeProcess:
    """Reads the messages of a running `runshelf serve`."""

    def __init__(self, process):
        self.process = process
        self._lines = queue.Queue()
        self._reader_thread = threading.Thread(target=self._read_messages, daemon=True)
        self._reader_thread.start()

    def kill(self):
        """Kill the process, and wait until its messages are read, so that the pipe can be closed."""
        self.process.kill()
        self._reader_thread.join(TIMEOUT_S)

    def _read_messages(self):
        for line in self.process.stderr:
            self._lines.put(line)

    def wait_until_listening(self):
        self.port = int(re.search(r"127\.0\.0\.1:(\d+)/ ", self.wait_for_message("Serving"))[1])

    def wait_for_message(self, text):
        """Return the next line that contains `text`. Fails on a traceback or a timeout."""
        deadline = time.monotonic() + TIMEOUT_S
        while text not in (line := self._lines.get(timeout=max(deadline - time.monotonic(), 0))):
            assert "Traceback" not in line
        return line

    def wait_until_served(self, path, expected):
        """Wait through rebuilds until the page at `path` contains `expected`."""
        while expected not in fetch(self.port, path).body:
            self.wait_for_message("Serving")


@pytest.fixture
def serve():
    """Start `runshelf serve` on an archive with the session "a"."""
    save_json(Path("content/a.json"), make_report(session_id="a"))
    command = [*RUNSHELF, "serve", "--port", "0", "--jobs", "1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        serve_process = ServeProcess(process)
        try:
            serve_process.wait_until_listening()
            yield serve_process
        finally:
            serve_process.kill()


def test_serve_rebuilds_after_invalid_files_and_a_replaced_content_directory(serve):
    Path("content/loop").symlink_to(".")
    Path("content/\udcffbad.json" if sys.platform == "linux" else "content/bad.json").write_text("{")
    serve.wait_for_message("bad.json")
    serve.wait_for_message("Serving")
    shutil.rmtree("content")
    save_json(Path("content/a.json"), make_report(session_id="a"))
    serve.wait_for_message("1 session")
    save_json(Path("content/new/b.json"), make_report(session_id="b"))
    serve.wait_until_served("/index.html", b"sessions/b/")


def test_serve_rebuilds_when_a_symlink_is_added_or_removed(serve):
    Path("content/link.md").symlink_to("a.json")
    serve.wait_for_message("link.md")
    Path("content/link.md").unlink()
    serve.wait_for_message("1 session")


def test_serve_keeps_serving_while_the_settings_are_invalid(serve):
    write_text_file("site.toml", "title = ")
    serve.wait_for_message("not valid TOML")
    assert fetch(serve.port, "/sessions/a/report.html").status == 200


def test_serve_follows_the_settings_and_theme_and_matches_a_build(runshelf, serve):
    Path("themes/mine/styles").mkdir(parents=True)
    write_text_file("site.toml", 'base_url = "https://example.org/repo/"\ntheme = "mine"')
    serve.wait_for_message("/repo/ and watching")
    write_text_file("themes/mine/styles/custom.css", ".mine { order: 7 }")
    serve.wait_until_served("/repo/", b".mine{order:7}")
    runshelf("build", "-o", "other")
    expected = {path: data for path, data in read_files("other").items() if not path.startswith(".")}
    assert {path: fetch(serve.port, f"/repo/{path}").body for path in expected} == expected


def test_serve_exits_cleanly_on_sigint(serve):
    serve.process.send_signal(signal.SIGINT)
    serve.wait_for_message("Stopped")
    assert serve.process.wait(TIMEOUT_S) == 0
