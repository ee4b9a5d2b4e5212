import random
import re
import sys
import unicodedata

import pytest

from runshelf.rendering.theme import THEMES_DIRECTORY
from runshelf.site.search.terms import MAX_TERM_LENGTH, extract_adjacency_terms, extract_terms

CASES = {
    "Fix the parser!": "fix the parser",
    "get_user_id": "getuserid userid id",
    "__init__": "init",
    "fetchUserID": "fetchuserid userid id",
    "HTTPServer2Go": "httpserver2go server2go go",
    "UTF8 sha256": "utf8 sha256",
    "src/app-core/Main.py": "src app core main py",
    "Crème BRÛLÉE": "creme brulee",
    "cafe\u0301 Straße Øre İstanbul": "cafe strasse ore istanbul",
    "étatÉlevé": "etateleve eleve",
    "ΟΔΌΣ Привет": "οδοσ привет",
    "ｆｕｌｌ ﬁle soft\xadware": "full file software",
    "left—right→“up”🙂down": "left right up down",
    "全文検索 of v2版": "全文 文検 検索 索 of v2 版",
    "ｶﾞｽ か\u3099き": "ガス ス がき き",
    unicodedata.normalize("NFD", "검색어"): "검색 색어 어",
    "हिन्दी": "हिन्दी",
    "\x1b[1;32mPASSED\x1b[0m \x1b[31mf\x1b[0mound": "passed found",
    "toolu_01AbCd2EfGh3IjKl4MnOpQrS": "toolu01abcd2efgh3ijkl4mnopqrs 01abcd2efgh3ijkl4mnopqrs",
    "x" * 50: "x" * MAX_TERM_LENGTH,
    "aB" * 101: "ab" * (MAX_TERM_LENGTH // 2),
    "_ -> ***": "",
}


@pytest.mark.parametrize(("text", "expected"), CASES.items())
def test_terms_are_the_suffixes_of_each_word(text, expected):
    assert extract_terms(text) == set(expected.split())


def test_adjacent_words_of_a_path_get_adjacency_terms():
    assert extract_adjacency_terms("cat Src/my_app.py now") == ["/src/myapp", "/myapp/py"]


@pytest.mark.parametrize(
    "repeated_text",
    ["aB", "A", "a_", "1a", "\u0301\u0316", "\u0f72\u0f71", "検", "\x1b[1;", "\u1161", "a.", "ﷺ"],
    ids=ascii,
)
def test_a_long_repetition_has_few_and_short_terms(repeated_text):
    terms = extract_terms(repeated_text * 60_000)
    assert len(terms) <= MAX_TERM_LENGTH
    assert all(len(term) <= MAX_TERM_LENGTH for term in terms)


def test_the_browser_tokenizes_as_python_does(page):
    characters = [
        chr(code) for code in range(sys.maxunicode) if unicodedata.category(chr(code)) not in ("Cn", "Co", "Cs")
    ]
    # Most characters are Han and Hangul, which all take the same code path, so one in 50 of them is enough.
    characters = [
        character
        for character in characters
        if ord(character) % 50 == 0 or not unicodedata.name(character, "").startswith(("CJK UNI", "HANGUL SYL"))
    ]
    texts = [
        *CASES,
        *(
            " ".join(f"a{character}B" for character in characters[offset : offset + 200])
            for offset in range(0, len(characters), 200)
        ),
    ]
    rng = random.Random(1)
    alphabet = [*"aabABC19__ ./-éÉßΣ検索かｶﾞ가𠀋𐐀ไ\u0301\u3099\u1100\u1161\u11a8\xad\u200b", "\x1b[0m", "a1b2c3D4e5F6"]
    texts += ["".join(rng.choices(alphabet, k=rng.randint(1, 40))) for _ in range(1500)]

    modules = [(THEMES_DIRECTORY / f"default/scripts/{name}.js").read_text() for name in ("accents", "search/terms")]
    source = re.sub(r"(?m)^import .*|^export ", "", "\n".join(modules))
    tokenize = """texts.map((text) => [
      Array.from(iterateTerms(foldText(text.replace(ANSI_ESCAPE, "")).folded), ([term]) => term),
      extractQueryWords(text),
      extractAdjacencyTerms(text),
    ].map((group) => group.join(" ")))"""
    for text, groups in zip(texts, page.evaluate(f"(texts) => {{ {source}; return {tokenize} }}", texts), strict=True):
        terms, query_words, adjacency_terms = (set(group.split()) for group in groups)
        assert terms == extract_terms(text), ascii(text)
        assert query_words <= terms, ascii(text)
        assert adjacency_terms == set(extract_adjacency_terms(text)), ascii(text)
