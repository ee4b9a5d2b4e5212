"""Image files: the images of a stored document, kept outside its JSON because they cannot be screened.

The files of `demo/s1.json` are in `demo/.images/s1/`. A document refers to them in two ways:

- An attached image has an empty `data` and the `sha256` of its file, such as `9b1e….png`.
- A base64 image inside a string is replaced by `[masked:picture-9b1e04c7]`. `9b1e04c7….txt` holds the replaced text.

A document is valid without its image files. Pages then show placeholders.
"""

import base64
import hashlib
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..common.json_io import JsonObject
from .document import Document, validate_document

IMAGES_DIRECTORY = ".images"
#: The first characters of an image inside a string: a data URL, and PNG, JPEG, GIF and WebP in base64.
EMBEDDED_IMAGE_PREFIXES = ("data:image/", "iVBORw0KGgo", "/9j/4", "R0lGOD", "UklGR")
EMBEDDED_IMAGE_PATTERN = (
    r"(?:data:image/[\w.+-]{1,20};base64,"
    r"|(?:iVBORw0KGgo|/9j/4|R0lGOD[dl]h|UklGR.{6}XRUJQ)(?=[A-Za-z0-9+/]{60}))[A-Za-z0-9+/=]+"
)
BASE64_PATTERN = r"[A-Za-z0-9+/\r\n]*+={0,2}\s*"
EMBEDDED_REFERENCE_PREFIX = "[masked:picture-"

_EMBEDDED_REFERENCE = re.escape(EMBEDDED_REFERENCE_PREFIX) + r"([0-9a-f]{8})\]"
#: A shorter match cannot be a complete image. It is an example in code or prose, and stays in the document.
_MIN_EMBEDDED_LENGTH = 64
_FILE_NAME = r"[0-9a-f]{32}\.[a-z]+"
_FILE_HASH_LENGTH = 32
_TEXT_SUFFIX = ".txt"
_SUFFIXES = {"image/png": ".png", "image/jpeg": ".jpg", "image/gif": ".gif", "image/webp": ".webp"}

#: File contents by file name.
type ImageFiles = dict[str, bytes]


def get_image_directory(document_path: Path) -> Path:
    """Return the directory of the image files of the document at `document_path`. It may not exist."""
    return document_path.parent / IMAGES_DIRECTORY / document_path.stem


def list_image_files(document_path: Path) -> list[str]:
    """Return the sorted names of the image files of the document at `document_path`.

    A name is derived from its file's content, so the list can be part of a cache key. Symbolic links are not followed.
    """
    directory = get_image_directory(document_path)
    with suppress(OSError):
        if not directory.is_symlink() and not directory.parent.is_symlink():
            paths = [path for path in directory.iterdir() if path.is_file(follow_symlinks=False)]
            return sorted(path.name for path in paths if re.fullmatch(_FILE_NAME, path.name))
    return []


def extract_attached_images(tree: JsonObject) -> ImageFiles:
    """Replace the `data` of each attached image in `tree` by its `sha256`, and return the files to store.

    A `data` value with characters outside the base64 alphabet is text. It stays in `tree`, where screening covers it.
    """
    files: ImageFiles = {}
    for image in _iter_attached_images(tree):
        if not image.get("data") or not re.fullmatch(BASE64_PATTERN, image["data"]):
            continue
        try:
            content = base64.b64decode(image["data"], validate=True)
            suffix = _SUFFIXES.get(image["media_type"], ".bin")
        except ValueError:
            content, suffix = image["data"].encode(), _TEXT_SUFFIX
        image["data"] = ""
        image["sha256"] = _add_file(files, content, suffix)
    return files


def extract_embedded_images(tree: JsonObject) -> ImageFiles:
    """Replace each base64 image inside the strings of `tree` by a reference, and return the files to store."""
    files: ImageFiles = {}

    def replace_match(match: re.Match[str]) -> str:
        if len(match[0]) < _MIN_EMBEDDED_LENGTH:
            return match[0]
        return f"{EMBEDDED_REFERENCE_PREFIX}{_add_file(files, match[0].encode(), _TEXT_SUFFIX)[:8]}]"

    def extract_from_text(text: str) -> str:
        if len(text) >= _MIN_EMBEDDED_LENGTH and any(prefix in text for prefix in EMBEDDED_IMAGE_PREFIXES):
            return re.sub(EMBEDDED_IMAGE_PATTERN, replace_match, text)
        return text

    _replace_strings(tree, extract_from_text)
    return files


def load_images(document: Document, document_path: Path) -> Document:
    """Return `document`, which was read from `document_path`, with its image files inlined. Its tree is modified.

    A reference stays as it is if its file is missing or does not match its hash. Without any file, the result is
    `document` itself.
    """
    files = _read_image_files(document_path)
    if not files:
        return document
    names_by_hash = {name[:_FILE_HASH_LENGTH]: name for name in files}
    for image in _iter_attached_images(document.tree):
        name = names_by_hash.get((image.get("sha256") or "")[:_FILE_HASH_LENGTH])
        if name and not image.get("data"):
            content = files[name] if name.endswith(_TEXT_SUFFIX) else base64.b64encode(files[name])
            image["data"] = content.decode(errors="replace")
            del image["sha256"]

    texts = {name[:8]: files[name].decode(errors="replace") for name in files if name.endswith(_TEXT_SUFFIX)}
    # Screening has not seen these files, so only an image may be inserted into a string.
    texts = {tag: text for tag, text in texts.items() if re.fullmatch(EMBEDDED_IMAGE_PATTERN, text)}
    if texts:
        reference = re.compile(_EMBEDDED_REFERENCE)
        _replace_strings(document.tree, lambda text: reference.sub(lambda match: texts.get(match[1], match[0]), text))
    return validate_document(document.tree)


def _add_file(files: ImageFiles, content: bytes, suffix: str) -> str:
    """Add `content` to `files` and return its SHA-256 hash."""
    content_hash = hashlib.sha256(content).hexdigest()
    files[content_hash[:_FILE_HASH_LENGTH] + suffix] = content
    return content_hash


def _read_image_files(document_path: Path) -> ImageFiles:
    directory = get_image_directory(document_path)
    files: ImageFiles = {}
    for name in list_image_files(document_path):
        with suppress(OSError):
            content = (directory / name).read_bytes()
            if hashlib.sha256(content).hexdigest().startswith(name[:_FILE_HASH_LENGTH]):
                files[name] = content
    return files


def _iter_attached_images(tree: JsonObject) -> Iterator[JsonObject]:
    # In a bundle, `runshelf` is an unknown key that can hold anything.
    extras = {} if "bundle_version" in tree else tree.get("runshelf") or {}
    for item in (*extras.get("spans", ()), *extras.get("messages", ())):
        yield from item.get("images", ())


def _replace_strings(tree: JsonObject, replace: Callable[[str], str]) -> None:
    """Apply `replace` to every string value of `tree`, in place. JSON can nest deeper than the recursion limit."""
    stack: list[Any] = [tree]
    while stack:
        container = stack.pop()
        for key, value in container.items() if isinstance(container, dict) else enumerate(container):
            if isinstance(value, str):
                container[key] = replace(value)
            elif isinstance(value, dict | list):
                stack.append(value)
            elif isinstance(value, tuple):
                container[key] = list(value)
                stack.append(container[key])
