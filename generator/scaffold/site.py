"""Creates the files of a new site, and adds missing lines to the files of an existing one."""

import codecs
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal

import tomli_w
from pathspec import GitIgnoreSpec

from ..common.errors import Refusal, prefix_errors
from ..common.filesystem import update_user_file
from ..config.encryption import generate_salt
from ..config.settings import CONFIG_FILE_NAME, Settings, load_settings, parse_toml, validate_settings
from ..rendering.theme import THEMES_DIRECTORY
from .github import build_pages_files, get_pages_url, get_workflow_path

STARTER_DIRECTORY = THEMES_DIRECTORY / "starter"

type FileAction = Literal["wrote", "amended", "kept"]


def initialize_site(
    directory: Path, title: str | None, base_url: str | None, *, github_pages: bool, encrypt: bool
) -> dict[Path, FileAction]:
    """Write the files of a site in `directory`, and return what was done to each.

    A file that exists may gain a missing setting or pattern, and its other bytes stay as they are. If `base_url` is
    None, it is derived from the repository's origin for a site that is published on GitHub Pages. `encrypt` turns
    encryption on, and adds a random salt unless the site has one.
    """
    config_path = directory / CONFIG_FILE_NAME
    if config_path.exists():
        settings = load_settings(config_path)
    else:
        settings = Settings(content=str(directory / "content"), output=str(directory / "public"))
    if base_url is None:
        is_on_pages = github_pages or get_workflow_path(directory).exists()
        base_url = get_pages_url(directory) if is_on_pages else ""
    validate_settings(Settings(base_url=base_url))

    missing_settings: dict[str, str | bool] = {}
    if base_url and not settings.base_url:
        missing_settings["base_url"] = base_url
    if encrypt and not settings.salt:
        missing_settings["salt"] = generate_salt()
    if encrypt and not settings.encrypt:
        missing_settings["encrypt"] = True
    initial_settings = {"title": title or settings.title, "base_url": base_url} | missing_settings
    header = tomli_w.dumps(initial_settings).encode(errors="replace")
    new_files = {config_path: header + b"\n" + (STARTER_DIRECTORY / CONFIG_FILE_NAME).read_bytes()}
    amendments: dict[Path, Callable[[bytes], bytes]] = {config_path: partial(_add_settings, missing_settings)}
    output_directory = Path(settings.output)
    if output_directory.is_relative_to(directory) and ".." not in output_directory.relative_to(directory).parts:
        ignored_path = output_directory.relative_to(directory).as_posix()
        new_files[directory / ".gitignore"] = _add_ignore_pattern(b"", ignored_path)
        amendments[directory / ".gitignore"] = lambda gitignore: _add_ignore_pattern(gitignore, ignored_path)
    content_directory = Path(settings.content)
    if not any(content_directory.glob("[!.]*")):
        examples = sorted((STARTER_DIRECTORY / "content").iterdir())
        new_files |= {content_directory / path.name: path.read_bytes() for path in examples}
    if github_pages:
        new_files |= build_pages_files(directory, content_directory)
    return {path: _create_or_amend(path, data, amendments.get(path)) for path, data in new_files.items()}


def _create_or_amend(path: Path, data: bytes, amend: Callable[[bytes], bytes] | None) -> FileAction:
    """Create `path` with `data`. If it exists, replace its bytes with the result of `amend` instead."""
    with prefix_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError), path.open("xb") as file:
            file.write(data)
            return "wrote"
        if amend is None:
            return "kept"
        original = path.read_bytes()
        amended = amend(original)
        if amended == original:
            return "kept"
        update_user_file(path, amended)
        return "amended"


def _add_settings(values: dict[str, str | bool], config: bytes) -> bytes:
    """Return the site.toml `config` with `values`. Raises `Refusal` if the settings of encryption cannot be added."""
    for key, value in values.items():
        amended = _set_setting(config, key, value)
        # The site would be published unencrypted, although the user asked for encryption.
        if amended == config and key != "base_url":
            raise Refusal(f"cannot be edited safely; set `{tomli_w.dumps({key: value}).strip()}` in it yourself")
        config = amended
    return config


def _set_setting(config: bytes, key: str, value: str | bool) -> bytes:
    """Return the site.toml `config` with the top-level `key`, which is missing, empty or false, set to `value`.

    `config` is returned unchanged if the edit would change any other setting.
    """
    line = tomli_w.dumps({key: value}).encode().rstrip()
    byte_order_mark = codecs.BOM_UTF8 if config.startswith(codecs.BOM_UTF8) else b""
    text = config.removeprefix(byte_order_mark)
    unset_assignment = rb"""(?m)^[ \t]*%b[ \t]*=[ \t]*(?:""|''|false)""" % key.encode()
    amended, replacement_count = re.subn(unset_assignment, lambda _: line, text, count=1)
    if not replacement_count:
        amended = line + _detect_line_ending(text) + text
    amended = byte_order_mark + amended
    with suppress(Refusal):
        if parse_toml(amended) == parse_toml(config) | {key: value}:
            return amended
    return config


def _add_ignore_pattern(gitignore: bytes, directory: str) -> bytes:
    """Return `gitignore` with a pattern for `directory`, unless a line already ignores it or negates that."""
    lines = gitignore.decode("utf-8-sig", "replace").splitlines()
    if any(_matches_pattern(line, f"{directory}/") for line in lines):
        return gitignore
    line_ending = _detect_line_ending(gitignore)
    if gitignore and not gitignore.endswith(b"\n"):
        gitignore += line_ending
    pattern = re.sub(r"[\\*?\[]", r"\\\g<0>", directory)
    return gitignore + f"/{pattern}/".encode() + line_ending


def _matches_pattern(pattern: str, path: str) -> bool:
    try:
        return GitIgnoreSpec.from_lines([pattern]).check_file(path).include is not None
    except ValueError:
        return False  # Git skips an invalid pattern.


def _detect_line_ending(text: bytes) -> bytes:
    return b"\r\n" if b"\r\n" in text else b"\n"
