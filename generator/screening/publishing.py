"""The steps that every document passes through before it is rendered or exported."""

from ahocorasick_rs import BytesAhoCorasick, MatchKind

from ..common.json_io import JsonObject, serialize_json
from ..config.settings import Settings
from ..schema.document import Document, validate_document
from ..schema.images import EMBEDDED_IMAGE_PATTERN, EMBEDDED_IMAGE_PREFIXES
from .edits import TreeEdits
from .filters import clear_images, drop_from_bundle, drop_from_report, remove_unknown_records
from .masks import Finding, SecretMatch
from .rules.base import compile_regex
from .screener import get_screener
from .walker import TreeTexts

#: Only a leftmost search uses SIMD instructions.
_IMAGE_AUTOMATON = BytesAhoCorasick([prefix.encode() for prefix in EMBEDDED_IMAGE_PREFIXES], MatchKind.LeftmostFirst)


def prepare_for_publishing(
    document: Document, settings: Settings, *, screened: bool = True, serialized: bytes | None = None
) -> tuple[Document, list[Finding]]:
    """Return `document` ready to publish, and the findings. Its tree is modified.

    Masks it if `screened` is true, and removes unknown records, the content in `screen.drop`, and images unless
    `images` is set. If nothing changes, the result is `document` itself. `serialized` is the tree as written by
    Runshelf's serializer, if the caller has it; it saves one serialization.
    """
    tree = document.tree
    # Masking comes first, because a secret in a dropped `.env` file may also occur elsewhere.
    findings = get_screener(settings.screen).mask_tree(tree) if screened else []
    is_changed = bool(findings or settings.screen.drop)
    if document.kind == "report":
        is_changed |= remove_unknown_records(tree)
    drop_content = drop_from_report if document.kind == "report" else drop_from_bundle
    for kind in settings.screen.drop:
        drop_content(tree, kind)
    if not settings.images:
        if document.kind == "report":
            is_changed |= clear_images(tree)
        is_changed |= _mask_embedded_images(tree, serialized or serialize_json(tree))
    return (validate_document(tree) if is_changed else document), findings


def has_image_prefix(serialized: bytes) -> bool:
    """Return whether the JSON `serialized` contains the start of a base64 image. This is far faster than a walk."""
    return bool(_IMAGE_AUTOMATON.find_matches_as_indexes(serialized))


def _mask_embedded_images(tree: JsonObject, serialized: bytes) -> bool:
    """Mask the base64 images inside the strings of `tree`, such as in Markdown. Returns whether there were any."""
    if not has_image_prefix(serialized):
        return False
    texts = TreeTexts([tree])
    scanned_texts = texts.locate_matches({text: _find_embedded_images(text) for text in texts.distinct})
    TreeEdits(scanned_texts).apply()
    return bool(scanned_texts)


def _find_embedded_images(text: str) -> list[SecretMatch]:
    return [SecretMatch(*match.span(), "picture") for match in compile_regex(EMBEDDED_IMAGE_PATTERN).finditer(text)]
