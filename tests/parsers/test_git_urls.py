import pytest

from runshelf.parsers.git_urls import build_commit_url, parse_pull_request_repository, parse_repository_url

SHA = "abc1234" + "0" * 33


@pytest.mark.parametrize(
    ("repository", "sha", "expected"),
    [
        ("https://forge.example/o/r.git", SHA, f"https://forge.example/o/r/commit/{SHA}"),
        ("https://bitbucket.org/o/r/", SHA, f"https://bitbucket.org/o/r/commits/{SHA}"),
        ("https://forge.example/o/r", "../../x", None),
        (None, SHA, None),
    ],
)
def test_commit_url_requires_a_repository_and_a_valid_sha(repository, sha, expected):
    assert build_commit_url(repository, sha) == expected


@pytest.mark.parametrize(
    ("remote", "expected"),
    [
        ("git@forge.example:o/r.git", "https://forge.example/o/r.git"),
        ("ssh://git@forge.example:2222/o/r.git", "https://forge.example/o/r.git"),
        ("http://user:password@forge.example:8080/o/r/", "http://forge.example:8080/o/r"),
        ("git@alias:o/r.git", None),
        ("/srv/git/r.git", None),
        (None, None),
    ],
)
def test_remote_is_converted_to_a_web_url_without_credentials(remote, expected):
    assert parse_repository_url(remote) == expected


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://forge.example/o/r/pull/12", "https://forge.example/o/r"),
        ("https://forge.example/group/o/r/-/merge_requests/3", "https://forge.example/group/o/r"),
        ("https://forge.example/o/r/issues/12", None),
    ],
)
def test_repository_is_derived_from_a_pull_request_url(url, expected):
    assert parse_pull_request_repository(url) == expected
