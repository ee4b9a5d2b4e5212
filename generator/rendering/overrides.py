"""Validation of a site's own theme. A build with the built-in theme never imports this module."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from traceback import walk_tb
from typing import Any

from .assets import STYLE_IMPORT
from .csp import find_markup_violations, find_script_violations, find_style_violations
from .finalize import PageAssets, ThemeError
from .html_parser import HtmlTag, parse_html

_HTML_COMMENT = re.compile(r"<!--.*?-->", re.S)
_JINJA_COMMENT_OR_STATEMENT = re.compile(r"\{#.*?#\}|\{%.*?%\}", re.S)
_JINJA_EXPRESSION = re.compile(r"\{\{.*?\}\}", re.S)
#: Replaces a Jinja expression, whose value is not known until the template is rendered.
_EXPRESSION_PLACEHOLDER = "\N{HORIZONTAL ELLIPSIS}"


class ThemeOverrides:
    """The `files` of the site's theme in `directory`, by relative path. Each check raises `ThemeError`."""

    def __init__(self, directory: str, files: dict[str, str]) -> None:
        self.directory = directory
        self.files = files

    def get_display_path(self, file_name: str) -> str:
        """Return how an error message refers to `file_name`, which may be a built-in file."""
        if file_name in self.files:
            return f"{self.directory}/{file_name}"
        return f"{self.directory}, through {file_name}"

    def check_sources(self, built_in_files: Mapping[str, str]) -> None:
        """Reject a file that is unused, or whose source violates the Content Security Policy."""
        page_names = re.findall(r"^templates/(\w+)\.html$", "\n".join(built_in_files), re.M)
        entry_points = [*built_in_files, "styles/custom.css", *(f"scripts/{name}.js" for name in page_names)]
        for file_name in sorted(self.files):
            if file_name not in entry_points and not self._is_referenced(file_name):
                suggestion = get_close_matches(file_name, entry_points, n=1, cutoff=0)[0]
                self._reject(file_name, [f"it replaces no file and no file uses it; did you mean {suggestion}?"])
            self._reject(file_name, self._find_source_violations(file_name))

    def check_markup(self, template_name: str, markup: str) -> None:
        """Reject violations in `markup`, the rendered output of `template_name`."""
        tags = parse_html(_HTML_COMMENT.sub("", markup)).tags.values()
        self._reject(f"templates/{template_name}", _find_tag_violations(list(tags)))

    def check_assets(self, page_name: str, assets: PageAssets) -> None:
        """Reject violations in `assets`, the bundled style and script of the page `page_name`."""
        self._reject(f"styles/{page_name}.css", find_style_violations(assets.style))
        self._reject(f"scripts/{page_name}.js", find_script_violations(assets.script))

    @contextmanager
    def locate_errors(self) -> Iterator[None]:
        """Convert an exception from a template into a `ThemeError` with the file and line."""
        try:
            yield
        except ThemeError, MemoryError:
            raise
        except Exception as error:
            location = self.directory
            for file_name, line in _iter_traceback_locations(error):
                if file_name in self.files:
                    location = f"{self.directory}/{file_name}, line {line}"
            raise ThemeError(f"{location}: {getattr(error, 'message', None) or error}") from None

    def wrap_macros(self, module: Any) -> Any:
        """Return a proxy for the template `module` whose macros run inside `locate_errors`."""
        return _MacroProxy(module, self)

    def _is_referenced(self, file_name: str) -> bool:
        base_name = posixpath.basename(file_name)
        return any(base_name in text for other_name, text in self.files.items() if other_name != file_name)

    def _find_source_violations(self, file_name: str) -> Iterable[str]:
        source = self.files[file_name]
        if file_name.endswith(".css"):
            return find_style_violations(STYLE_IMPORT.sub("", source))
        if file_name.endswith(".js"):
            # Imported here so that a theme without scripts does not load tree-sitter for an unchanged build.
            from .script_bundler import ScriptModule

            module = ScriptModule(file_name, source, self.get_display_path(file_name))
            return find_script_violations(module.rewrite({}, inline_module=lambda _: ""))
        if file_name.endswith(".html"):
            markup = _HTML_COMMENT.sub("", _JINJA_COMMENT_OR_STATEMENT.sub(" ", source))
            tags = parse_html(_JINJA_EXPRESSION.sub(_EXPRESSION_PLACEHOLDER, markup)).tags.values()
            return _find_tag_violations([_drop_dynamic_attributes(tag) for tag in tags])
        return ()

    def _reject(self, file_name: str, violations: Iterable[str]) -> None:
        """Raise a `ThemeError` for the first of `violations`, if there is one."""
        for violation in violations:
            raise ThemeError(f"{self.get_display_path(file_name)}: {violation}")


class _MacroProxy:
    def __init__(self, module: Any, overrides: ThemeOverrides) -> None:
        self._module = module
        self._overrides = overrides

    def __getattr__(self, name: str) -> Any:
        with self._overrides.locate_errors():
            value = getattr(self._module, name)
        return self._overrides.locate_errors()(value) if callable(value) else value


def _iter_traceback_locations(error: Exception) -> Iterator[tuple[str, int]]:
    """Yield the file name and line of each frame of `error`, outermost first.

    Jinja rewrites a traceback to template lines, except when a macro is called directly from Python.
    """
    for frame, line in walk_tb(error.__traceback__):
        template = frame.f_globals.get("__jinja_template__")
        yield frame.f_code.co_filename, template.get_corresponding_lineno(line) if template else line


def _drop_dynamic_attributes(tag: HtmlTag) -> HtmlTag:
    """Remove the attributes whose URL starts with an expression. `check_markup` checks them once they are rendered."""
    prefixes = (_EXPRESSION_PLACEHOLDER, f"data:{_EXPRESSION_PLACEHOLDER}")
    attributes = {
        name: value for name, value in tag.attributes.items() if name == "style" or not value.startswith(prefixes)
    }
    return tag._replace(attributes=attributes)


def _find_tag_violations(tags: list[HtmlTag]) -> Iterator[str]:
    yield from find_markup_violations(tags)
    for tag in tags:
        if tag.name in ("script", "style") and not tag.is_data:
            yield f"the policy blocks a <{tag.name}> in a template; put it under {tag.name}s/"
