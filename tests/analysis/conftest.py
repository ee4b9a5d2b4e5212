"""Fixtures that turn a log into a `Run`."""

import json
from pathlib import Path

import pytest

from support.logs import ClaudeLog
from support.runs import make_view


@pytest.fixture
def load_run(runshelf):
    return lambda log: make_view(json.loads(runshelf("report", log.save(Path("logs"))).out))


@pytest.fixture
def log():
    return ClaudeLog().add_user("Go")
