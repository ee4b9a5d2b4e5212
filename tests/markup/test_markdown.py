import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runshelf.markup import markdown, markdown_parser
from runshelf.markup.markdown import is_plain_text, render_markdown

from support.markup import ParsedMarkup

PNG_URL = "data:image/png;base64,iVBORw0KGgo="
SYNTAX_FRAGMENTS = [*"[]()<>!*`|\"'\n -#", "](", "http://a", "javascript:", "<b ", "```", "-|-:\n", PNG_URL]


def render_without_newlines(text, resolve_link=None):
    return str(render_markdown(text, resolve_link)).replace("\n", "")


def generate_inline_texts():
    rng = random.Random(1)
    fragments = ["a", "b c", "**", "**", "`", "\n\n", *" \n*_é():.,&\xa0—-1#>\t!]=|[<~\\@"]
    return ["".join(rng.choices(fragments, k=rng.randrange(1, 9))) for _ in range(8000)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("one\ntwo\n\nthree", "<p>one<br>two</p><p>three</p>"),
        ("# A *b* ~~c~~", "<h3>A <em>b</em> <s>c</s></h3>"),
        ("**a `<b>`**", "<p><strong>a <code>&lt;b&gt;</code></strong></p>"),
        ("3. a\n4. b", '<ol start="3"><li>a</li><li>b</li></ol>'),
        ("```py\npass\n```", "<pre><i class=k>pass</i></pre>"),
        ("> q\n- a\n  - b\n\n# h", "<blockquote><p>q</p></blockquote><ul><li>a<ul><li>b</li></ul></li></ul><h3>h</h3>"),
        ("- [x] a", '<ul><li><span class="task" role="img" aria-label="completed"></span>a</li></ul>'),
    ],
)
def test_markdown_is_rendered_as_html(text, expected):
    assert render_without_newlines(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "<script>alert(1)</script>",
        "<!-- a --> <img src=x onerror=alert(1)>",
        "{{ 7 * 7 }} &lt; &#x202e;",
        "[ERROR]: failed",
        "pkg/__init__.py and snake_case_name",
        "C:\\Users\\_me\\.config",
        "https://me:[masked:password]@example.com",
    ],
)
def test_html_and_accidental_syntax_stay_literal_text(text):
    markup = ParsedMarkup(render_markdown(text))
    assert markup.text == text + "\n"
    assert markup.elements == [("p", {})]


@pytest.mark.parametrize(
    "url", ["javascript:alert(1)", "JaVaScRiPt:x", "//example.com", "/x", "a.py", "data:text/html,x", "http:///x"]
)
def test_url_that_is_not_web_or_mail_is_shown_as_text(url):
    markup = ParsedMarkup(render_markdown(f"[click]({url})"))
    assert markup.text == f"click ({url})\n"
    assert markup.get_attributes("a") == []


@pytest.mark.parametrize(
    ("text", "href"),
    [
        ("(see https://example.com/a_(b)).", "https://example.com/a_(b)"),
        ("**https://example.com/a**", "https://example.com/a"),
        ('[a](<https://example.com/" onclick="x>)', "https://example.com/%22%20onclick=%22x"),
        ("![chart](https://example.com/a.png)", "https://example.com/a.png"),
        ("[![badge](https://example.com/a.png)](https://example.com/)", "https://example.com/"),
        ("<me@example.com>", "mailto:me@example.com"),
    ],
)
def test_urls_and_remote_images_become_links(text, href):
    markup = ParsedMarkup(render_markdown(text, show_images=True))
    assert [link["href"] for link in markup.get_attributes("a")] == [href]
    assert markup.get_attributes("img") == []


def test_embedded_raster_image_is_shown_when_images_are_enabled():
    markup = ParsedMarkup(render_markdown(f'![a "b"]({PNG_URL})', show_images=True))
    assert markup.get_attributes("img") == [{"src": PNG_URL, "alt": 'a "b"'}]


@pytest.mark.parametrize(("url", "show_images"), [(PNG_URL, False), (PNG_URL.replace("png", "svg+xml"), True)])
def test_disabled_or_vector_image_becomes_a_placeholder(url, show_images):
    markup = render_markdown(f"![a]({url})", show_images=show_images)
    assert "Picture left out" in markup
    assert "base64" not in markup


def test_table_cells_are_aligned_with_classes():
    cells = ParsedMarkup(render_markdown("a | b\n:-: | -:\n1 | 2")).get_attributes("td")
    assert cells == [{"class": "to-center"}, {"class": "to-right"}]


def test_note_has_no_forced_line_breaks():
    assert render_markdown("a\nb", {}.get) == "<p>a\nb</p>\n"


def test_note_links_only_the_targets_that_the_resolver_knows():
    markup = render_without_newlines("[b](b.md) [c](c.md)", {"b.md": "b.html"}.get)
    assert markup == '<p><a href="b.html" rel="nofollow">b</a> c <span class="muted">(c.md)</span></p>'


def test_simple_inline_fast_path_agrees_with_the_parser(monkeypatch):
    texts = generate_inline_texts()
    assert any("**" in text and markdown._SIMPLE_INLINE.fullmatch(text) for text in texts)
    fast_results = {text: render_markdown(text) for text in texts}
    monkeypatch.setattr(markdown, "_SIMPLE_INLINE", re.compile("(?!)"))
    assert {text: render_markdown(text) for text in texts} == fast_results


@pytest.mark.parametrize(
    ("pattern_name", "line_pool"),
    [
        ("_FLAT_LIST", "- a,- **b**,- [ ] c,- d | e,1. a,2. `b`,  - f,  g,,,h,# i,-|-,> - j"),
        ("_PLAIN_PARAGRAPH", "a,{b,**c**,`d`,  e,     f,,,     ,g | h,-|-,---,- i,2. j,> k,```"),
    ],
)
def test_block_fast_path_agrees_with_the_parser(monkeypatch, pattern_name, line_pool):
    rng = random.Random(1)
    texts = ["\n".join(rng.choices(line_pool.split(","), k=rng.randrange(1, 7))) for _ in range(2000)]
    assert any(getattr(markdown_parser, pattern_name).match(text) for text in texts)
    fast_results = {text: render_markdown(text) for text in texts}
    monkeypatch.setattr(markdown_parser, pattern_name, re.compile("(?!)"))
    assert {text: render_markdown(text) for text in texts} == fast_results


def test_skipping_text_without_delimiters_changes_no_emphasis(monkeypatch):
    texts = generate_inline_texts()
    fast_results = {text: render_markdown(text) for text in texts}
    monkeypatch.delattr(markdown_parser._GuardedInlineParser, "process_text")
    assert {text: render_markdown(text) for text in texts} == fast_results


def test_plain_text_renders_as_paragraphs_of_the_same_text():
    plain_texts = list(filter(is_plain_text, generate_inline_texts()))
    assert plain_texts
    for text in plain_texts:
        markup = ParsedMarkup(render_markdown(text))
        assert {tag for tag, _ in markup.elements} <= {"p", "br"}
        assert markup.text == text.replace("\n\n", "\n") + "\n"


@given(st.lists(st.sampled_from(SYNTAX_FRAGMENTS)))
def test_output_has_only_allowed_tags_attributes_and_urls(fragments):
    for tag, attributes in ParsedMarkup(render_markdown("".join(fragments))).elements:
        assert re.fullmatch("p|a|br|hr|em|strong|code|pre|[uo]l|li|h[3-6]|blockquote|t\\w+|span|small", tag)
        assert set(attributes) <= {"href", "rel", "class", "tabindex", "role", "aria-label"}
        assert attributes.get("href", "http://a").startswith("http://a")
