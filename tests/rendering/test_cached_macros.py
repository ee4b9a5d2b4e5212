import jinja2
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markupsafe import Markup

from runshelf.rendering.cached_macros import CachedMacro

TEMPLATE = """{% macro row(kind, title, body_html) %}
<p class="{{ kind }}" title="{{ title }}">{% if title %}<b>{{ title }}</b>{% endif %}{{ body_html or "empty" }}</p>
{% endmacro %}"""
FRAGMENTS = ["a", "<", ">", "&", '"', "'", "<!slot title>", "<!slot body_html>", "{}", "%s", "\\1"]
TEXTS = st.lists(st.sampled_from(FRAGMENTS), max_size=3).map("".join)


@pytest.fixture(scope="module")
def macro():
    return jinja2.Environment(autoescape=True).from_string(TEMPLATE).module.row


@given(calls=st.lists(st.tuples(TEXTS, TEXTS, TEXTS), max_size=5))
def test_cached_macro_returns_the_same_markup_as_the_macro(macro, calls):
    cached_macro = CachedMacro(macro)
    for kind, title, body in calls:
        assert cached_macro(kind, title=title, body_html=body) == macro(kind, title, Markup(body))


def test_macro_is_rendered_once_for_each_combination_of_options_and_empty_slots(macro):
    rendered_kinds = []

    def render_row(kind, **slots):
        rendered_kinds.append(kind)
        return macro(kind, **slots)

    cached_macro = CachedMacro(render_row)
    for kind, title in [("read", "a"), ("read", "b"), ("write", "b"), ("read", ""), ("write", "c")]:
        cached_macro(kind, title=title, body_html="")
    assert rendered_kinds == ["read", "write", "read"]
