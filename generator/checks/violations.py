"""The result of `runshelf check`. The field names are the keys of its `--json` output."""

from typing import Literal

from msgspec import Struct

CheckName = Literal["policy", "resource", "link", "secret", "home", "personal", "text", "size", "file", "encryption"]
#: A violation of one of these checks is always a warning.
WARNING_CHECKS = ("home", "personal")


class Violation(Struct, frozen=True, order=True):
    """One problem in one file."""

    #: The file's path, relative to the checked directory.
    file: str
    check: CheckName
    message: str


class OutputCheckResult(Struct):
    """The totals and the violations of one run."""

    files: int
    pages: int
    bytes: int
    #: The violations that make the command fail.
    faults: list[Violation]
    #: The violations that are only reported.
    warnings: list[Violation]
