import pytest
from hypothesis import given
from hypothesis import strategies as st

from runshelf.checkout.symbols.grammars import get_grammar
from runshelf.checkout.symbols.parser import _stop_worker, parse_outline

#: By path, a source text and the kind, name path and line range of each of its symbols.
SAMPLES = {
    "a.py": (
        "@cache\ndef f():\n    def g(): pass\nif x:\n    class C:\n        async def m(self):\n            pass\n",
        "def f 1-3; def f/g 3-3; class C 5-7; def C/m 6-7",
    ),
    "a.rs": (
        "#[derive(Debug)]\nstruct App;\nimpl App {\n  fn run() {}\n}\nimpl Display for App {}\n"
        "mod tests {\n  #[test]\n  fn t() {}\n}\ntrait T { fn a(); }\n",
        "struct App 1-2; impl App 3-5; fn App/run 4-4; impl Display for App 6-6; mod tests 7-10; fn tests/t 8-9; "
        "trait T 11-11; fn T/a 11-11",
    ),
    "a.go": (
        "package a\ntype S[T any] struct {\n}\nfunc (s *S[T]) Run() {\n\tvar x = 1\n}\nconst (\n\tA = 1\n\tB = 2\n)\n",
        "type S 2-3; func S.Run 4-6; const A 8-8; const B 9-9",
    ),
    "A.java": (
        "class A {\n  A() {}\n  @Override\n  void f() {}\n  void f(int x) {}\n  enum E { X; void g() {} }\n}\n",
        "class A 1-7; constructor A/A 2-2; method A/f 3-4; method A/f 5-5; enum A/E 6-6; method A/E/g 6-6",
    ),
    "a.js": (
        "export const f = () => {\n  const n = 1;\n  function g() {}\n};\nclass C {\n  h = () => 1;\n  x = 2;\n}\n"
        "const { a } = b;\nconst limit = 3;\n",
        "function f 1-4; function f/g 3-3; class C 5-8; method C/h 6-6; variable limit 10-10",
    ),
    "a.cjs": (
        "(function () {\n  window.onload = function () {};\n  a.b = 1;\n})();\nmodule.exports = {\n  run() {},\n};\n",
        "function window.onload 2-2; variable module.exports 5-7; method module.exports/run 6-6",
    ),
    "a.ts": (
        "interface I {\n  m(): void;\n}\ntype T = 1;\nnamespace N {\n  export function f<A>(a: A) {}\n}\n"
        "export abstract class K {\n  @bound\n  m() {}\n}\n",
        "interface I 1-3; method I/m 2-2; type T 4-4; namespace N 5-7; function N/f 6-6; class K 8-11; method K/m 9-10",
    ),
    "a.tsx": ("export default function Page() {\n  return <p>é</p>;\n}\n", "function Page 1-3"),
    "a.md": (
        "---\na: b\n---\n# Guide #\n\nQuick start\n---\n```\n# no\n```\n\n### In/out\n\n## End",
        "h1 Guide 4-14; h2 Guide/Quick start 6-12; h3 Guide/Quick start/In/out 12-12; h2 Guide/End 14-14",
    ),
}


@pytest.mark.parametrize("path", SAMPLES)
def test_outline_lists_the_symbols_and_line_ranges_of_each_language(path):
    source, expected = SAMPLES[path]
    outline = parse_outline(get_grammar(path), source.encode())
    descriptions = [
        f"{symbol.kind} {symbol.name_path} {first}-{last}" for symbol, (first, _, last) in outline.line_numbers.items()
    ]
    assert "; ".join(descriptions) == expected
    assert not outline.has_syntax_error


def test_non_ascii_names_are_preserved():
    names = [f"größe_名前_{number}" for number in range(3)]
    outline = parse_outline(get_grammar("a.py"), "".join(f"def {name}(): pass\n" for name in names).encode())
    assert [symbol.name for symbol in outline.symbols] == names


@given(st.sampled_from(list(SAMPLES)), st.integers(0, 200), st.integers(0, 20), st.binary(max_size=8))
def test_symbols_of_corrupted_source_have_valid_line_ranges(path, offset, length, random_bytes):
    source = SAMPLES[path][0].encode()
    source = source[:offset] + random_bytes + source[offset + length :]
    for first_line, name_line, last_line in parse_outline(get_grammar(path), source).line_numbers.values():
        assert 1 <= first_line <= name_line <= last_line <= source.count(b"\n") + 1


@pytest.mark.parametrize(
    ("path", "source"),
    [
        pytest.param("a.py", "".join(f"{' ' * depth}if x:\n" for depth in range(600)) + " " * 600 + '"a"', id="crash"),
        pytest.param("A.java", "a<" * 50_000, id="memory"),
        pytest.param("a.js", "/* a " * 40_000, id="time"),
    ],
)
def test_worker_is_restarted_after_a_text_exceeds_its_limits(path, source):
    assert parse_outline(get_grammar(path), source.encode()) is None
    assert parse_outline(get_grammar("a.py"), b"def f(): pass").symbols[0].name == "f"


def test_worker_imports_nothing_from_the_current_directory(tmp_path):
    (tmp_path / "tree_sitter.py").write_text("raise SystemExit")
    _stop_worker()
    assert parse_outline(get_grammar("a.py"), b"def f(): pass").symbols[0].name == "f"


def test_nesting_depth_is_limited():
    outline = parse_outline(get_grammar("a.js"), b"function f() {" * 5000 + b"}" * 5000)
    assert len(outline.symbols) == 41
