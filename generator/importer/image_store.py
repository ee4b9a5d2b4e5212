"""Writing image files, and keeping them out of git unless `images = true`.

Each document's image directory has its own `.gitignore`, which also ignores itself. See `schema.images` for the layout.
"""

from collections.abc import Iterator
from pathlib import Path

from ..common.errors import Refusal, prefix_errors
from ..common.filesystem import write_file_atomically
from ..schema.images import IMAGES_DIRECTORY, ImageFiles, get_image_directory

_GITIGNORE = b"# Written by `runshelf import`, which removes it once site.toml has `images = true`.\n*\n"


def write_image_files(document_path: Path, files: ImageFiles, *, is_tracked: bool) -> None:
    """Write the `files` of the document at `document_path`. Git ignores them unless `is_tracked`."""
    if not files:
        return
    directory = get_image_directory(document_path)
    for path in (directory.parent, directory):
        if path.is_symlink():
            raise Refusal(f"{path}: is a symbolic link, and nothing is stored through one")
    # The ignore file comes first, so that git never sees an image if the import is interrupted.
    _update_gitignore(directory, is_tracked=is_tracked)
    for name, content in files.items():
        write_file_atomically(directory / name, content)


def apply_images_setting(content: Path, *, images: bool) -> int:
    """Make git track or ignore the image files in `content`, as the setting `images` says.

    The images of a deleted document are always ignored. Returns the number of directories that git now newly sees.
    """
    unignored_count = 0
    for directory in _iter_image_directories(content):
        is_tracked = images and (directory.parent.parent / f"{directory.name}.json").is_file()
        with prefix_errors(directory):
            if _update_gitignore(directory, is_tracked=is_tracked) and is_tracked:
                unignored_count += 1
    return unignored_count


def _iter_image_directories(content: Path) -> Iterator[Path]:
    for directory in content.glob(f"*/{IMAGES_DIRECTORY}/*/"):
        if not any(path.is_symlink() for path in (directory, directory.parent, directory.parent.parent)):
            yield directory


def _update_gitignore(directory: Path, *, is_tracked: bool) -> bool:
    """Create or remove the `.gitignore` of `directory`, and return whether that changed anything."""
    path = directory / ".gitignore"
    if path.exists() != is_tracked:
        return False
    if is_tracked:
        path.unlink(missing_ok=True)
    else:
        write_file_atomically(path, _GITIGNORE)
    return True
