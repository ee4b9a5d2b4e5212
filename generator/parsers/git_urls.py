"""Web URLs of repositories, commits and pull requests."""

import re

#: The length of the SHA prefix that identifies a commit in links and lookups.
SHORT_SHA_LENGTH = 7

#: Group 1 is the number of the pull request.
PULL_REQUEST_URL = re.compile(r"https?://[\w.:-]+(?:/[\w.-]+){2,9}/(?:pulls?|merge_requests|pull-requests)/(\d{1,9})")
_PULL_REQUEST_PATH = re.compile(r"(?:/-)?/(?:pulls?|merge_requests|pull-requests)/\d")
_REMOTE_URL = re.compile(
    r"(?:(?P<scheme>https?|ssh|git|git\+ssh)://(?:[^/]*@)?(?P<host>[\w.-]+)(?P<port>:\d{1,5})?/"
    r"|[\w.-]+@(?P<scp_host>[\w.-]+):/?)"
    r"(?P<path>[\w.~-]+(?:/[\w.~-]+){1,9}?)(?:\.git)?/?(?:[?#].*)?"
)
_SHA = re.compile(r"[0-9a-f]{7,64}")


def parse_repository_url(remote: str | None) -> str | None:
    """Return the web URL of the git remote `remote`, without credentials; None for a local path or an SSH alias."""
    match = _REMOTE_URL.fullmatch((remote or "").strip())
    if match is None:
        return None
    host = match["host"] or match["scp_host"]
    if "." not in host:
        return None
    if match["scheme"] in ("http", "https"):
        return f"{match['scheme']}://{host}{match['port'] or ''}/{match['path']}"
    return f"https://{host}/{match['path']}"


def parse_pull_request_number(url: str) -> int | None:
    """Return the number of the pull request at `url`, or None if `url` is not a pull request URL."""
    match = PULL_REQUEST_URL.match(url)
    return int(match[1]) if match else None


def parse_pull_request_repository(url: str) -> str | None:
    """Return the repository URL of the pull request at `url`, or None if `url` is not a pull request URL."""
    if not PULL_REQUEST_URL.match(url):
        return None
    return parse_repository_url(_PULL_REQUEST_PATH.split(url)[0])


def get_repository_name(url: str | None) -> str | None:
    """Return the last segment of the repository `url`, which a fork and a transfer to another owner preserve."""
    return url and url.rstrip("/").removesuffix(".git").rpartition("/")[2].lower()


def build_pull_request_url(repository: str | None, number: int) -> str | None:
    """Return the URL of the pull request `number` under the `repository` URL, or None without a repository."""
    if not repository:
        return None
    host = repository.partition("//")[2].partition("/")[0]
    path_segment = "-/merge_requests" if "gitlab" in host else "pull-requests" if "bitbucket" in host else "pull"
    return f"{repository.rstrip('/').removesuffix('.git')}/{path_segment}/{number}"


def build_commit_url(repository: str | None, sha: str) -> str | None:
    """Return the URL of commit `sha` under the `repository` URL; None without a repository or for an invalid SHA."""
    if not repository or not _SHA.fullmatch(sha):
        return None
    path_segment = "commits" if "//bitbucket.org/" in repository else "commit"
    return f"{repository.rstrip('/').removesuffix('.git')}/{path_segment}/{sha}"
