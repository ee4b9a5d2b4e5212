"""Exact search: a call, message or note matches if its text contains every term of the query, ignoring case."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise

from ..catalog.catalog import Catalog
from ..catalog.parts import PASSAGES, VOCABULARY
from ..catalog.passages import SearchPassage, split_words, unpack_passages
from ..catalog.records import Note
from ..catalog.sessions import PublishedSession
from ..common.errors import Refusal
from ..common.text import collapse_to_line
from ..reviews.index import open_reviews
from ..reviews.lookup import iter_matching_entries
from .results import SearchMatch, format_result_time

#: A query with more tokens is treated as a pasted command line, in which a dash starts an option.
_MAX_TOKENS_WITH_NEGATION = 6
_TOKEN_PATTERN = re.compile(r'(?<!\S)["“]([^"“”]+)["”](?!\S)|\S+')
_NEGATED_TERM_PATTERN = re.compile(r"-[^\W\d][\w./-]{2,}")
#: In an error message, a dash after one of these tokens starts an option.
_OPTION_INTRODUCTION_PATTERN = re.compile(r":$|^(?:flag|option|argument|switch)$")
_HOME_DIRECTORY_PATTERN = re.compile(
    r"(?<![\w.~-])(?:(?:[a-z]:|(?:/mnt)?/[a-z])?[/\\]+(?:home|users)[/\\]+[\w.-]+|/root(?=/))"
    r"|(?<![\w-])-(?:home|users)-\w+|(?<=pytest-of-)\w+"
)
#: Letters and digits that only ASCII has in any case. The lower case of U+0130 and U+212A has an `i` or a `k`.
_ASCII_FRAGMENT_PATTERN = re.compile(rb"[0-9a-hjl-z]+")
_MAX_LINE_LENGTH = 300
#: How many characters to show before a match that is far into a long line.
_CONTEXT_LENGTH = 80


class SearchQuery:
    """A parsed query of words, "phrases", -word and is:failed. scripts/search/query.js implements the same syntax."""

    def __init__(self, text: str) -> None:
        tokens = list(_TOKEN_PATTERN.finditer(text.lower()))
        self.requires_failure = any(token[0] == "is:failed" for token in tokens)
        self._negated_terms = []
        if len(tokens) <= _MAX_TOKENS_WITH_NEGATION:
            self._negated_terms = [
                token[1:]
                for previous, token in pairwise(["", *(token[0] for token in tokens)])
                if _NEGATED_TERM_PATTERN.fullmatch(token) and not _OPTION_INTRODUCTION_PATTERN.search(previous)
            ]
        operators = {"is:failed", *(f"-{term}" for term in self._negated_terms)}
        terms = [token[1] or token[0] for token in tokens if token[0] not in operators]
        if not (terms or self.requires_failure):
            raise Refusal(f'query "{text}" has no search term: add a word, a "phrase" or is:failed')
        directories = _HOME_DIRECTORY_PATTERN.findall(" ".join(terms))
        user_names = {re.sub(r".*[/\\]|^-\w+-", "", directory) for directory in directories}
        #: The spellings of each term: as given, and as screening may have stored it.
        self._terms = [_list_spellings(term, user_names) for term in terms]
        self._words = self._list_required_parts(lambda spelling: split_words(spelling.casefold()))
        #: What the bytes of every match contain, ignoring ASCII case.
        self.fragments = self._list_required_parts(
            lambda spelling: _ASCII_FRAGMENT_PATTERN.findall(spelling.encode(errors="replace"))
        )

    def can_match(self, vocabulary: bytes) -> bool:
        """Return whether a document with `vocabulary` could contain a match."""
        return all(word in vocabulary for word in self._words)

    def matches(self, passage: SearchPassage) -> bool:
        """Return whether `passage` satisfies the query."""
        if self.requires_failure and not passage.failed:
            return False
        text = passage.text.lower()
        has_all_terms = all(any(spelling in text for spelling in spellings) for spellings in self._terms)
        return has_all_terms and not any(term in text for term in self._negated_terms)

    def find_best_line(self, text: str) -> str:
        """Return the first line of `text` that contains the most terms, truncated around the match."""
        lines = [line for line in text.split("\n") if line.strip()] or [""]
        line = max(lines, key=self._count_terms)
        offsets = [line.lower().find(spelling) for spellings in self._terms for spelling in spellings]
        first_offset = min((offset for offset in offsets if offset >= 0), default=0)
        if len(line) > _MAX_LINE_LENGTH and first_offset > _CONTEXT_LENGTH:
            line = f"…{line[first_offset - _CONTEXT_LENGTH :]}"
        return collapse_to_line(line, _MAX_LINE_LENGTH)

    def _list_required_parts(self, split_spelling: Callable[[str], list[bytes]]) -> list[bytes]:
        """Return the parts that all spellings of a term have. The longest, and so the rarest, come first."""
        parts = set()
        for spellings in self._terms:
            parts |= set.intersection(*(set(split_spelling(spelling)) for spelling in spellings))
        return sorted(parts, key=len, reverse=True)

    def _count_terms(self, line: str) -> int:
        lowercase_line = line.lower()
        return sum(any(spelling in lowercase_line for spelling in spellings) for spellings in self._terms)


def _list_spellings(term: str, user_names: Iterable[str]) -> set[str]:
    """Return `term` as it is, with its home directories masked, and with `user_names` masked too."""
    without_home = without_user = _HOME_DIRECTORY_PATTERN.sub("~", term)
    for name in user_names:
        without_user = re.sub(rf"\b{re.escape(name)}\b", "[masked:user]", without_user)
    return {term, without_home, without_user}


def iter_matches(
    catalog: Catalog, sessions: Sequence[PublishedSession], page_notes: Iterable[Note], query_text: str
) -> Iterator[SearchMatch]:
    """Yield the matches of `query_text` in `page_notes`, then in each of `sessions`: its notes, then newest first.

    If the query names a pull request or a commit, its review comes first.
    """
    query = SearchQuery(query_text)
    yield from _iter_review_matches(catalog, sessions, query_text)
    for note in page_notes:
        if line := _search_note(query, note):
            yield SearchMatch(None, None, line, catalog.get_note_url(note), "note", None, failed=False)
    # The sessions of a thread repeat each other's passages, which are reported once.
    reported_keys: set[tuple[str, int, int]] = set()
    for session in sessions:
        session_id = session.entry.session_id
        for note in session.remarks.notes:
            if line := _search_note(query, note):
                yield SearchMatch(session_id, None, line, catalog.get_index_url(session), "note", None, failed=False)
        if query.requires_failure and not session.entry.counts.failures:
            continue
        if not query.can_match(catalog.read_part(VOCABULARY, session)):
            continue
        passages = unpack_passages(catalog.read_part(PASSAGES, session), query.fragments)
        session_keys = set()
        for passage in sorted(filter(query.matches, reversed(passages)), key=lambda passage: -passage.t_ms):
            key = (session.thread, passage.t_ms, hash(passage.text))
            session_keys.add(key)
            if key not in reported_keys:
                yield SearchMatch(
                    session=session_id,
                    span=passage.span,
                    text=query.find_best_line(passage.text),
                    page=catalog.get_page_url(session, passage.anchor),
                    kind=passage.kind,
                    time=format_result_time(passage.t_ms),
                    failed=passage.failed,
                )
        reported_keys |= session_keys


def _iter_review_matches(
    catalog: Catalog, sessions: Sequence[PublishedSession], reference: str
) -> Iterator[SearchMatch]:
    session_ids = {session.entry.session_id for session in sessions}
    for project, entry in iter_matching_entries(open_reviews(catalog), reference):
        if session_id := next(filter(session_ids.__contains__, entry.sessions), None):
            yield SearchMatch(
                session=session_id,
                span=entry.sessions[session_id],
                text=f"{entry.label} {entry.title}",
                page=catalog.get_review_url(project.name, entry.name),
                kind="commit" if entry.number is None else "pull request",
                time=format_result_time(entry.t_ms),
                failed=False,
            )


def _search_note(query: SearchQuery, note: Note) -> str | None:
    """Return the best line of the title, text and tags of `note`, or None if it does not match `query`."""
    text = "\n".join((note.title or "", note.text, *note.tags))
    return query.find_best_line(text) if query.matches(SearchPassage(0, None, "", "note", False, text)) else None
