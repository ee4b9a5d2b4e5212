"""Runshelf: a static site generator for archives of coding-agent runs.

This module is the Python API. Every command imports it, so its functions import their dependencies only when called.
"""

from os import PathLike
from typing import TYPE_CHECKING, Any

from .common.errors import Refusal

if TYPE_CHECKING:
    from pathlib import Path

    from .queries.archive import Archive
    from .site.result import BuildResult

__version__ = "0.3.0"
__all__ = ["Refusal", "__version__", "build", "open_archive", "render"]

_PathArgument = str | PathLike[str]


def build(
    content: _PathArgument | None = None,
    output: _PathArgument | None = None,
    *,
    config: _PathArgument | None = None,
    jobs: int | None = None,
    force: bool = False,
    screen: bool = True,
) -> BuildResult:
    """Build the archive of the directory `content` in `output`, as `runshelf build` does, and return its summary.

    `config` is the settings file and `jobs` the number of processes. `force` ignores the cache, and `screen` masks
    secrets. Refused files are listed in the result; an error that stops the build raises `Refusal`.
    """
    from .config.settings import load_site_settings
    from .site.build import build_site

    settings = load_site_settings(_to_path(config), _to_path(content), _to_path(output))
    return build_site(settings, jobs=jobs, force=force, screened=screen)


def open_archive(
    content: _PathArgument | None = None, *, config: _PathArgument | None = None, screen: bool = True
) -> Archive:
    """Return the sessions stored in the directory `content`, with a method for each query command.

    `config` is the settings file, and `screen` masks secrets.
    """
    from .catalog.catalog import Catalog
    from .config.settings import load_site_settings
    from .queries.archive import Archive

    return Archive(Catalog(load_site_settings(_to_path(config), _to_path(content), None), screen))


def render(
    document: _PathArgument | bytes | dict[str, Any],
    *,
    config: _PathArgument | None = None,
    screen: bool = True,
    images: bool = False,
    encrypt: bool = False,
) -> bytes:
    """Return the page of a report or bundle, as `runshelf report --format html --from-json` writes it.

    `document` is a path, the bytes of a file, or parsed JSON, which is not modified. `config` is the settings file, and
    `images` includes images. With `encrypt`, the page opens only with the passphrase in `RUNSHELF_PASSPHRASE`.
    Raise `Refusal` if `document` is invalid or, with `screen`, contains a credential.
    """
    import json
    from pathlib import Path

    from .config.exclusions import validate_exclusions
    from .config.settings import Settings, load_settings
    from .readers.documents import read_document
    from .rendering.document_page import render_unmodified_page
    from .schema.document import parse_document
    from .schema.images import load_images

    settings = (load_settings(Path(config)) if config else Settings()).with_images(images)
    if isinstance(document, dict):
        parsed = parse_document(json.dumps(document).encode())
    elif isinstance(document, bytes):
        parsed = parse_document(document)
    else:
        parsed = read_document(Path(document))
        if settings.images:
            parsed = load_images(parsed, Path(document))
    validate_exclusions(settings, [parsed.session_id])
    return render_unmodified_page(parsed, settings, screened=screen, encrypt=encrypt)


def _to_path(path: _PathArgument | None) -> Path | None:
    from pathlib import Path

    return Path(path) if path else None
