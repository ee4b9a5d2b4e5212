"""Checks one output file. Its links are only collected, because verifying them requires the whole site."""

import posixpath
import re
from functools import lru_cache, partial
from html import unescape
from pathlib import Path
from urllib.parse import unquote

from msgspec import Struct

from ..common.errors import Refusal
from ..common.json_io import decode_text, parse_json
from ..common.text import escape_control_characters
from ..config.settings import ScreeningSettings
from ..rendering.chunks import PART_SEPARATOR
from ..rendering.csp import find_markup_violations, get_link_url, get_url_scheme
from ..rendering.finalize import (
    CIPHERTEXT_TYPE,
    PACKED_SCRIPT_ID,
    PACKED_STYLE_ID,
    CspHashes,
    compute_csp_hash,
    expand_style,
    read_csp_hashes,
)
from ..rendering.html_parser import HtmlTag, ParsedHtml, parse_html
from ..rendering.packing import GZIP_TYPE, ZSTD_TYPE, unpack_element
from ..schema.document import MAX_DOCUMENT_BYTES
from ..screening.cache import VerdictCache, get_or_compute_verdict
from ..screening.checksum import has_valid_checksum
from ..screening.masks import EMAIL, HOME, IP_ADDRESS, USER_NAME
from ..site.output import MANIFEST_NAME
from .policy import find_policy_violations, get_asset_tags
from .secrets import RemainingSecrets, find_secrets_in_data, find_secrets_in_html
from .violations import CheckName, Violation

#: A browser resolves a path that starts with one of these against the root of the host.
ROOT_PREFIXES = ("/", "\\")
#: A download that is derived from the same document as the page `<stem>.html`, and has no checksum of its own.
_DERIVED_DOWNLOAD = re.compile(r"(?P<stem>.+)\.(?:otlp\.json|chrome\.json|md)")
_CIPHERTEXT_START_TAG = f'<script type="{CIPHERTEXT_TYPE}"'.encode()
_SEARCH_PAGE_PREFIX = "search"
_CALL_LINK = re.compile(r'<button data-do="link" data-i="(\d+)"')
_PERSONAL_DATA_WARNINGS: dict[str, tuple[CheckName, str]] = {
    HOME: ("home", "contains the path of a home directory"),
    EMAIL: ("personal", "contains an e-mail address"),
    USER_NAME: ("personal", "contains a user name"),
    IP_ADDRESS: ("personal", "contains the IP address of an ssh target"),
}


class InspectedFile(Struct):
    """The result of checking one file."""

    name: str
    is_page: bool = False
    is_encrypted: bool = False
    violations: list[Violation] = []
    #: The relative URLs, each with the result of `_resolve_link`.
    links: dict[str, str] = {}
    #: The IDs that a URL fragment can name. None if the file is not a page, or if its script reads the fragment.
    element_ids: frozenset[str] | None = None


def inspect_file(root: Path, settings: ScreeningSettings, name: str) -> InspectedFile:
    """Check the file `name` in the directory `root`, or return its cached result. A read error is a violation."""
    try:
        data = (root / name).read_bytes()
        source_page = _read_source_page(root, name)
    except OSError as error:
        return InspectedFile(name, violations=[Violation(name, "file", f"cannot be read: {error.strerror}")])
    key_id = None
    if _CIPHERTEXT_START_TAG in data:
        from ..rendering.encryption import derive_key_id

        # This raises for a missing passphrase, which is an error of the command and not of this file.
        key_id = derive_key_id(data)
    inspect = partial(_inspect_content, name, data, source_page, settings, is_encrypted=key_id is not None)
    return get_or_compute_verdict(name, (data, source_page, (key_id or "").encode()), settings, InspectedFile, inspect)


def _inspect_content(
    name: str, data: bytes, source_page: bytes, settings: ScreeningSettings, *, is_encrypted: bool
) -> InspectedFile:
    inspector = _FileInspector(name, settings)
    # A file name is a slug of an ID or of a project name, which may look random.
    inspector.report_secrets(find_secrets_in_data(name, settings, is_screened=True), "its name")
    if is_encrypted:
        page = inspector.inspect_wrapper(data)
        if page is None:
            return inspector.result
        data = page
    inspector.is_screened = has_valid_checksum(data) or name == MANIFEST_NAME or has_valid_checksum(source_page)
    text = decode_text(data, "replace")
    if name.lower().endswith((".html", ".htm")) or data[:14].lower() == b"<!doctype html":
        inspector.inspect_page(text)
    elif name.lower().endswith((".xml", ".svg")):
        inspector.report_secrets(inspector.search_html(parse_html(text)), "its text")
    else:
        inspector.inspect_data(text, "its text")
    return inspector.result


class _FileInspector:
    """Collects the violations of one file in `result`. Each `location` names a part of the file in messages."""

    def __init__(self, name: str, settings: ScreeningSettings) -> None:
        self.result = InspectedFile(name)
        #: Whether the file is known to be rendered from screened documents.
        self.is_screened = False
        self._settings = settings

    def add_violation(self, check: CheckName, message: str) -> None:
        self.result.violations.append(Violation(self.result.name, check, message))

    def report_secrets(self, secrets: RemainingSecrets, location: str) -> None:
        for kind, prefix in secrets.prefixes_by_kind.items():
            position = f" after `{prefix}`" if prefix else ""
            self.add_violation("secret", f"{location} contains a secret ({kind}){position}")
        for kind in secrets.personal_kinds:
            self.add_violation(*_PERSONAL_DATA_WARNINGS[kind])

    def search_html(self, html: ParsedHtml) -> RemainingSecrets:
        return find_secrets_in_html(html, self._settings, is_screened=self.is_screened)

    def inspect_wrapper(self, wrapper: bytes) -> bytes | None:
        """Check the wrapper of an encrypted page, and return that page, or None if it cannot be decrypted."""
        from ..rendering.encryption import decrypt_page

        self.result.is_page = self.result.is_encrypted = True
        try:
            page = decrypt_page(wrapper)
        except Refusal as error:
            self.add_violation("encryption", str(error))
            return None
        # The wrapper is built-in text, which the site's own `patterns` and `literals` must not match.
        wrapper_inspector = _FileInspector(self.result.name, ScreeningSettings())
        wrapper_inspector.is_screened = True
        wrapper_inspector.inspect_page(decode_text(wrapper, "replace"), read_csp_hashes(page))
        self.result.violations += wrapper_inspector.result.violations
        return page

    def inspect_page(self, text: str, inner_hashes: CspHashes | None = None) -> None:
        # Git may have converted the line endings. A browser normalizes them before it computes a hash.
        page = self._inspect_html(text.replace("\r\n", "\n"), "its text")
        self.result.is_page = True
        tags = list(page.tags.values())
        style_tag, script_tag = _find_packed_asset(tags, PACKED_STYLE_ID), _find_packed_asset(tags, PACKED_SCRIPT_ID)
        if style_tag and script_tag:
            tags.remove(style_tag)
            tags.remove(script_tag)
            inline_style = next((tag.body for tag in tags if tag.name == "style"), "")
            inner_hashes = self._inspect_packed_assets(style_tag, script_tag, inline_style)
        for message in find_policy_violations(page, inner_hashes or CspHashes()):
            self.add_violation("policy", message)
        asset_tags = get_asset_tags(tags)
        if not any(tag.name == "script" for tag in asset_tags):
            self.result.element_ids = frozenset(tag.attributes["id"] for tag in tags if "id" in tag.attributes)
        for tag in asset_tags:
            self.report_secrets(_search_asset(tag.body, self._settings.allow), f"its {tag.name}")
        data_tags = [tag for tag in tags if tag.is_data and tag.attributes["type"] != CIPHERTEXT_TYPE]
        chunk_tags = []
        for tag in data_tags:
            if tag.attributes["type"] in (GZIP_TYPE, ZSTD_TYPE):
                chunk_tags.append(tag)
            else:
                self.inspect_data(tag.body, "its embedded data")
        if chunk_tags and self.result.name.startswith(_SEARCH_PAGE_PREFIX):
            self._inspect_search_chunks(chunk_tags)
        else:
            for tag in chunk_tags:
                self._inspect_chunk(tag)

    def inspect_data(self, text: str, location: str) -> None:
        """Search `text`. JSON is parsed first, because its escapes would hide secrets."""
        try:
            data = parse_json(text.encode())
        except Refusal:
            # Adjacent lines of a Markdown download can come from different calls.
            data = text.split("\n") if self.is_screened else text
        self.report_secrets(find_secrets_in_data(data, self._settings, is_screened=self.is_screened), location)

    def _inspect_html(self, text: str, location: str) -> ParsedHtml:
        html = parse_html(text)
        tags = html.tags.values()
        for message in find_markup_violations(tags):
            self.add_violation("resource", message)
        for tag in tags:
            if (url := get_link_url(tag)) is not None and not get_url_scheme(url):
                self.result.links[url] = _resolve_link(self.result.name, url)
        if _has_control_characters(html):
            self.add_violation("text", f"{location} contains a raw control, direction or invisible character")
        secrets = self.search_html(html)
        if secrets.prefixes_by_kind and PART_SEPARATOR in text:
            reported_kinds = self._report_secrets_by_call(text)
            for kind in reported_kinds:
                secrets.prefixes_by_kind.pop(kind, None)
        self.report_secrets(secrets, location)
        return html

    def _report_secrets_by_call(self, chunk_html: str) -> set[str]:
        """Report the secrets that lie inside a single call's row, with that call's link. Returns their kinds."""
        reported_kinds: set[str] = set()
        for row in chunk_html.split(PART_SEPARATOR):
            if call_link := _CALL_LINK.search(row):
                secrets = self.search_html(parse_html(row))
                self.report_secrets(secrets, f"the call at #trace:{call_link[1]}")
                reported_kinds.update(secrets.prefixes_by_kind)
        return reported_kinds

    def _inspect_packed_assets(self, style_tag: HtmlTag, script_tag: HtmlTag, inline_style: str) -> CspHashes:
        """Search the compressed style and script of a page with `inline_style`, and return their hashes."""
        style_data = unpack_element(ZSTD_TYPE, style_tag.body, MAX_DOCUMENT_BYTES)
        script_data = unpack_element(ZSTD_TYPE, script_tag.body, MAX_DOCUMENT_BYTES)
        style = expand_style(style_data, inline_style) if style_data else None
        if style is None or script_data is None:
            self.add_violation("file", "its compressed style and script are damaged")
            return CspHashes()
        script = script_data.decode(errors="replace")
        self.report_secrets(_search_asset(style, self._settings.allow), "its style")
        self.report_secrets(_search_asset(script, self._settings.allow), "its script")
        return CspHashes((compute_csp_hash(style),), (compute_csp_hash(script),))

    def _inspect_search_chunks(self, tags: list[HtmlTag]) -> None:
        """Inspect the chunks `tags` or use their cached verdicts. A new session changes only those of one segment."""

        def inspect_chunk(tag: HtmlTag) -> InspectedFile:
            inspector = _FileInspector(self.result.name, self._settings)
            inspector.is_screened = self.is_screened
            inspector._inspect_chunk(tag)
            return inspector.result

        verdicts = VerdictCache(f"{self.result.name}\0chunks", self._settings, InspectedFile)
        for tag in tags:
            inputs = (tag.body.encode(), repr((tag.attributes, self.is_screened)).encode())
            result = verdicts.get_or_compute(inputs, partial(inspect_chunk, tag))
            self.result.violations += result.violations
            self.result.links |= result.links
        verdicts.save()

    def _inspect_chunk(self, tag: HtmlTag) -> None:
        """Inspect a compressed element, which contains a download, HTML, JSON or the terms of the search index."""
        location = "a compressed chunk"
        data = unpack_element(tag.attributes["type"], tag.body, MAX_DOCUMENT_BYTES)
        if data is None:
            self.add_violation("file", f"{location} is damaged, too large to check, or from an earlier release")
            return
        text = data.decode(errors="replace")
        if tag.attributes.get("id") == "file":
            self.inspect_data(text, "its download")
        elif text.lstrip().startswith("<"):
            if get_asset_tags(self._inspect_html(text, location).tags.values()):
                self.add_violation("policy", f"{location} contains a script or a style, which a browser will block")
        elif text.startswith(("{", "[")):
            self.inspect_data(text, location)
        elif not self.is_screened:
            # Search terms are lower-cased fragments of words, so in a screened build no match among them is a string
            # of a document. Fragments of paths resemble home directories, so only credentials are reported.
            secrets = find_secrets_in_data(text, self._settings, is_screened=False)
            self.report_secrets(secrets._replace(personal_kinds=set()), location)


def _read_source_page(root: Path, name: str) -> bytes:
    """Return the page that the trace or Markdown download `name` belongs to; empty for any other file."""
    download = _DERIVED_DOWNLOAD.fullmatch(name)
    if download is None:
        return b""
    page_path = root / f"{download['stem']}.html"
    return page_path.read_bytes() if page_path.is_file(follow_symlinks=False) else b""


def _resolve_link(page_name: str, url: str) -> str:
    """Return the path that the relative `url` names on the page `page_name`. It keeps a leading slash or backslash."""
    path = unquote(url.partition("#")[0].partition("?")[0])
    if path.startswith(ROOT_PREFIXES):
        return path
    return posixpath.normpath(posixpath.join(posixpath.dirname(page_name), path)) if path else page_name


def _find_packed_asset(tags: list[HtmlTag], element_id: str) -> HtmlTag | None:
    attributes = {"type": ZSTD_TYPE, "id": element_id}
    return next((tag for tag in tags if tag.is_data and tag.attributes == attributes), None)


def _has_control_characters(html: ParsedHtml) -> bool:
    attribute_values = (value for tag in html.tags.values() for value in tag.attributes.values())
    # A character reference never spans a tag, so the texts are unescaped before they are joined.
    texts = [unescape(part) if "&" in part else part for part in html.parts[::2]]
    text = " ".join(("".join(texts), *attribute_values)).replace("\r\n", "\n")
    return escape_control_characters(text) != text


@lru_cache(32)
def _search_asset(source: str, allow: tuple[str, ...]) -> RemainingSecrets:
    """Search a style or a script, without `screen.patterns` and `screen.literals`, which could match any code."""
    return find_secrets_in_data(source, ScreeningSettings(allow=allow), is_screened=False)
