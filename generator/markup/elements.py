"""HTML primitives that the other markup modules share."""

import re

_RASTER_DATA_URL = re.compile(r"data:image/(?:png|jpeg|gif|webp);base64,[A-Za-z0-9+/]+={0,2}")


def escape_text(text: str) -> str:
    """Return `text` escaped for the content of an element. Quotes are kept, so it is not safe in an attribute."""
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def render_preformatted(markup: str, class_names: str = "") -> str:
    """Return a `<pre>` element that contains `markup` and has the space-separated `class_names`."""
    if markup.startswith(("\n", "\r\n")):
        # An HTML parser drops a newline that directly follows `<pre>`.
        markup = f"<span>{markup}</span>"
    attributes = f' class="{class_names}"' if class_names else ""
    return f"<pre{attributes}>{markup}</pre>"


def is_raster_data_url(url: str) -> bool:
    """Return whether `url` is the `data:` URL of an image in a format that cannot contain a script."""
    return _RASTER_DATA_URL.fullmatch(url) is not None
