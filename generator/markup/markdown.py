"""Markdown as HTML that cannot load resources, run scripts or set styles.

`markdown_parser` is imported inside functions, so that commands that render nothing do not load mistune.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from markupsafe import Markup

from .elements import escape_text, is_raster_data_url, render_preformatted
from .highlight.highlighter import highlight_code
from .highlight.languages import detect_language

#: A node of mistune's syntax tree.
type _MarkdownToken = dict[str, Any]
#: Returns the `href` for a link target that is not a web or mail URL, or None to show the link as text.
type LinkResolver = Callable[[str], str | None]

# A colon that starts no URL, or an underscore inside a word.
_INERT_SYMBOL = r":(?!//)|(?<=[^\W_])_(?=[^\W_])"
_PLAIN_LINE = rf"[^\W\d_](?:[^\n\r\\`*_\[<~|:]++|{_INERT_SYMBOL})*+(?<!\s)"
_PLAIN_TEXT = re.compile(rf"{_PLAIN_LINE}(?:\n\n?{_PLAIN_LINE})*+")

# Inline text with only unambiguous `code` and **bold** bypasses the parser, which saves a tenth of a cold build.
# These symbols end no link text, and start no autolink, strikethrough or escape.
_LITERAL_SYMBOL = r"\](?!\()|<(?![^\s<>:@]*+[:@])|~(?!~)|\\(?=[^\W_]| )"
_SIMPLE_PART = rf"[^\n\\`*_\]<~:]++|{_INERT_SYMBOL}|{_LITERAL_SYMBOL}|(?<! )\n *+(?!\s)|`(?! )[^`\n*]++`(?!`)"
_SIMPLE_BOLD = rf"(?<![^ \n(])\*\*(?!\s)(?:{_SIMPLE_PART})++(?<!\s)\*\*(?![^ \n:,.)])"
_SIMPLE_INLINE = re.compile(rf"(?:{_SIMPLE_PART}|{_SIMPLE_BOLD})*+")
_SOFT_BREAK = re.compile(r"\n *")

_WEB_OR_MAIL_URL = re.compile(r"https?://[^\W_]|mailto:", re.IGNORECASE)
_TASK_MARKER = re.compile(r"\[([ xX])\] +")
_INLINE_TAGS = {"emphasis": "em", "strong": "strong", "strikethrough": "s"}
_BLOCK_TAGS = {"paragraph": "p", "block_quote": "blockquote", "table_body": "tbody", "table_row": "tr"}


def render_markdown(text: str, resolve: LinkResolver | None = None, *, show_images: bool = False) -> Markup:
    """Return the Markdown `text` as HTML for a `.prose` element. Text that exceeds a parser limit is preformatted.

    Without `resolve`, `text` is a message and keeps its line breaks. With it, `text` is a note, whose lines are
    reflowed. With `show_images`, embedded raster images are shown; otherwise they become placeholders.
    """
    from .markdown_parser import parse_blocks

    tokens = parse_blocks(text)
    if tokens is None:
        return Markup(render_preformatted(escape_text(text)))
    soft_break = "\n" if resolve else "<br>\n"
    return Markup(_MarkdownRenderer(soft_break, resolve, show_images).render_tokens(tokens))


def is_plain_text(text: str) -> bool:
    """Return whether `text` has no Markdown syntax, so that its source would look the same as its rendering."""
    return _PLAIN_TEXT.fullmatch(text) is not None


def render_task_checkbox(status: str) -> Markup:
    """Return the checkbox of a to-do item whose state is `status`, such as `in_progress`."""
    return Markup('<span class="task" role="img" aria-label="%s"></span>') % status.replace("_", " ")


@dataclass
class _MarkdownRenderer:
    """Each block ends with white space, so that words stay separate when the tags are removed for search."""

    soft_break: str
    resolve_link: LinkResolver | None
    show_images: bool
    is_inside_link: bool = False

    def render_tokens(self, tokens: list[_MarkdownToken]) -> str:
        return "".join([self._render_token(token) for token in tokens if token["type"] != "blank_line"])

    def _render_token(self, token: _MarkdownToken) -> str:
        kind, attributes = token["type"], token.get("attrs", {})
        if "text" in token:
            return self._render_element(kind, attributes, self._render_inline(token["text"].strip(" \n\t\f")))
        if kind == "block_code":
            language = detect_language(attributes.get("info", "").partition(" ")[0])
            return render_preformatted(highlight_code(token["raw"].removesuffix("\n"), language)) + "\n"
        if kind == "codespan":
            return f"<code>{escape_text(token['raw'])}</code>"
        if "raw" in token:
            return escape_text(token["raw"])
        if kind in ("link", "image"):
            return self._render_link(token)
        if kind == "list_item":
            return self._render_list_item(token["children"])
        return self._render_element(kind, attributes, self.render_tokens(token.get("children", [])))

    def _render_element(self, kind: str, attributes: dict[str, Any], content: str) -> str:
        """Return the element for a token of the type `kind` whose children have been rendered as `content`."""
        if tag := _INLINE_TAGS.get(kind):
            return f"<{tag}>{content}</{tag}>"
        if tag := _BLOCK_TAGS.get(kind):
            return f"<{tag}>{content}</{tag}>\n"
        match kind:
            case "softbreak":
                return self.soft_break
            case "linebreak":
                return "<br>\n"
            case "thematic_break":
                return "<hr>"
            case "heading":
                # `h1` and `h2` are reserved for the page itself.
                level = min(attributes["level"] + 2, 6)
                return content and f"<h{level}>{content}</h{level}>\n"
            case "list":
                start = f' start="{attributes["start"]:d}"' if "start" in attributes else ""
                return f"<ol{start}>{content}</ol>" if attributes["ordered"] else f"<ul>{content}</ul>"
            case "table":
                return f'<table tabindex="0">{content}</table>'
            case "table_head":
                return f"<thead><tr>{content}</tr></thead>\n"
            case "table_cell":
                tag = "th" if attributes["head"] and content else "td"
                alignment = attributes["align"]
                class_attribute = f' class="to-{alignment}"' if alignment in ("center", "right") else ""
                return f"<{tag}{class_attribute}>{content}</{tag}> "
        return content and content + "\n"

    def _render_inline(self, text: str) -> str:
        if not _SIMPLE_INLINE.fullmatch(text):
            from .markdown_parser import parse_inline

            return self.render_tokens(parse_inline(text))
        markup = escape_text(text)
        if "\n" in markup:
            markup = _SOFT_BREAK.sub(self.soft_break, markup)
        for delimiter, tag in (("`", "code"), ("**", "strong")):
            if delimiter in markup:
                parts = markup.split(delimiter)
                parts[1::2] = [f"<{tag}>{part}</{tag}>" for part in parts[1::2]]
                markup = "".join(parts)
        return markup

    def _render_list_item(self, children: list[_MarkdownToken]) -> str:
        checkbox = ""
        if children and (marker := _TASK_MARKER.match(children[0].get("text", ""))):
            children[0]["text"] = children[0]["text"][marker.end() :]
            checkbox = render_task_checkbox("pending" if marker[1] == " " else "completed")
        return f"<li>{checkbox}{self.render_tokens(children)}</li>"

    def _render_link(self, token: _MarkdownToken) -> str:
        """Render a link or an image. Links only web, mail and resolved URLs, and shows only embedded images."""
        from .markdown_parser import restore_typed_url

        url = token["attrs"]["url"]
        is_nested = self.is_inside_link
        self.is_inside_link = True
        label = Markup(self.render_tokens(token["children"]))
        self.is_inside_link = is_nested

        if token["type"] == "image" and url.startswith("data:"):
            if self.show_images and is_raster_data_url(url):
                return str(Markup('<img src="{}" alt="{}">').format(url, label.striptags() or "Picture"))
            return f'{label} <small class="badge">Picture left out</small>'
        href = url if _WEB_OR_MAIL_URL.match(url) else self.resolve_link and self.resolve_link(url)
        if href and not is_nested:
            return str(Markup('<a href="{}" rel="nofollow">{}</a>').format(href, label.strip() or url))
        typed_url = escape_text(restore_typed_url(url))
        return str(label) if typed_url in label else f'{label} <span class="muted">({typed_url})</span>'
