"""Read-only git commands that start no program that a repository configures.

Only `rev-parse` and `ls-files` run in the repository itself. History is read through an isolated repository: an empty
temporary one that shares the object directory. The real repository's configuration, attributes, replacement refs and
remotes therefore have no effect.
"""

import os
import re
import shutil
import subprocess
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from ..parsers.git_urls import parse_repository_url
from .work_tree import MAX_FILE_BYTES

_TIMEOUT_SECONDS = 300
_GIT_PATHS = ("objects", "shallow", "config", "info/attributes")
_SAFE_OPTIONS = ("--no-pager", "-c", "core.fsmonitor=", "-c", f"core.hooksPath={os.devnull}")
_SAFE_ENVIRONMENT = {
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_LAZY_FETCH": "1",
    # This disables every transport, for versions of git that do not support GIT_NO_LAZY_FETCH.
    "GIT_ALLOW_PROTOCOL": "",
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
}
_SHA256_HEX_LENGTH = 64
_ORIGIN_URL = re.compile(r'^[ \t]*\[remote "origin"\][^\[]*?^[ \t]*url[ \t]*=[ \t]*"?([^\s"]+)', re.M)
#: A ref name or a SHA (group 1), with ancestry suffixes such as `~2` (group 2).
_REVISION = re.compile(r"([^\s~^:@-][^\s~^:@]*)((?:[~^]\d*)*)")


class GitError(Exception):
    """A git command failed. The message can contain local paths, so it must not be stored in a report."""


def find_git() -> str | None:
    """Return the absolute path of the git executable, or None if it is not installed."""
    executable = shutil.which("git")
    # A relative result is in the current directory, which may be the untrusted checkout.
    return executable if executable and Path(executable).is_absolute() else None


class GitRunner:
    """Runs the git `executable` in `directory`, with the additional environment `variables`."""

    def __init__(self, executable: str, directory: Path, **variables: str) -> None:
        self.executable = executable
        self._base_command = [executable, *_SAFE_OPTIONS, "-C", str(directory)]
        # Variables such as GIT_DIR, which git sets for a hook, would select another repository.
        inherited_variables = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("GIT_") or name.startswith("GIT_CONFIG_")
        }
        self._environment = inherited_variables | _SAFE_ENVIRONMENT | variables

    def run(self, *arguments: str, stdin: str = "") -> bytes:
        """Return the standard output of git with `arguments` and `stdin`. Raise `GitError` on failure or timeout."""
        try:
            result = subprocess.run(
                [*self._base_command, *arguments],
                input=stdin.encode(),
                capture_output=True,
                env=self._environment,
                timeout=_TIMEOUT_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise GitError(f"git {arguments[0]} timed out after {_TIMEOUT_SECONDS} seconds") from None
        except OSError as error:
            raise GitError(str(error)) from None
        if result.returncode:
            raise GitError(result.stderr.decode(errors="replace").strip().partition("\n")[0])
        return result.stdout

    def iter_lines(self, *arguments: str, stdin: str) -> Iterator[bytes]:
        """Yield the output lines of git with `arguments`. Closing the iterator kills the process.

        The command must read all of `stdin` before it writes output. Raise `GitError` on failure or timeout.
        """
        try:
            with self.start_process(*arguments) as process:
                assert process.stdin and process.stdout
                timer = threading.Timer(_TIMEOUT_SECONDS, process.kill)
                timer.start()
                try:
                    with process.stdin:
                        process.stdin.write(stdin.encode())
                    yield from process.stdout
                    process.wait()
                finally:
                    process.kill()
                    timer.cancel()
                    timer.join()
        except OSError as error:
            raise GitError(str(error)) from None
        if process.returncode:
            raise GitError(f"git {arguments[0]} exited with status {process.returncode}; `git fsck` may show the cause")

    def start_process(self, *arguments: str) -> subprocess.Popen[bytes]:
        """Start git with `arguments` and return the process, whose standard input and output are pipes."""
        return subprocess.Popen(
            [*self._base_command, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=self._environment,
        )


class GitRepository:
    """The refs and paths of the repository whose work tree is `root`. Raises `GitError` if git cannot read it."""

    def __init__(self, executable: str, root: Path) -> None:
        self._git = GitRunner(executable, root, GIT_WORK_TREE=str(root))
        path_options = [argument for name in _GIT_PATHS for argument in ("--git-path", name)]
        branch_options = ("--glob=refs/heads/*", "--glob=refs/remotes/*")
        # This prints the paths, the SHA of each branch, `^` and the SHA of `HEAD` if it has one, and each branch name.
        output = self._git.run(
            "rev-parse", *path_options, *branch_options, "--revs-only", "^HEAD", "--symbolic", *branch_options
        )
        lines = os.fsdecode(output).split("\n")[:-1]
        paths = [root / line for line in lines[: len(_GIT_PATHS)]]
        self._objects_path, self._shallow_path, self.config_path, self.attributes_path = paths
        ref_lines = lines[len(_GIT_PATHS) :]
        #: The SHA of `HEAD`; None before the first commit.
        self.head = next((line[1:] for line in ref_lines if line.startswith("^")), None)
        #: The SHA of each local and remote-tracking branch, by full ref name.
        self.branches = _parse_refs(ref_lines)
        self.is_shallow = self._shallow_path.is_file()

    @property
    def hash_algorithm(self) -> str:
        """`sha1` or `sha256`. The repository must have a commit."""
        sha = self.head or next(iter(self.branches.values()))
        return "sha256" if len(sha) == _SHA256_HEX_LENGTH else "sha1"

    @property
    def state_key(self) -> str:
        """A key of all that determines the commit graph."""
        shallow_commits = self._shallow_path.read_bytes() if self.is_shallow else b""
        return ascii((self._objects_path, self.head, self.branches, shallow_commits))

    def list_files(self) -> list[str]:
        """Return the paths of the tracked files, and of the untracked files that are not ignored."""
        output = self._git.run("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        return os.fsdecode(output).split("\0")[:-1]

    def list_refs(self, prefix: str) -> dict[str, str]:
        """Return the SHA of each ref whose name starts with `prefix`, by full ref name."""
        glob_option = f"--glob={prefix}*"
        output = self._git.run("rev-parse", glob_option, "--symbolic", glob_option)
        return _parse_refs(os.fsdecode(output).split("\n"))

    def read_origin_url(self) -> str | None:
        """Return the web URL of the remote `origin`, without credentials, or None."""
        try:
            config_text = os.fsdecode(self.config_path.read_bytes()) if self.config_path.is_file() else ""
        except OSError:
            return None
        match = _ORIGIN_URL.search(config_text)
        return parse_repository_url(match[1]) if match else None

    def resolve_revision(self, isolated_git: GitRunner, revision: str) -> str | None:
        """Return the SHA of the commit `revision`, such as `main~2`, or None. `isolated_git` runs the command."""
        match = _REVISION.fullmatch(revision)
        if match is None:
            return None
        name, ancestry_suffix = match.groups()
        # The isolated repository has no refs, so names are resolved here.
        tips = {"HEAD": self.head, **self.branches}
        candidates = (tips.get(prefix + name) for prefix in ("", "refs/heads/", "refs/remotes/"))
        base = next(filter(None, candidates), None) or self.list_refs("refs/tags/").get(f"refs/tags/{name}", name)
        with suppress(GitError):
            return isolated_git.run("rev-parse", "--verify", f"{base}{ancestry_suffix}^{{commit}}").decode().strip()
        return None

    @contextmanager
    def open_isolated(self) -> Iterator[GitRunner]:
        """Yield a runner for a temporary repository that has this one's objects, but none of its refs or settings."""
        with TemporaryDirectory(prefix="runshelf-") as directory_name:
            directory = Path(directory_name)
            (directory / "refs").mkdir()
            (directory / "HEAD").write_text("ref: refs/heads/none\n")
            (directory / "config").write_text(
                "[core]\nrepositoryformatversion = 1\nbare = true\n"
                f"[extensions]\nobjectformat = {self.hash_algorithm}\n"
            )
            if self.is_shallow:
                shutil.copyfile(self._shallow_path, directory / "shallow")
            yield GitRunner(
                self._git.executable, directory, GIT_DIR=directory_name, GIT_OBJECT_DIRECTORY=str(self._objects_path)
            )


class BlobReader(ExitStack):
    """A context manager that reads blobs through one `git cat-file` process, which `git` starts on first use."""

    def __init__(self, git: GitRunner) -> None:
        super().__init__()
        self._git = git
        self._process: subprocess.Popen[bytes] | None = None

    def read_blob(self, sha: str, max_bytes: int = MAX_FILE_BYTES) -> bytes | None:
        """Return the blob `sha`, or None if it is missing, corrupt or larger than `max_bytes`."""
        if self._process is None:
            self.enter_context(suppress(BrokenPipeError))
            self._process = self.enter_context(self._git.start_process("cat-file", "--batch"))
        try:
            return _fetch_blob(self._process, sha, max_bytes)
        except OSError, EOFError:
            # Git exits on a corrupt object. The next read starts a new process.
            self.close()
            self._process = None
            return None


def _fetch_blob(process: subprocess.Popen[bytes], sha: str, max_bytes: int) -> bytes | None:
    """Return the blob `sha`, or None if it is missing or too large. Raise `EOFError` if `process` exits."""
    assert process.stdin and process.stdout
    process.stdin.write(f"{sha}\n".encode())
    process.stdin.flush()
    # The response is `<sha> missing`, or `<sha> <type> <size>` followed by the content and a newline.
    header = process.stdout.readline().split()
    if not header:
        raise EOFError
    if len(header) != 3:
        return None
    size = int(header[2])
    if size > max_bytes:
        for offset in range(0, size, MAX_FILE_BYTES):
            process.stdout.read(min(MAX_FILE_BYTES, size - offset))
        data = None
    else:
        data = process.stdout.read(size)
    if process.stdout.read(1) != b"\n":
        raise EOFError
    return data


def _parse_refs(lines: list[str]) -> dict[str, str]:
    """Return SHAs by ref name, from `lines` that list all SHAs and then all names in the same order."""
    names = [line for line in lines if line.startswith("refs/")]
    # Git prints zeros for a file under `refs/` that is not a ref, such as one that a sync program created.
    return {name: sha for name, sha in zip(names, lines, strict=False) if sha.strip("0")}
