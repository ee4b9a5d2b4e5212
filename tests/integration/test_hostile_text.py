import json
import re
import tempfile
import unicodedata
from contextlib import chdir
from html.parser import HTMLParser
from pathlib import Path
from random import Random
from xml.etree import ElementTree

import tomli_w
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect

from runshelf.schema.document import parse_document

from support.all_fields import read_output_texts, replace_surrogates, run_every_command, write_inputs
from support.archive import read_files
from support.documents import T0, make_report, save_json

#: A successful injection creates an element, an attribute or a class with `evil` in its name, or the number 7654321.
MARKUP = [
    "<evil evil=1>",
    '" evil="',
    "' evil='",
    " evil=1 ",
    "</script><evil>",
    "</title></style></textarea></noscript></pre><evil>",
    "<!--<script>",
    "<!--part--><evil>",
    "--><evil>",
    '<script type="application/json" id="atfgraph-path-bundle">{}</script>',
    "]]><evil/>",
    "</head></body><evil>",
    "{{ 7654320 + 1 }}{% if %}{# %s {0} ${evil}",
    "javascript:evil()",
    "[a](javascript:evil()) [b](JAVA&#9;SCRIPT:evil) <vbscript:evil> [c](//example.invalid) [d](../e)",
    "![a](https://example.invalid/a.png) ![b](data:image/svg+xml,<evil/>)",
    '\n```evil" evil="\n<evil>\n```\n| a |\n|:-:|\n| <evil> |\n',
    "&lt;evil&gt; &#x202e; &#27; &rlm; &",
]
CHARACTERS = ["\x00", "\x1b[31m", "\x1b]0;evil\x07", "\x9b2J", "\r", "\x08", "\x7f", "\u202e", "\u2066", "\u200b"]
CHARACTERS += ["\u2028", "\ufeff", "\ud800", "\U000e0041", "\uffff"]
NAMES = ["../../evil", "/evil", "..\\evil", "CON", ".", "..", "a#b?c%00", "__proto__", "\n", "\\"]
NUMBERS = [0, 1, 2, -1, T0, -T0, 2**31, 2**53 + 1, 2**63, -(2**63) - 1, 10**30, 10**300]

fragments = st.sampled_from(MARKUP + CHARACTERS + NAMES) | st.text(min_size=1, max_size=4)
strings = st.lists(fragments, min_size=1, max_size=4).map("".join)


class InjectionFinder(HTMLParser):
    """Finds injected tags with Python's own parser, so that the test does not depend on `check` alone."""

    def __init__(self, markup):
        super().__init__()
        self.injected_tags = []
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        values = dict(attributes)
        is_scripted = "script:" in (values.get("href") or "").lower()[:12]
        if is_scripted or "evil" in " ".join((tag, *values, values.get("class") or "")):
            self.injected_tags.append(self.get_starttag_text())


def find_raw_control_characters(text):
    """Return the control and invisible characters in `text`, except joiners, which belong in some words."""
    raw = (character for character in set(text) if character not in "\n\t\u200c\u200d")
    dangerous = ("\u200b", "\u200f", "\u202e", "\u2066", "\ufeff", "\U000e0041")
    return [
        character
        for character in raw
        if character in dangerous or unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp")
    ]


@settings(max_examples=12, phases=[Phase.explicit, Phase.generate])
@given(st.lists(strings, min_size=1, max_size=6), st.integers(0, 1000))
@example(["".join(MARKUP + CHARACTERS + NAMES)], 0)
@example(MARKUP + CHARACTERS + NAMES, 0)
@example(MARKUP, 1)
def test_hostile_text_stays_text_in_every_field_of_every_format(runshelf, tmp_path, texts, seed):
    root_directory = Path(tempfile.mkdtemp(dir=tmp_path))
    (root_directory / "a/b/c").mkdir(parents=True)
    choice = Random(seed).choice
    with chdir(root_directory / "a/b/c"):
        write_inputs(lambda: choice(texts))
        with Path("site.toml").open("a") as config:
            config.write("\n" + tomli_w.dumps({"title": replace_surrogates(choice(texts))}))
        for result in run_every_command(runshelf):
            assert find_raw_control_characters(result.err) == []
            if result.out:
                json.loads(result.out)
        for page in Path("out").glob("*.html"):
            runshelf("check", page)
        assert parse_document(Path("out/1.html").read_bytes()).kind == "bundle"
        output_texts = read_output_texts("public", "out")
    allowed_prefixes = tuple(f"a/b/c/{name}" for name in ("content/", "in/", "out/", "public/", "site.toml"))
    assert [name for name in read_files(root_directory) if not name.startswith(allowed_prefixes)] == []

    for name, text in output_texts.items():
        if ".html" in name and text.startswith("<"):
            assert InjectionFinder(text).injected_tags == [], name
            assert "7654321" not in text and "<evil" not in text, name
            markup = re.sub(r'<script( type="module")?>.*?</script>', "", text, flags=re.S)
            assert find_raw_control_characters(markup) == [], name
    assert not [node for node in ElementTree.fromstring(output_texts["public/feed.xml"]).iter() if "evil" in node.tag]


def test_hostile_names_and_values_reach_the_terminal_escaped(runshelf):
    text = "\x1b]0;evil\x07\x9b2J\r\u202e"
    save_json(Path("content/good.json"), make_report())
    save_json(Path(f"content/{text}.json"), make_report(schema_version=text))
    Path(f"{text}.jsonl").write_text('{"sessionId": "a"\n')
    Path(f"{text}.html").write_text(f'<a href="{text}">')
    Path("odd.toml").write_text(tomli_w.dumps({text: 1}))
    save_json(Path("phases.json"), {"lanes": [], text: 1})
    failures = [
        (1, "build"),
        (1, "build", "--config", "odd.toml"),
        (1, "import", f"content/{text}.json", f"{text}.jsonl", "--into", "other"),
        (1, "report", "content/good.json", "--phases", "phases.json"),
        (1, "trace", "content/good.json", "--agent", text),
        (1, "share", f"content/{text}.json"),
        (1, "screen", "--check", "content"),
        (1, "check", f"{text}.html"),
        (0, "init", text),
        (2, "check", f"gone{text}"),
        (2, "build", "--jobs", text),
        (2, "build", "content", text),
        (2, f"--{text}"),
    ]
    for status, *command in failures:
        message = runshelf(*command, status=status).err
        assert find_raw_control_characters(message) == [], command
        assert "evil" in message, command


def test_hostile_text_breaks_no_script_in_a_browser(runshelf, page):
    choice = Random(0).choice
    write_inputs(lambda: choice(MARKUP + NAMES + ["constructor"]))
    runshelf("import", "in")
    runshelf("build")
    for path in sorted(Path("public").rglob("*.html")):
        fragments_to_open = ("#conversation", "#files", "#writes", *(f"#trace:{i}" for i in range(5)), "#find?q=evil")
        for fragment in fragments_to_open if path.name.startswith("report") else ("?q=evil",):
            page.goto(path.resolve().as_uri() + fragment)
            page.evaluate("new Promise((done) => requestAnimationFrame(() => requestIdleCallback(done)))")
            assert page.locator("evil, [evil]").count() == 0 and page.problems == [], (path, fragment)
    page.goto(Path("public/search.html").resolve().as_uri() + "?q=evil")
    expect(page.locator("#results").get_by_text("<evil").first).to_be_visible()


@settings(max_examples=4, phases=[Phase.explicit, Phase.generate])
@given(st.lists(st.sampled_from(NUMBERS), min_size=1, max_size=4), st.integers(0, 1000))
@example(NUMBERS, 0)
@example([-(2**63) - 1], 0)
@example([10**300], 0)
def test_extreme_numbers_in_every_field_give_valid_pages(runshelf, tmp_path, numbers, seed):
    choice = Random(seed).choice
    with chdir(tempfile.mkdtemp(dir=tmp_path)):
        write_inputs(lambda: "a")
        for path in (Path("in/report.json"), Path("in/bundle.json")):
            path.write_text(re.sub(r'(?<!version": )(?<=[ \[])\d+', lambda _: str(choice(numbers)), path.read_text()))
        check_result = json.loads(run_every_command(runshelf)[-1].out)
        assert check_result["pages"] > 0
        assert check_result["faults"] == []
