"""Turns markup into a finished page: minified, with inline assets and a Content Security Policy (CSP) for them."""

import hashlib
import re
from base64 import b64encode
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache

import minify_html
import msgspec

from ..common.errors import Refusal
from ..common.json_io import serialize_json
from ..common.text import escape_control_characters
from .packing import build_zstd_element

#: The media type of the inert element that contains an encrypted page.
CIPHERTEXT_TYPE = "application/x-runshelf-encrypted"
#: The IDs of the elements that contain `PageAssets.packed`. `expand_style` reads the content of the first.
PACKED_STYLE_ID = "packed-style"
PACKED_SCRIPT_ID = "packed-script"

_HEAD_START_TAG = re.compile(r"<head(?:\s[^>]*)?>")
_POLICY = re.compile(rb'<meta http-equiv="Content-Security-Policy" content="([^"]*)"')
#: All pages have the same packed script, which is compressed only once.
_SCRIPT_COMPRESSION_LEVEL = 19


class ThemeError(Refusal):
    """An error in the theme, not in any document."""


@dataclass(frozen=True)
class PageAssets:
    """The style and the script of a page, exactly as they are inlined and hashed."""

    style: str
    script: str = ""
    #: The assets that `script`, which is then scripts/loader.js, unpacks and installs.
    packed: PageAssets | None = None


@dataclass(frozen=True)
class CspHashes:
    """The hashes that a Content Security Policy allows, as source expressions."""

    styles: tuple[str, ...] = ()
    scripts: tuple[str, ...] = ()


def finalize_page(
    markup: str,
    assets: PageAssets,
    sanitize: Callable[[str], str] = escape_control_characters,
    data_elements: Sequence[bytes] = (),
    *,
    inner_hashes: CspHashes | None = None,
    blocking_script: bool = False,
) -> bytes:
    """Return the HTML document `markup` as a finished page in UTF-8. Every page passes through this function.

    `sanitize` escapes or removes the control characters of `markup`. `assets` are inlined, and a CSP with their hashes
    becomes the first element of `<head>`. `data_elements` are inert elements, added verbatim at the end of `<body>`.
    The CSP also allows `inner_hashes`. With `blocking_script`, the script runs before the data elements are parsed.
    Raises `ThemeError` if `markup` has no head or body.
    """
    page = minify_markup(markup, sanitize)
    head_start, head_end, body_end = _HEAD_START_TAG.search(page), page.find("</head>"), page.rfind("</body>")
    if not head_start or not head_start.end() <= head_end < body_end:
        raise ThemeError("the theme's page has no <head>…</head> and <body>…</body>")
    script_start_tag = '<script type="module">'
    if blocking_script and assets.script:
        # WebKit runs even an async module only after the whole page is parsed, so the module becomes a classic script.
        assets = replace(assets, script=f'(async()=>{{"use strict";{assets.script}\n}})()')
        script_start_tag = "<script>"
    content = "".join(
        (
            page[: head_start.end()],
            f'<meta http-equiv="Content-Security-Policy" content="{build_csp(assets, inner_hashes)}">',
            '<meta charset="utf-8">',
            page[head_start.end() : head_end],
            f"<style>{assets.style}</style>",
            page[head_end:body_end],
            f"{script_start_tag}{assets.script}</script>" if assets.script else "",
        )
    )
    packed = assets.packed
    packed_assets = _pack_style(packed.style, assets.style) + _pack_script(packed.script) if packed else b""
    return b"".join((content.encode(), packed_assets, *data_elements, page[body_end:].encode()))


@cache
def _pack_script(script: str) -> bytes:
    return build_zstd_element(f"id={PACKED_SCRIPT_ID}", script.encode(), _SCRIPT_COMPRESSION_LEVEL)


@lru_cache(256)
def _pack_style(style: str, inline_style: str) -> bytes:
    """Return the element of `style`: a JSON array of its rules, with an index for each that `inline_style` has too."""
    rule_indexes = {rule: index for index, rule in enumerate(inline_style.split("}"))}
    rules = [rule_indexes.get(rule, rule) for rule in style.split("}")]
    return build_zstd_element(f"id={PACKED_STYLE_ID}", serialize_json(rules))


def expand_style(data: bytes, inline_style: str) -> str | None:
    """Return the style in `data`, the content of the element `PACKED_STYLE_ID` of a page with `inline_style`.

    Returns None if `data` is damaged. scripts/loader.js does the same in the browser.
    """
    inline_rules = dict(enumerate(inline_style.split("}")))
    try:
        rules = msgspec.json.decode(data, type=list[int | str])
        return "}".join([rule if isinstance(rule, str) else inline_rules[rule] for rule in rules])
    except ValueError, KeyError:
        return None


def minify_markup(markup: str, sanitize: Callable[[str], str] = escape_control_characters) -> str:
    """Return `markup` minified, after `sanitize` has escaped or removed its control characters."""
    # The minifier writes `&lt;` as `<` in titles and attributes, where text could then be mistaken for `</head>`,
    # `</noscript>` or a data element. U+0001, which sanitized text cannot contain, replaces it during minification.
    protected = sanitize(markup).replace("&lt;", "\1")
    minified = minify_html.minify(protected, keep_closing_tags=True, keep_html_and_head_opening_tags=True)
    return minified.replace("\1", "&lt;")


def build_csp(assets: PageAssets, inner_hashes: CspHashes | None = None) -> str:
    """Return a Content Security Policy that allows only `assets`, `inner_hashes` and `data:` images."""
    style_hashes = [compute_csp_hash(assets.style)]
    script_hashes = [compute_csp_hash(assets.script)] if assets.script else []
    if assets.packed:
        style_hashes.append(compute_csp_hash(assets.packed.style))
        script_hashes.append(compute_csp_hash(assets.packed.script))
    if inner_hashes:
        style_hashes += inner_hashes.styles
        script_hashes += inner_hashes.scripts
    script_directive = f"script-src {' '.join(script_hashes)}; " if script_hashes else ""
    style_directive = f"style-src {' '.join(style_hashes)}; "
    return f"default-src 'none'; {script_directive}{style_directive}img-src data:; base-uri 'none'; form-action 'none'"


def read_csp_hashes(page: bytes) -> CspHashes:
    """Return the hashes that the policy of the finished `page` allows."""
    match = _POLICY.search(page)
    directives = parse_csp(match[1].decode()) if match else {}
    return CspHashes(tuple(directives.get("style-src", ())), tuple(directives.get("script-src", ())))


def parse_csp(policy: str) -> dict[str, list[str]]:
    """Return the sources of each directive of `policy`. As in a browser, the first of a repeated directive applies."""
    directives: dict[str, list[str]] = {}
    for name, *sources in filter(None, map(str.split, policy.split(";"))):
        directives.setdefault(name.lower(), sources)
    return directives


def compute_csp_hash(source: str) -> str:
    """Return the CSP source expression, `'sha256-…'`, that allows the inline style or script `source`."""
    digest = hashlib.sha256(source.encode()).digest()
    return f"'sha256-{b64encode(digest).decode()}'"
