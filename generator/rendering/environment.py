"""The Jinja environment of a theme: its loader, filters and bytecode cache."""

import pickle
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import jinja2
from jinja2.bccache import Bucket
from markupsafe import Markup, escape

from .. import __version__
from ..common import formatting
from ..common.cache import get_cache_root
from ..common.text import collapse_to_line, strip_ansi_escapes
from ..config.settings import Settings

_MAX_LINE_FILTER_LENGTH = 200


class _OptionalBytecodeCache(jinja2.FileSystemBytecodeCache):
    """Treats an unreadable, truncated or unwritable cache file as a cache miss instead of an error."""

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError, EOFError, ValueError, pickle.UnpicklingError):
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            Path(self.directory).mkdir(parents=True, exist_ok=True)
            super().dump_bytecode(bucket)


def create_environment(files: Mapping[str, str], settings: Settings) -> jinja2.Environment:
    """Return an environment that loads templates from the theme's `files` and has `settings` as the global `site`."""

    def load_template(name: str) -> tuple[str, str, None]:
        file_name = f"templates/{name}"
        if file_name not in files:
            raise jinja2.TemplateNotFound(name, f"there is no template {name}")
        return files[file_name], file_name, None

    # Jinja checks a cache file against the template's source and the Python version, but not against these versions.
    cache_file_pattern = f"%s.runshelf-{__version__}.jinja-{jinja2.__version__}"
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(load_template),
        bytecode_cache=_OptionalBytecodeCache(str(get_cache_root() / "templates"), cache_file_pattern),
        undefined=jinja2.StrictUndefined,
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        # Constant folding takes an eighth of the compilation time, and the templates have few constant expressions.
        optimized=False,
    )
    timezone = settings.get_timezone()

    # `pass_context` prevents constant folding, which would store one site's time zone in the shared bytecode cache.
    @jinja2.pass_context
    def format_site_timestamp(_context: object, time_ms: int | None, *pattern: str) -> str:
        return formatting.format_timestamp(time_ms, timezone, *pattern)

    environment.globals["site"] = settings
    environment.filters.update(
        moment=format_site_timestamp,
        duration=formatting.format_duration,
        number=formatting.format_number,
        compact=formatting.format_compact_number,
        plural=formatting.format_count,
        dollars=formatting.format_precise_cost,
        money=formatting.format_cost,
        size=formatting.format_bytes,
        code_spans=_render_code_spans,
        strip_ansi=strip_ansi_escapes,
        line=format_single_line,
    )
    return environment


def _render_code_spans(text: str) -> Markup:
    """Return the plain `text` as HTML, with `<code>` for text between backticks and `<br>` for each line break."""
    markup = re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(text)))
    return Markup(markup.replace("\n", "<br>"))


def format_single_line(text: str) -> str:
    """Return the start of `text` as one line, without ANSI escape sequences. It is the filter `line`."""
    return collapse_to_line(strip_ansi_escapes(text), _MAX_LINE_FILTER_LENGTH)
