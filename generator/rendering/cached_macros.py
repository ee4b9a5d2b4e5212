"""Macros that are rendered once for each combination of their options, because a page calls them for every row."""

import re
from collections.abc import Callable, Hashable
from itertools import compress
from typing import Any

from markupsafe import Markup, escape

#: Stands for the value of a slot in the output of a macro. Escaped text cannot contain it.
_PLACEHOLDER = re.compile(r"<!slot (\w+)>")
#: The suffix of the name of a slot whose value is markup, and so is not escaped.
_MARKUP_SUFFIX = "_html"
_MAX_CACHED_LAYOUTS = 1024

#: The output of a macro as a list of parts, and for each placeholder its index, slot name and whether it is markup.
type _Layout = tuple[list[str], list[tuple[int, str, bool]]]


class CachedMacro:
    """Returns the same markup as the Jinja `macro`, as a plain string.

    Positional arguments are options, which have few distinct values. Keyword arguments are slots: strings that the
    macro only prints, or tests for emptiness. The macro is rendered with placeholders, which each call replaces.
    """

    def __init__(self, macro: Callable[..., str]) -> None:
        self._macro = macro
        #: By the options, followed by the names of the slots that are not empty.
        self._layouts: dict[tuple[Hashable, ...], _Layout] = {}

    def __call__(self, *options: Hashable, **slots: str) -> str:
        """Return the markup for `options` and `slots`. A slot is escaped unless its name ends with `_html`."""
        key = (options, *compress(slots, slots.values()))
        if not (layout := self._layouts.get(key)):
            if len(self._layouts) >= _MAX_CACHED_LAYOUTS:
                self._layouts.clear()
            layout = self._layouts[key] = self._render_layout(options, slots)
        parts = layout[0].copy()
        for index, name, is_markup in layout[1]:
            parts[index] = slots[name] if is_markup else escape(slots[name])
        return "".join(parts)

    def _render_layout(self, options: tuple[Hashable, ...], slots: dict[str, str]) -> _Layout:
        placeholders = {name: Markup(f"<!slot {name}>" if value else "") for name, value in slots.items()}
        parts = _PLACEHOLDER.split(str(self._macro(*options, **placeholders)))
        indexes = range(1, len(parts), 2)
        return parts, [(index, parts[index], parts[index].endswith(_MARKUP_SUFFIX)) for index in indexes]


class CachedMacros:
    """Has a `CachedMacro` attribute for each macro of the template `module`."""

    def __init__(self, module: Any) -> None:
        self._module = module

    def __getattr__(self, name: str) -> CachedMacro:
        macro = CachedMacro(getattr(self._module, name))
        setattr(self, name, macro)
        return macro
