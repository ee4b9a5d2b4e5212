"""Resolving references by ID: parent links, and ID prefixes given by the user."""

from collections.abc import Callable, Hashable, Mapping, Sequence

from ..common.errors import Refusal, SessionNotFoundError


def build_forest[Key: Hashable](parents: Mapping[Key, Key | None]) -> dict[Key, tuple[Key | None, int]]:
    """Return the parent and the depth of each key of `parents`, with parents before their children.

    A key becomes a root if its parent is missing from `parents`, or if its parent link closes a cycle.
    """
    forest: dict[Key, tuple[Key | None, int]] = {}
    for start in parents:
        ancestors: dict[Key, None] = {}
        key: Key | None = start
        while key is not None and key in parents and key not in forest and key not in ancestors:
            ancestors[key] = None
            key = parents[key]
        parent, depth = (key, forest[key][1] + 1) if key is not None and key in forest else (None, 0)
        for ancestor in reversed(ancestors):
            forest[ancestor] = (parent, depth)
            parent, depth = ancestor, depth + 1
    return forest


def find_by_id_prefix[Session](sessions: Sequence[Session], prefix: str, get_id: Callable[[Session], str]) -> Session:
    """Return the session whose ID equals `prefix`, or else the only one whose ID starts with it.

    Raises `SessionNotFoundError` if none matches, and `Refusal` if several do.
    """
    exact_matches = [session for session in sessions if get_id(session) == prefix]
    matches = exact_matches or [session for session in sessions if get_id(session).startswith(prefix)]
    if not matches:
        raise SessionNotFoundError(f"no session's id starts with {prefix}")
    if len(matches) > 1:
        raise Refusal(f"several sessions' ids start with {prefix}: {', '.join(map(get_id, matches[:5]))}")
    return matches[0]
