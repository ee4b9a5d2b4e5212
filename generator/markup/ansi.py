"""Terminal output as HTML, with its ANSI colors and text attributes as CSS classes."""

import re
from collections.abc import Iterator
from colorsys import rgb_to_hsv
from functools import cache, lru_cache
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ..common.text import ANSI_ESCAPE_PATTERN
from .elements import escape_text

# Any other escape sequence stays in the text, and `finalize_page` makes it visible.
_ANSI_ESCAPE = re.compile(ANSI_ESCAPE_PATTERN)

#: Maps an SGR (Select Graphic Rendition) code to the `_TerminalStyle` fields that it sets.
_ATTRIBUTE_CODES: dict[int, dict[str, Any]] = {
    1: {"bold": True},
    2: {"faint": True},
    3: {"italic": True},
    4: {"underline": True},
    7: {"inverse": True},
    9: {"strikethrough": True},
    22: {"bold": False, "faint": False},
    23: {"italic": False},
    24: {"underline": False},
    27: {"inverse": False},
    29: {"strikethrough": False},
}
_EXTENDED_FOREGROUND, _EXTENDED_BACKGROUND, _EXTENDED_UNDERLINE = 38, 48, 58
#: ANSI color numbers by hue, from red in steps of 60 degrees.
_COLORS_BY_HUE = (1, 3, 2, 6, 4, 5)
_GRAY, _WHITE = 0, 7


class _TerminalStyle(Struct, frozen=True):
    """Colors are reduced to the eight ANSI colors, so that a theme can keep each one readable."""

    foreground: int | None = None
    background: int | None = None
    bold: bool = False
    faint: bool = False
    italic: bool = False
    underline: bool = False
    inverse: bool = False
    strikethrough: bool = False


def render_ansi(text: str) -> str:
    """Return the terminal output `text` as HTML for the content of a `<pre>` element."""
    if "\x1b" not in text:
        return escape_text(text)
    leading_text, *segments = _ANSI_ESCAPE.split(text)
    parts = [escape_text(leading_text)]
    style = _TerminalStyle()
    open_classes = ""
    for sgr_parameters, segment in zip(segments[::2], segments[1::2], strict=True):
        if sgr_parameters is not None:
            style = _apply_sgr(style, sgr_parameters)
        if segment and (classes := _get_css_classes(style)) != open_classes:
            if open_classes:
                parts.append("</span>")
            if classes:
                parts.append(f'<span class="{classes}">')
            open_classes = classes
        parts.append(escape_text(segment))
    if open_classes:
        parts.append("</span>")
    return "".join(parts)


@lru_cache(maxsize=1024)
def _apply_sgr(style: _TerminalStyle, sgr_parameters: str) -> _TerminalStyle:
    """Return `style` after the escape sequence whose parameters are `sgr_parameters`, such as `1;31`."""
    parameters = iter(sgr_parameters.split(";"))
    for parameter in parameters:
        code, *subparameters = (int(number or 0) for number in parameter.split(":"))
        if code == 0:
            style = _TerminalStyle()
        elif code in (_EXTENDED_FOREGROUND, _EXTENDED_BACKGROUND, _EXTENDED_UNDERLINE):
            color = _read_extended_color(subparameters, parameters)
            if code == _EXTENDED_FOREGROUND:
                style = replace(style, foreground=color)
            elif code == _EXTENDED_BACKGROUND:
                style = replace(style, background=color)
        elif code // 10 in (3, 9):
            style = replace(style, foreground=code % 10 if code % 10 < 8 else None)
        elif code // 10 in (4, 10):
            style = replace(style, background=code % 10 if code % 10 < 8 else None)
        elif code == 4 and subparameters == [0]:
            style = replace(style, underline=False)
        else:
            style = replace(style, **_ATTRIBUTE_CODES.get(code, {}))
    return style


def _read_extended_color(subparameters: list[int], parameters: Iterator[str]) -> int:
    """Read a 256-color or RGB value from `subparameters` (`38:5:N`), or else from `parameters` (`38;5;N`)."""
    following_values = (int(parameter.partition(":")[0] or 0) for parameter in parameters)
    values = iter(subparameters) if subparameters else following_values
    if next(values, 0) == 5:
        return _convert_palette_color(next(values, 0))
    if len(subparameters) > 3:
        # A color space ID may precede the three channels.
        return _find_nearest_color(*subparameters[-3:])
    return _find_nearest_color(next(values, 0), next(values, 0), next(values, 0))


@cache
def _get_css_classes(style: _TerminalStyle) -> str:
    """Return the space-separated classes of styles/call.css for `style`."""
    background = style.background
    if style.inverse:
        background = _WHITE if style.foreground is None else style.foreground
    foreground = _GRAY if style.faint and style.foreground is None else style.foreground
    # On a colored background the text has the page's background color, because no other is always readable there.
    color = foreground if background is None else background
    classes = {
        f"a{color}": color is not None,
        "ap": background is not None,
        "ab": style.bold,
        "ai": style.italic,
        "au": style.underline,
        "as": style.strikethrough,
    }
    return " ".join(name for name, applies in classes.items() if applies)


def _convert_palette_color(index: int) -> int:
    """Return the ANSI color for `index` in the 256-color palette: 16 named colors, a 6×6×6 cube, then grays."""
    if index < 16:
        return index % 8
    if index < 232:
        red, green, blue = (51 * ((index - 16) // divisor % 6) for divisor in (36, 6, 1))
        return _find_nearest_color(red, green, blue)
    return _WHITE if index > 249 else _GRAY


def _find_nearest_color(red: int, green: int, blue: int) -> int:
    hue, saturation, value = rgb_to_hsv(red, green, blue)
    if saturation < 0.25:
        return _WHITE if value > 190 else _GRAY
    return _COLORS_BY_HUE[round(hue * 6) % 6]
