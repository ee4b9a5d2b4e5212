import tree_sitter_python
from hypothesis import given
from hypothesis import strategies as st
from tree_sitter import Language, Parser

from runshelf.checkout.symbols.worker import IncrementalParser

from support.checkouts import SHOP_SOURCE

#: The offset and the length of a range, and its replacement.
EDITS = st.tuples(
    st.integers(0, len(SHOP_SOURCE)), st.integers(0, 30), st.sampled_from(["", "x", "\n", "def a(): 1\n"])
)


def serialize_node(node):
    return node.type, node.byte_range, [serialize_node(child) for child in node.children]


@given(st.lists(EDITS))
def test_incremental_parse_equals_a_full_parse(edits):
    language = Language(tree_sitter_python.language())
    parser = IncrementalParser(language)
    text = SHOP_SOURCE
    for offset, length, replacement in edits:
        text = text[:offset] + replacement + text[offset + length :]
        for version in (SHOP_SOURCE.encode(), text.encode()):
            expected = Parser(language).parse(version)
            assert serialize_node(parser.parse(version).root_node) == serialize_node(expected.root_node)
