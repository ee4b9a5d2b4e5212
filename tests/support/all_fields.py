"""Inputs that have chosen text in every field of every format, and the output of every command for them.

The documents are generated from the typed models, so a field that is added to a format is filled as well.
"""

import hashlib
import json
from pathlib import Path

import tomli_w
from msgspec import inspect

from runshelf.schema.bundle import BUNDLE_KIND, Bundle, Node
from runshelf.schema.extras import Content, Message, SpanExtras
from runshelf.schema.report import Instant, Phases, Report, Span, Write

from .archive import read_files, unpack_parts
from .documents import T0, save_json
from .logs import ClaudeLog

#: A substring of every generated token, so that one search finds any of them.
TOKEN_MARKER = "Zq7Xk9Wv"


def make_token(seed):
    return "".join(("gh", "p_", TOKEN_MARKER, hashlib.sha256(b"%d" % seed).hexdigest()[:28]))


TOKEN = make_token(0)


def fill_model(model, make_text, unknown_keys=True, **keys):
    """Return JSON for the struct type `model`, with `make_text()` for each string and `keys` as overrides."""

    def build_value(kind, name=""):
        match kind:
            case inspect.StrType():
                return make_text()
            case inspect.StructType(fields=fields):
                unknown = {make_text(): {make_text(): [make_text()]}} if unknown_keys else {}
                return unknown | {field.encode_name: build_value(field.type, field.name) for field in fields}
            case inspect.ListType(item_type=item):
                return [build_value(item)]
            case inspect.TupleType(item_types=items):
                return list(map(build_value, items))
            case inspect.DictType(value_type=item):
                return {make_text(): build_value(item)}
            case inspect.UnionType(types=(first, *_)) | inspect.Metadata(type=first):
                return build_value(first, name)
            case inspect.LiteralType(values=(first, *_)):
                return first
            case inspect.BoolType():
                return name in ("error", "exact", "checkout", "nest")
        return T0 if name.endswith("_ms") else 1

    return build_value(inspect.type_info(model)) | keys


def make_full_report(make_text):
    """Return a report with a span of each kind that pages render specially, and one of an unknown kind."""
    agent, file = make_text(), f"{make_text()}/a.py"
    hunks = [{"old_start": 1, "new_start": 1, "lines": [[sign, make_text()] for sign in " -+"]}]
    kinds = [
        ("prompt", "output"),
        ("read", "read"),
        ("write", "change"),
        ("delegate", "output"),
        (make_text(), make_text()),
    ]
    tree = fill_model(Report, make_text, session_id=agent)
    tree["spans"] = [
        fill_model(Span, make_text, i=i, parent=0 if i else None, agent=agent, kind=kind, file=file, error=i > 2)
        | {
            "content": fill_model(
                Content, make_text, type=content_type, **({"hunks": hunks} if kind == "write" else {})
            )
        }
        for i, (kind, content_type) in enumerate(kinds)
    ]
    tree["spans"][1]["args"] += [{"key": key, "value": make_text()} for key in ("command", "description", "url")]
    tree["files"][0]["path"] = file
    tree["instants"].append(fill_model(Instant, make_text, kind="commit"))
    landed = {"state": "landed", "commits": [tree["instants"][1]["sha"]]}
    tree["writes"].append(fill_model(Write, make_text, file=file, span=2, status="current", landed=landed))
    tree["runshelf"]["spans"] = [fill_model(SpanExtras, make_text, i=i) for i in range(len(kinds))]
    tree["runshelf"]["messages"] += [
        fill_model(Message, make_text, kind=kind, agent=agent) for kind in ("reply", "thinking", "notice", "summary")
    ]
    return tree


def make_full_bundle(make_text):
    tree = fill_model(Bundle, make_text, kind=BUNDLE_KIND)
    step = fill_model(Node, make_text, parent_id=tree["nodes"][0]["id"], status="failed")
    for name in ("input_preview", "output_preview", "error_preview"):
        step[name]["state"] = "available"
    step["input_preview"]["text"] = json.dumps({make_text(): make_text()})
    tree["nodes"].append(step)
    return tree


def make_full_log(make_text):
    """Return a Claude Code log with a call of each tool that the reader knows, and one of an unknown tool."""
    log = ClaudeLog(make_text(), cwd=f"/srv/{make_text()}", gitBranch=make_text(), version=make_text())
    log.add_user(make_text())
    blocks = [{"type": "thinking", "thinking": make_text()}, {"type": "text", "text": make_text()}]
    log.add_assistant(*blocks, model=make_text(), id=make_text())
    known_keys = ("command", "description", "file_path", "old_string", "new_string", "content", "pattern", "url")
    for tool in ("Bash", "Read", "Edit", "Write", "Grep", "WebFetch", "TodoWrite", "Task", make_text()):
        arguments = {key: make_text() for key in (*known_keys, make_text())}
        arguments["todos"] = [{"content": make_text(), "status": make_text()}]
        call_id = f"{len(log.lines)} {make_text()}"
        log.add_tool_use(call_id, tool, arguments)
        log.add_tool_result(call_id, make_text(), error=tool == "Grep", toolUseResult={"agentId": make_text()})
    log.add_user(make_text(), isSidechain=True, agentId=make_text())
    log.add_reply(make_text(), isSidechain=True, agentId=make_text())
    log.add_user(make_text(), isCompactSummary=True)
    return log.add_line("custom-title", customTitle=make_text())


def write_inputs(make_text):
    """Write a report, a bundle, phases and a log to in/, notes to content/, and site.toml."""
    report = save_json(Path("in/report.json"), make_full_report(make_text))
    save_json(Path("in/bundle.json"), make_full_bundle(make_text))
    save_json(Path("in/phases.json"), fill_model(Phases, lambda: f"a {make_text()}", unknown_keys=False))
    make_full_log(make_text).save(Path("in"), "log.jsonl")
    session = json.loads(report.read_text())["session_id"]
    notes = {
        "index": {},
        "page": {"title": make_text()},
        "remark": {"title": make_text(), "session": session, "tags": [make_text()]},
    }
    Path("content").mkdir()
    for name, front_matter in notes.items():
        front_matter = tomli_w.dumps(json.loads(replace_surrogates(json.dumps(front_matter, ensure_ascii=False))))
        Path(f"content/{name}.md").write_text(
            replace_surrogates(f"+++\n{front_matter}+++\n{make_text()}\n\n[{make_text()}]({make_text()})")
        )
    Path("site.toml").write_text('base_url = "https://example.invalid/"\ndownloads = ["report", "otlp", "chrome"]')


def replace_surrogates(text):
    return text.encode(errors="replace").decode()


def run_every_command(runshelf):
    """Run every command on the files of `write_inputs`, and return the results. Output goes to public/ and out/."""
    sources = ("in/report.json", "in/bundle.json", "in/log.jsonl")
    commands = [
        ("import", *sources[:2]),
        ("import", sources[2], "--phases", "in/phases.json"),
        ("build", "--json", "--jobs", 1),
        ("screen", *sources[:2], "-o", "out/screened"),
        ("report", sources[0], "--phases", "in/phases.json"),
        ("report", sources[2], "--format", "html", "-o", "out/report.html"),
    ]
    for index, source in enumerate(sources):
        commands += [
            ("trace", source, "--format", "otlp"),
            ("trace", source, "--format", "chrome"),
            ("share", source, "--out", f"out/{index}.html", "--json"),
            ("share", source, "--format", "json", "--redact", "--out", f"out/{index}.json", "--json"),
        ]
    return [runshelf(*command) for command in (*commands, ("check", "public", "--json"))]


def read_output_texts(*directories):
    """Return the text of each file under `directories`, and of each of its packed parts, by name."""
    texts = {}
    for directory in directories:
        for name, data in read_files(directory).items():
            texts[f"{directory}/{name}"] = data.decode(errors="replace")
            for index, part in enumerate(unpack_parts(data)):
                texts[f"{directory}/{name}#{index}"] = part.decode(errors="replace")
    return texts
