"""The spellings of a home directory in one text."""

import pytest

from runshelf.config.settings import ScreeningSettings
from runshelf.screening import get_screener

from support.masking import mask_text

HOME_PATHS = [
    ("cd /home/pat/app; ls /Users/pat.", "cd ~/app; ls ~."),
    ("cat /root/.bashrc /srv/root/x", "cat ~/.bashrc /srv/root/x"),
    ("PATH=/bin:/home/pat/bin cc -I/home/pat/include", "PATH=/bin:~/bin cc -I~/include"),
    (r'"a\n/home/pat/b \/Users\/pat\/c"', r'"a\n~/b ~\/c"'),
    (r"C:\Users\pat\app C:\\Users\\pat\\app c:/users/pat/app", r"~\app ~\\app ~/app"),
    (r"C:\Users\Pat Doe\app", r"~\app"),
    (r"C:\Users\pat\_netrc", r"~\_netrc"),
    ("/mnt/c/Users/pat/app /c/Users/pat/app /var/home/pat/app", "~/app ~/app ~/app"),
    (r"\\wsl$\Ubuntu\home\pat\app", r"~\app"),
    ("file:///Users/pat/app file:///C:/Users/pat/app", "file://~/app file://~/app"),
    ("?dir=%2Fhome%2Fpat%2Fapp", "?dir=~%2Fapp"),
    ("/home/zoë/app", "~/app"),
    (r'\\?\C:\Users\PATDOE~1\app "C:\Users\Pat Doe"', r'\\?\~\app "~"'),
    ("/Volumes/Work/Users/pat/app /data/home/pat/app", "~/app ~/app"),
    ('/home/pat home/pat/app href="/home/pat/a.html"', '~ ~/app href="/~/a.html"'),
    ("/tmp/pytest-of-pat/0", "/tmp/pytest-of-~/0"),
    ("drwxr-xr-x@ 5 pat  staff 9 a\n-rw-r--r-- 1 pat pat 0 b", "drwxr-xr-x@ 5 ~  staff 9 a\n-rw-r--r-- 1 ~ ~ 0 b"),
    ("projects/-home-pat-app projects/C--Users-pat-app", "projects/~-app projects/~-app"),
    ("/Users/pat.doe/.claude/projects/-Users-pat-doe-app", "~/.claude/projects/~-app"),
    ("/home/pat a/home/pat/x a/home/news/x", "~ a/~/x a/home/news/x"),
    ("\x1b[35m/home/pat/app\x1b[0m", "\x1b[35m~/app\x1b[0m"),
]


@pytest.mark.parametrize(("text", "expected"), HOME_PATHS)
def test_home_directory_becomes_tilde(text, expected):
    assert mask_text(text) == expected


@pytest.mark.parametrize("text", [text for text, _ in HOME_PATHS])
def test_home_directory_is_not_a_credential(text):
    _, findings = get_screener(ScreeningSettings()).mask_text(text)
    assert not any(finding.is_credential for finding in findings)
