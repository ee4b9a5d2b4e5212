"""Detection of mistyped session exclusions, shared by every command that stores, prints or publishes sessions.

An entry that resembles no session is valid, because `import` does not store excluded sessions. An entry is mistyped if
it matches no session ID but clearly refers to one.
"""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from ..common.errors import Refusal
from .settings import UUID_PATTERN, WILDCARD_PATTERN, Settings, get_id_spellings

#: The shortest UUID prefix that users typically pass to `--session`.
_MIN_UUID_PREFIX_LENGTH = 4
#: The length to which `runshelf list` abbreviates IDs.
_ABBREVIATED_ID_LENGTH = 8
#: Characters that surround an ID in a path, a URL, an `ID:SPAN` reference or a list.
_SEPARATOR_PATTERN = r"[/\\:#,;\s]+"


def validate_exclusions(settings: Settings, session_ids: Iterable[str] = ()) -> None:
    """Raise `Refusal` if an entry of `exclude.sessions` is a mistyped reference to a session.

    `session_ids` are the unscreened IDs of the sessions that the command is about to store or print. UUIDs in the names
    of stored files are checked too; no document is opened.
    """
    if not settings.exclude.sessions:
        return
    all_ids = {*session_ids, *_iter_stored_uuids(Path(settings.content))}
    reject_mistyped_ids(
        describe_excluded_ids(settings),
        valid_names={spelling for session_id in all_ids for spelling in get_id_spellings(session_id)},
        included_ids=[session_id for session_id in all_ids if not settings.exclude.is_excluded(session_id)],
    )


def describe_excluded_ids(settings: Settings) -> dict[str, str]:
    """Map each entry of `exclude.sessions` to the phrase that locates it in an error message."""
    return dict.fromkeys(settings.exclude.sessions, "site.toml: exclude.sessions entry")


def reject_mistyped_ids(
    locations: Mapping[str, str], *, valid_names: Collection[str], included_ids: Iterable[str]
) -> None:
    """Raise `Refusal` for the first excluded name that is a pattern or a near miss of one of `included_ids`.

    `locations` maps each excluded name to where it was written. `valid_names` are all the spellings of existing
    sessions. `included_ids` are the sessions that no rule excludes.
    """
    unmatched_names = sorted(name for name in locations if name not in valid_names)
    if not unmatched_names:
        return
    sorted_ids = sorted((session_id.lower(), session_id) for session_id in included_ids)
    for name in unmatched_names:
        problem = f'{locations[name]} "{name}" matches no session ID'
        if re.search(WILDCARD_PATTERN, name):
            raise Refusal(f"{problem}; patterns are not supported here")
        for fragment in _iter_id_fragments(name):
            index = bisect_left(sorted_ids, (fragment, ""))
            if index < len(sorted_ids) and _is_near_miss(fragment, sorted_ids[index][0]):
                raise Refusal(f'{problem}; did you mean "{sorted_ids[index][1]}"?')


def _iter_id_fragments(name: str) -> Iterator[str]:
    """Yield the lowercase substrings of `name` that may be an ID copied from a path, a URL or a listing."""
    text = re.sub(r"(?:\.jsonl?(?:\.zst)?|\.\.\.|…)$", "", name.strip().lower())
    yield text
    yield from filter(None, re.split(_SEPARATOR_PATTERN, text))
    yield from re.findall(UUID_PATTERN, text)


def _is_near_miss(fragment: str, session_id: str) -> bool:
    """Return whether `fragment` equals or abbreviates `session_id`. Both are lowercase."""
    if not session_id.startswith(fragment):
        return False
    remainder = session_id.removeprefix(fragment)
    if not remainder:
        return True
    if re.fullmatch(UUID_PATTERN, session_id):
        return len(fragment) >= _MIN_UUID_PREFIX_LENGTH
    # Other IDs can be prefixes of one another ("run1" and "run10"), so only a clear abbreviation counts.
    return len(fragment) == _ABBREVIATED_ID_LENGTH and len(remainder) >= _ABBREVIATED_ID_LENGTH


def _iter_stored_uuids(content_directory: Path) -> Iterator[str]:
    """Yield the UUIDs that start the names of the files that `import` stored in `content_directory`."""
    for path in content_directory.glob("*/*.json"):
        if match := re.match(UUID_PATTERN, path.name):
            yield match[0]
