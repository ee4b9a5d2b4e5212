"""Checks that a page has the standard Content Security Policy, with the hashes of exactly its own style and script."""

import re
from collections.abc import Iterable, Iterator

from ..rendering.finalize import CspHashes, PageAssets, build_csp, compute_csp_hash, parse_csp
from ..rendering.html_parser import HtmlTag, ParsedHtml

#: The directives that list hashes, with the element that each one covers.
_HASH_DIRECTIVES = {"script-src": "script", "style-src": "style"}


def find_policy_violations(page: ParsedHtml, inner_hashes: CspHashes) -> Iterator[str]:
    """Yield a message for each difference between the policy of `page` and the one that a build would write.

    `inner_hashes` are those of the encrypted page that `page` contains, if any.
    """
    policy = _get_policy(page)
    if policy is None:
        yield "<head> does not start with a content security policy"
        return
    actual, expected = parse_csp(policy), parse_csp(build_csp(PageAssets("")))
    for name in sorted((actual.keys() | expected.keys()) - _HASH_DIRECTIVES.keys()):
        if name not in actual:
            yield f"the policy lacks `{name} {' '.join(expected[name])}`"
        elif actual[name] != expected.get(name):
            yield f"the policy allows more than a built page's: `{name} {' '.join(actual[name])}`"
    asset_tags = get_asset_tags(page.tags.values())
    for name, element in _HASH_DIRECTIVES.items():
        asset_hashes = {compute_csp_hash(tag.body) for tag in asset_tags if tag.name == element}
        asset_hashes.update(inner_hashes.scripts if element == "script" else inner_hashes.styles)
        allowed_sources = set(actual.get(name, ())) - {"'none'"}
        if asset_hashes - allowed_sources:
            yield f"an inline {element} does not match the policy's hash, so a browser will block it"
        for source in sorted(allowed_sources - asset_hashes):
            if not source.startswith("'sha256-"):
                yield f"the policy allows more than a built page's: `{name} {source}`"
            elif asset_hashes <= allowed_sources:
                yield f"the policy allows a {element} that the page does not contain"


def get_asset_tags(tags: Iterable[HtmlTag]) -> list[HtmlTag]:
    """Return the style elements among `tags`, and the script elements that a browser would run."""
    return [tag for tag in tags if tag.name in ("script", "style") and not tag.is_data]


def _get_policy(page: ParsedHtml) -> str | None:
    """Return the policy if it is the first element in `<head>`, or None.

    A browser ignores a policy outside `<head>`, and any text before the policy closes `<head>`.
    """
    first_tags = [page.tags[source] for source in page.parts[1:6:2]]
    leading_text = "".join(page.parts[0:6:2])
    if [tag.name for tag in first_tags] != ["html", "head", "meta"]:
        return None
    attributes = first_tags[2].attributes
    is_policy = attributes.get("http-equiv", "").lower() == "content-security-policy"
    return attributes.get("content") if is_policy and re.fullmatch(r"(?i)(<!doctype html>|\s)*", leading_text) else None
