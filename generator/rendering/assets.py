"""Bundles and minifies the one style and the one script that a page inlines.

Theme scripts are ES modules and theme styles use `@import`, so that editors and `tsc` understand them.
"""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Mapping

import minify_html

from ..common.text import iter_short_names
from .finalize import PageAssets, ThemeError

#: An `@import` of another file of the theme. The group is its relative path.
STYLE_IMPORT = re.compile(r"""^@import ["']([\w./-]+)["'];?""", re.M)

_VARIABLE_NAME = re.compile(r"(?<=[{;(]--)[\w-]+")
_VARIABLE_ACCESS = re.compile(r"(?:get|set|remove)Property")


def bundle_page_assets(
    page_name: str, files: Mapping[str, str], get_display_path: Callable[[str], str], *, keep_names: bool
) -> PageAssets:
    """Return `styles/<page_name>.css` followed by `styles/custom.css`, and `scripts/<page_name>.js` if it exists.

    `files` maps the theme's file names to their text. A `ThemeError` names a file as `get_display_path(file name)`.
    Unless `keep_names` is true, the identifiers of the script and the variables of the style are shortened.
    """
    inlined_styles: set[str] = set()

    def inline_style(file_name: str) -> str:
        if file_name in inlined_styles:
            return ""
        inlined_styles.add(file_name)

        def replace_import(match: re.Match[str]) -> str:
            imported_file = posixpath.normpath(posixpath.join(posixpath.dirname(file_name), match[1]))
            if imported_file not in files:
                line = match.string.count("\n", 0, match.start()) + 1
                reason = f"imports {imported_file}, which is not a file of the theme"
                raise ThemeError(f"{get_display_path(file_name)}, line {line}: {reason}")
            return inline_style(imported_file)

        return STYLE_IMPORT.sub(replace_import, files.get(file_name, ""))

    style = _minify_asset("style", inline_style(f"styles/{page_name}.css") + inline_style("styles/custom.css"))
    script_name = f"scripts/{page_name}.js"
    script = _bundle_minified_script(script_name, files, get_display_path, keep_names) if script_name in files else ""
    # A script that uses variables may compute their names.
    if not keep_names and not _VARIABLE_ACCESS.search(script):
        style = _shorten_variables(style)
    return PageAssets(style, script)


def _bundle_minified_script(
    script_name: str, files: Mapping[str, str], get_display_path: Callable[[str], str], keep_names: bool
) -> str:
    # Imported here so that a build that changes no page does not load tree-sitter.
    from .script_bundler import bundle_script, shorten_names

    script = bundle_script(script_name, files, get_display_path)
    if not keep_names:
        script = shorten_names(script)
    return _minify_asset("script", script, " type=module")


def _shorten_variables(style: str) -> str:
    """Return `style` with each variable renamed to one or two letters, which are fewest for the most frequent."""
    frequent_names = [name for name, _ in Counter(_VARIABLE_NAME.findall(style)).most_common()]
    replacements = dict(zip(frequent_names, iter_short_names(), strict=False))
    return _VARIABLE_NAME.sub(lambda match: replacements[match[0]], style)


def _minify_asset(tag: str, source: str, attributes: str = "") -> str:
    """Return `source`, the content of a `<style>` or `<script>` element, minified."""
    if re.search(rf"</{tag}|<!--", source, re.I):
        raise ThemeError(f"the theme's {tag} contains `</{tag}` or `<!--`, which would end its element early")
    element = minify_html.minify(f"<{tag}{attributes}>{source}</{tag}>", minify_css=True, minify_js=True)
    return element.partition(">")[2].removesuffix(f"</{tag}>")
