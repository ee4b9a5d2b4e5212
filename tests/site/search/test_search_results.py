"""What a query finds, in which order, and what a result shows."""

import random
import re

import pytest
from playwright.sync_api import expect

from runshelf.site.search import index_note, segments

from support.documents import (
    T0,
    make_args,
    make_bundle,
    make_change_content,
    make_node,
    make_output_content,
    make_preview,
    make_read_content,
    make_report,
    make_span,
    make_write,
)
from support.search import DAY_MS, SearchFixture, get_result_names, read_results, run_search


def make_message(kind, text):
    return {"id": text, "kind": kind, "agent": "s1", "t_ms": T0, "text": text}


def test_results_equal_a_scan_of_every_text(page, monkeypatch):
    monkeypatch.setattr(segments, "_SHARD_BYTES", 120)
    rng = random.Random(4)
    parts = ["".join(rng.choices("abcde", k=rng.randint(2, 5))) for _ in range(150)]
    # These two sort one way by code point and the other way in UTF-16.
    han = "検索全文\ufa0e𠀋"
    fixture, sessions = SearchFixture(), {}
    for index in range(300):
        identifiers = [rng.choices(parts, k=rng.randint(1, 3)) for _ in range(12)]
        phrase = "".join(rng.choices(han, k=3))
        styles = ("_".join, lambda name: "".join(map(str.title, name)), lambda name: "_".join(name).upper())
        spellings = [
            rng.choice(styles)(name).replace("e", rng.choice("eé")) + rng.choice(" /.(\n") for name in identifiers
        ]
        sessions[f"s{index}"] = identifiers, phrase
        tree = make_report(
            [make_span(0, name="-", tool="-", content=make_output_content("".join(spellings), phrase))], session_id="-"
        )
        fixture.add(f"s{index}", tree, title="-", project="", start_ms=T0 + rng.randrange(900) * DAY_MS)

    def is_match(word, is_last, identifiers, phrase):
        word = word.replace("_", "").lower()
        # A short word matches only itself, unless it is still being typed.
        matches = str.startswith if is_last or len(word) > 2 else str.__eq__
        return word in phrase or any(matches("".join(name[start:]), word) for name in identifiers for start in range(3))

    def choose_word():
        name = rng.choice(rng.choice(list(sessions.values()))[0])
        return rng.choice(["_".join(name[-2:]), name[0][:3].upper(), name[0][1:], rng.choice(parts), rng.choice(han)])

    queries = [[choose_word() for _ in range(rng.randint(1, 3))] for _ in range(70)] + [
        [a + b] for a in han[-3:] for b in han[-3:]
    ]
    fixture.open(page)
    result_counts = []
    for query in queries:
        expected = {
            name
            for name, session in sessions.items()
            if all(is_match(word, word == query[-1], *session) for word in query)
        }
        results = get_result_names(run_search(page, " ".join(query)))
        assert re.match(rf"{len(expected) or 'No'} result", page.text_content("#status")), query
        assert set(results) <= expected, query
        assert len(set(results)) == min(len(expected), 10), query
        result_counts.append(len(expected))
    # The queries cover empty, narrow and broad results.
    assert 0 in result_counts
    assert sum(0 < count <= 20 for count in result_counts) > 20
    assert max(result_counts) > 20


def test_every_kind_of_text_is_found_and_links_to_its_location(page):
    spans = [
        make_span(0, kind="prompt", name="Start", detail="Start\n" + "filler " * 2000 + "inprompt"),
        make_span(
            1,
            args=make_args(command="make incommand", note=r'"one\ninescape"'),
            content=make_output_content("\x1b[32minoutput"),
        ),
        make_span(
            2,
            kind="read",
            tool="Read",
            file="src/inpath.py",
            content=make_read_content("inread"),
            read=[["a::insymbol", "overview"]],
        ),
        make_span(3, kind="write", tool="Edit", content=make_change_content("-inremoved", "+inadded")),
        make_span(5, error=True, message="inerror", content=make_output_content("preview")),
        make_span(5, name="Bash induplicate"),
    ]
    extras = {
        "version": 1,
        "branch": "inbranch",
        "spans": [
            {"i": 2, "id": "a", "rest": make_read_content("inrest")},
            {"i": 5, "id": "b", "saved": ["insaved"], "answers": ["inanswer"]},
        ],
        "messages": [make_message("reply", "inreply"), make_message("thinking", "inthinking")],
    }
    sha = "0123abcd" * 5
    phase = {"name": "inphase", "start_ms": T0, "end_ms": T0, "attrs": [{"key": "k", "value": "inattribute"}]}
    tree = make_report(
        spans,
        runshelf=extras,
        writes=[
            make_write(3, "inwritten.py"),
            make_write(None, "b.py", landed={"state": "verified", "commits": ["0123abcd" * 5]}),
        ],
        instants=[{"t_ms": T0, "kind": "commit", "sha": sha, "subject": "insubject"}],
        phases={"lanes": [{"name": "Run", "spans": [phase]}], "markers": [{"t_ms": T0, "name": "inmarker"}]},
    )
    previews = {f"{side}_preview": make_preview("available", f"step{side}") for side in ("input", "output", "error")}
    fixture = SearchFixture().add("r", tree, title="intitle", project="inproject")
    fixture.add("b", make_bundle([make_node("b1"), make_node("n2", "b1", **previews)], notes=["inbundle"]))
    fixture.add("n", index_note("Heading", "First.\n\nThen innote, at last.")).open(page)
    words_by_href = {
        "r.html#trace:0?q={}": "inprompt",
        "r.html#trace:1?q={}": "incommand inescape inoutput",
        "r.html#trace:2?q={}": "inpath inread insymbol inrest",
        "r.html#trace:3?q={}": "inremoved inadded inwritten",
        "r.html#trace:5?q={}": "inerror insaved inanswer",
        "r.html#trace:6?q={}": "induplicate",
        "r.html#conversation:0?q={}": "inreply",
        "r.html#conversation:1?q={}": "inthinking",
        "r.html#trace?q={}": "inphase inattribute inmarker",
        "r.html#find?q={}": "insubject 0123abcd0123 inbranch",
        "r.html": "intitle inproject",
        "b.html#step-n2": "stepinput stepoutput steperror",
        "b.html": "inbundle",
        "n.html#:~:text={}": "innote",
    }
    assert run_search(page, "innot")[0]["href"] == "n.html#:~:text=innote"
    for href, words in words_by_href.items():
        for word in words.split():
            assert [result["href"] for result in run_search(page, word)] == [href.format(word)]


def test_a_title_outranks_a_prompt_a_command_and_output(page):
    fixture = SearchFixture()
    contents = {
        "title": "nothing",
        "prompt": make_report([make_span(0, kind="prompt", name="Fix the lexer")]),
        "command": make_report([make_span(0, args=make_args(command="test lexer"))]),
        "output": "lexer",
        "prefix": "lexers",
    }
    for day, (name, content) in enumerate(contents.items()):
        fixture.add(name, content, title="Lexer" if name == "title" else "Other", start_ms=T0 + day * DAY_MS)
    assert get_result_names(fixture.open(page, "?q=lexer")) == list(contents)
    page.select_option("#sort", "newest")
    assert get_result_names(read_results(page)) == list(reversed(contents))


def test_a_path_outranks_its_separate_words(page):
    def make_reading_report(*paths):
        return make_report([make_span(i, kind="read", tool="Read", file=path) for i, path in enumerate(paths)])

    fixture = SearchFixture().add("whole", make_reading_report("src/main.py", "lib/parse.rs", "src/parse.py"))
    fixture.add("scattered", make_reading_report("src/main.py", "lib/parse.rs", "src/parse/a.py"), start_ms=T0 + DAY_MS)
    results = fixture.open(page, "#q=parse.py")
    assert get_result_names(results) == ["whole", "scattered"]
    assert results[0]["href"] == "whole.html#trace:2?q=parse.py"


def test_a_result_quotes_the_prompt_command_or_path_that_matches(page):
    spans = [
        make_span(0, kind="prompt", name="Long", detail="word " * 200 + "Réparer le Café vite"),
        make_span(1, args=make_args(command="pytest -k getUserId"), content=make_output_content("Timeout")),
        make_span(2, kind="read", tool="Read", name="Read docs/全文検索.md", file="docs/全文検索.md"),
    ]
    SearchFixture().add("r", make_report(spans)).open(page)

    (prompt,) = run_search(page, "cafe repar")[0]["hits"]
    assert (prompt["kind"], prompt["marks"]) == ("prompt", ["Répar", "Café"])
    assert prompt["label"] == f"{'word ' * 6}… {'word ' * 5}Réparer le Café vite"
    assert prompt["href"] == "r.html#trace:0?q=R%C3%A9par+Caf%C3%A9"

    (command,) = run_search(page, "user_id timeout")[0]["hits"]
    assert (command["label"], command["marks"]) == ("pytest -k getUserId", ["UserId"])
    assert command["quote"] == "Timeout"

    path, command = run_search(page, "文検索 pytest")[0]["hits"]
    assert (path["label"], path["marks"], command["marks"]) == ("docs/全文検索.md", ["文検索"], ["pytest"])


def test_hostile_text_stays_text(page):
    hostile = "</script><img src=x onerror=alert(1)> \"'&amp; <!-- \u202eevil\x07"
    escaped = hostile.replace("\u202e", "‹U+202E›").replace("\x07", "␇")
    tree = make_report([make_span(0, tool=hostile, name=f"{hostile} {hostile}", args=make_args(command=hostile))])
    SearchFixture().add("r", tree, title=hostile, project=hostile).add("other", "onerror").open(page)
    page.select_option("#project", index=1)
    (result,) = run_search(page, hostile)
    assert (result["title"], result["hits"][0]["kind"], result["hits"][0]["label"]) == (escaped, escaped, escaped)
    assert get_result_names(run_search(page, "onerror")) == ["r"]
    assert page.locator("img").count() == 0
    assert run_search(page, "constructor __proto__") == []


def test_a_word_is_found_in_every_block_of_a_long_sessions_entries(page, monkeypatch):
    monkeypatch.setattr("runshelf.site.search.records._ENTRIES_PER_BLOCK", 8)
    fixture = SearchFixture().add(
        "r",
        make_report(
            [make_span(i, content=make_output_content(f"printed{i}x", "again" * (i % 9 == 0))) for i in range(30)]
        ),
    )
    assert [result["href"] for result in fixture.open(page, "#q=printed29x")] == ["r.html#trace:29?q=printed29x"]
    assert run_search(page, "again")
    page.click("text=1 more place")
    expect(page.locator(".hit")).to_have_count(4)


def test_dense_and_sparse_postings_lead_to_exactly_the_calls_that_have_the_word(page):
    rng = random.Random(5)
    counts = (1, 2, 3, 5, 9, 17, 40)
    spans_by_word = {f"w{count}x{copy}y": rng.sample(range(300), count) for count in counts for copy in range(3)}
    outputs = [[word for word, span_ids in spans_by_word.items() if i in span_ids] for i in range(300)]
    spans = [make_span(i, content=make_output_content(*output)) for i, output in enumerate(outputs)]
    SearchFixture().add("r", make_report(spans)).open(page)
    for word, span_ids in spans_by_word.items():
        run_search(page, word)
        if len(span_ids) > 3:
            page.click("text=/more places?/")
        expect(page.locator(".hit")).to_have_count(len(span_ids))
        (result,) = read_results(page)
        assert {hit["href"] for hit in result["hits"]} == {f"r.html#trace:{i}?q={word}" for i in span_ids}


def test_words_in_one_call_rank_first_and_each_such_call_is_linked(page):
    def make_printing_report(*lines):
        return make_report([make_span(i, content=make_output_content(line)) for i, line in enumerate(lines)])

    fixture = SearchFixture().add("apart", make_printing_report("socket", "closed"), start_ms=T0 + DAY_MS)
    results = fixture.add("met", make_printing_report("socket open", "the socket closed", "closed socket")).open(
        page, "#q=socket+closed"
    )
    assert get_result_names(results) == ["met", "apart"]
    assert [(hit["href"].partition("?")[0], hit["quote"]) for hit in results[0]["hits"]] == [
        ("met.html#trace:1", "the socket closed"),
        ("met.html#trace:2", "closed socket"),
    ]


@pytest.mark.parametrize(
    ("query", "expected"),
    [('"socket closed"', ["phrase"]), ("socket -early", ["failed", "reversed"]), ("socket is:failed", ["failed"])],
)
def test_an_operator_narrows_a_query(page, query, expected):
    failed_report = make_report([make_span(0, error=True, content=make_output_content("socket gone"))])
    fixture = SearchFixture().add("phrase", "socket closed early")
    fixture.add("reversed", "closed socket", start_ms=T0 + DAY_MS)
    fixture.add("failed", failed_report, start_ms=T0 + 2 * DAY_MS).open(page)
    assert get_result_names(run_search(page, query)) == expected


def test_a_note_is_quoted_as_text(page):
    SearchFixture().add("n", index_note("Guide", "Feed **the** [giraffes](https://example.org).")).open(page)
    assert run_search(page, "giraffes")[0]["hits"][0]["label"] == "Feed the giraffes."
