"""Parses rendered markup for assertions."""

from html.parser import HTMLParser

_VOID_ELEMENTS = ("br", "hr", "img")


class ParsedMarkup(HTMLParser):
    """Parses balanced markup. `pieces` pairs each text node with the (tag, attributes) of its ancestors."""

    def __init__(self, markup):
        super().__init__()
        self.elements, self.pieces, self._open_elements = [], [], []
        self.feed(str(markup))
        self.close()
        assert self._open_elements == []

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))
        if tag not in _VOID_ELEMENTS:
            self._open_elements.append(self.elements[-1])

    def handle_endtag(self, tag):
        assert self._open_elements.pop()[0] == tag

    def handle_data(self, data):
        self.pieces.append((data, list(self._open_elements)))

    def handle_comment(self, data):
        raise AssertionError(f"unexpected comment: {data}")

    @property
    def text(self):
        return "".join(text for text, _ in self.pieces)

    def get_attributes(self, tag):
        return [attrs for name, attrs in self.elements if name == tag]

    def get_texts_within(self, name):
        """Return the text nodes inside the tag `name` or, for `.name`, inside that class."""
        return [
            text
            for text, ancestors in self.pieces
            if any(
                name == tag or (name[0] == "." and name[1:] in attrs.get("class", "").split())
                for tag, attrs in ancestors
            )
        ]


def find_start_tags(page, name):
    """Return the attributes of each `name` tag in `page`, whose minified markup need not be balanced."""
    tags = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attrs: tag == name and tags.append(dict(attrs))
    parser.feed(page)
    return tags
