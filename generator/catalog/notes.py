"""Notes: Markdown files with optional TOML front matter between `+++` lines."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from msgspec import Struct, structs

from ..analysis.history_records import hash_name
from ..common.cache import compute_cache_key
from ..common.errors import Refusal, prefix_errors
from ..common.filesystem import make_safe_name
from ..common.json_io import decode_text_strictly
from ..config.settings import (
    ExclusionSettings,
    NonEmptyString,
    ScreeningSettings,
    convert_table,
    get_id_spellings,
    parse_toml,
    reject_unknown_keys,
)
from .records import Note

_FRONT_MATTER_PATTERN = r"\s*\+\+\+[ \t]*\n(.*?)^[ \t]*\+\+\+[ \t]*$"
# YAML or undelimited front matter. If it were published as prose, a draft's session would be published too.
_MALFORMED_FRONT_MATTER_PATTERN = r"\s*(?:---\s*(?:#.*\n\s*)*[\w\"'-]+\s*[:=]|(?:title|session|tags|draft)\s*=)"
_MISPLACED_DRAFT_PATTERN = r"(?im)^[ \t]*draft[ \t]*[:=][ \t]*[\"']?(?:true|yes)\b"
_CODE_FENCE_PATTERN = r"(?ms)^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)"
_HEADING_PATTERN = r"\s*# +(\S.*)"
#: A session's name in a URL: the directory of its pages, or the stem of its document or note.
_LINKED_NAME_PATTERN = r"(?<=sessions/)[\w.-]*\w|(?<=[/(< ])[\w-]+(?=\.(?:jsonl?|md)\b)"
_EXCLUDED_ID_PLACEHOLDER = "unpublished"


class FrontMatter(Struct):
    """The keys that a note's front matter may have."""

    title: NonEmptyString | None = None
    session: NonEmptyString | None = None
    tags: tuple[NonEmptyString, ...] = ()
    draft: bool = False


def read_notes(
    paths: Iterable[Path], content: Path, screening: ScreeningSettings | None, cached_notes: dict[str, Note]
) -> Iterator[tuple[str, Path, Note]]:
    """Yield the cache key, path and screened note of each of `paths`, which are under the directory `content`.

    A note whose key is in `cached_notes` is not parsed again. An unreadable note raises `Refusal`, because it may be
    the draft that excludes a session.
    """
    for path in paths:
        name = os.fsencode(path.relative_to(content).with_suffix("").as_posix()).decode(errors="replace")
        with prefix_errors(path):
            data = path.read_bytes()
            key = compute_cache_key(name, data)
            note = cached_notes.get(key) or _parse_note(name, data, screening)
        yield key, path, note


def _parse_note(name: str, data: bytes, screening: ScreeningSettings | None) -> Note:
    from .masking import mask_texts

    front_matter, text = _split_front_matter(re.sub(r"\r\n?", "\n", decode_text_strictly(data)))
    if not front_matter.draft and re.search(_MISPLACED_DRAFT_PATTERN, re.sub(_CODE_FENCE_PATTERN, "", text)):
        raise Refusal("`draft` must be TOML between two lines that hold only +++, at the very top of the file")
    title = front_matter.title
    if title is None and not front_matter.session and (heading := re.match(_HEADING_PATTERN, text)):
        title, text = heading[1].rstrip("# "), text[heading.end() :]
    texts = {"file name": name, "title": title or "", "text": text.strip("\n")}
    texts |= {f"tags[{index}]": tag for index, tag in enumerate(front_matter.tags)}
    (name, title, text, *tags), mask_summary = mask_texts(texts, screening)
    return Note(name, title or None, text, tuple(tags), front_matter.draft, front_matter.session, mask_summary)


def _split_front_matter(text: str) -> tuple[FrontMatter, str]:
    if match := re.match(_FRONT_MATTER_PATTERN, text, re.DOTALL | re.MULTILINE):
        # The padding makes the line number in a TOML error match the file.
        padding = "\n" * text.count("\n", 0, match.start(1))
        table = parse_toml((padding + match[1]).encode())
        reject_unknown_keys(table, FrontMatter)
        return convert_table(table, FrontMatter), text[match.end() :]
    if text.lstrip().startswith("+++") or re.match(_MALFORMED_FRONT_MATTER_PATTERN, text):
        raise Refusal("front matter must be TOML between two lines that hold only +++")
    return FrontMatter(), text


class ExcludedLinkRemover:
    """Replaces the IDs of excluded sessions in the links of notes with a placeholder."""

    def __init__(self, exclusions: ExclusionSettings, excluded_ids: Iterable[str], id_hashes: Collection[str]) -> None:
        """`excluded_ids` are excluded sessions that are stored; `id_hashes` identify those that are not."""
        self._exclusions = exclusions
        self._id_hashes = id_hashes
        self._ids_by_safe_name = {make_safe_name(name): name for name in (*exclusions.sessions, *excluded_ids)}

    def remove_links(self, note: Note) -> Note:
        """Return `note` without the IDs of the excluded sessions that it links to."""
        if not (self._exclusions or self._ids_by_safe_name):
            return note
        names = {name for name in re.findall(_LINKED_NAME_PATTERN, note.text) if self._is_excluded(name)}
        if not names:
            return note

        def replace_name(match: re.Match[str]) -> str:
            return _EXCLUDED_ID_PLACEHOLDER if match[0] in names else match[0]

        text = re.sub(_LINKED_NAME_PATTERN, replace_name, note.text)
        # A link's text is often the ID too. Only UUIDs are replaced there, since other IDs could be ordinary words.
        for name in sorted(names):
            spellings = get_id_spellings(self._ids_by_safe_name.get(name, name))
            if len(spellings) > 1:
                text = re.sub(rf"\b(?:{'|'.join(spellings)})\b", _EXCLUDED_ID_PLACEHOLDER, text)
        return structs.replace(note, text=text)

    def _is_excluded(self, name: str) -> bool:
        is_listed = name in self._ids_by_safe_name or self._exclusions.is_excluded(name)
        return is_listed or hash_name(name) in self._id_hashes
