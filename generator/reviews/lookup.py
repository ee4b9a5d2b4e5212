"""Finding the review that a user names: among the stored changes, or else by reading the checkout."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ..catalog.catalog import Catalog
from ..common.errors import Refusal
from ..parsers.git_urls import PULL_REQUEST_URL
from ..projects.paths import get_project_name
from ..projects.repositories import find_repository_root
from .index import ProjectReviews, ReviewEntry, open_reviews
from .model import Review

#: `#12` (group 1), or a SHA, alone or at the end of a commit's URL (group 2).
_REFERENCE = re.compile(r"[#!](\d{1,9})|(?:https?://\S+/commits?/)?([0-9a-f]{7,64})(?:[/?#]\S*)?")


class FoundReview(NamedTuple):
    """A review, and whether the archive has a page for it."""

    review: Review
    has_page: bool


def iter_matching_entries(
    projects: dict[str, ProjectReviews], reference: str
) -> Iterator[tuple[ProjectReviews, ReviewEntry]]:
    """Yield the reviews of `projects` that `reference` names. It is `#12`, a SHA, or the URL of either."""
    reference = reference.strip().lower()
    match = _REFERENCE.fullmatch(reference)
    url_match = None if match else PULL_REQUEST_URL.match(reference)
    if not (match or url_match):
        return
    for project in projects.values():
        for entry in project.summary.entries:
            if url_match:
                is_match = (entry.url or "").lower() == url_match[0]
            elif match and match[1]:
                is_match = entry.number == int(match[1])
            else:
                is_match = any(match and match[2].startswith(sha[: len(match[2])]) for sha in entry.shas)
            if is_match:
                yield project, entry


def find_review(catalog: Catalog, target: str, checkout: Path | None) -> FoundReview:
    """Return the review of `target`: `#12`, a commit, a range `A..B`, or the URL of a pull request or a commit.

    `checkout` is the one that the user named, if any; the default is the current directory. Raises `Refusal` if no
    published run led to the change.
    """
    if checkout and not checkout.is_dir():
        raise Refusal(f"{checkout}: the checkout is not a directory")
    projects = open_reviews(catalog)
    matches = list(iter_matching_entries(projects, target))
    own_project = _find_checkout_project(catalog, projects, checkout or Path(), is_named=checkout is not None)
    matches = [match for match in matches if match[0] is own_project] or matches
    if len({project for project, _ in matches}) > 1:
        names = ", ".join(sorted({project.name for project, _ in matches}))
        raise Refusal(f"{target}: matches a change in each of the projects {names}; name its checkout with -p")
    # A project's own pull request precedes one with the same number in another repository.
    entry = min((entry for _, entry in matches), key=lambda entry: len(entry.name), default=None)
    stored = FoundReview(matches[0][0].get_review(entry.name), has_page=True) if entry else None

    is_pull_request = target.startswith(("#", "!")) or PULL_REQUEST_URL.match(target) is not None
    is_final = entry is not None and is_pull_request and (entry.state == "merged" or not entry.name.startswith("pr-"))
    is_same_project = own_project is not None and (not matches or matches[0][0] is own_project)
    if own_project and is_same_project and not is_final:
        if is_pull_request:
            number = entry.number if entry else _parse_number(target)
            found = _read_pull_request(catalog, own_project, checkout or Path(), number)
        else:
            found = _read_revision(catalog, own_project, checkout or Path(), target)
        if found:
            return found
    if stored:
        return stored
    hint = "" if checkout or own_project else "; name its checkout with -p"
    raise Refusal(f"{target}: no published run is known to have led to this change{hint}")


def _parse_number(target: str) -> int | None:
    return int(target[1:]) if _REFERENCE.fullmatch(target) else None


def _find_checkout_project(
    catalog: Catalog, projects: dict[str, ProjectReviews], checkout: Path, *, is_named: bool
) -> ProjectReviews | None:
    """Return the project with the name of the repository at `checkout`, or else the only one if `is_named`."""
    root = find_repository_root(checkout.resolve())
    if root is None:
        return None
    project = projects.get(catalog.settings.resolve_project_alias(get_project_name(root)))
    return project or (next(iter(projects.values())) if is_named and len(projects) == 1 else None)


def _read_pull_request(
    catalog: Catalog, project: ProjectReviews, checkout: Path, number: int | None
) -> FoundReview | None:
    from .discovery import open_change_reader

    name = f"pr-{number}"
    with open_change_reader(checkout, project.runs, catalog.screening) as reader:
        if reader is None or number is None:
            return None
        commit_range = reader.find_ranges().get(name) or reader.finder.merged_pull_requests.get(number)
        if commit_range is None:
            return None
        change = reader.read_change(commit_range)
    builder = project.create_builder(project.stored_changes | {name: change})
    if name not in builder.groups:
        return None
    return FoundReview(builder.build_review(builder.groups[name]), has_page=name in project.builder.groups)


def _read_revision(catalog: Catalog, project: ProjectReviews, checkout: Path, revision: str) -> FoundReview | None:
    from .discovery import open_change_reader

    match = _REFERENCE.fullmatch(revision)
    with open_change_reader(checkout, project.runs, catalog.screening) as reader:
        commit_range = reader.resolve_range(match[2] if match else revision) if reader else None
        if reader is None or commit_range is None:
            return None
        for name, stored in project.stored_changes.items():
            is_same_diff = (stored.parent, stored.head) == (commit_range.parent, commit_range.head.sha)
            if is_same_diff and name in project.builder.groups:
                return FoundReview(project.get_review(name), has_page=True)
        change = reader.read_change(commit_range)
    name = "range" if ".." in revision else f"commit-{change.head}"
    builder = project.create_builder(project.stored_changes | {name: change}, exclusive_name=name)
    if name not in builder.groups:
        raise Refusal(f"{revision}: no published run is known to have led to this change")
    return FoundReview(builder.build_review(builder.groups[name]), has_page=False)
