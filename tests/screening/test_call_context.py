"""Secrets that only a call's arguments, an earlier call or an attachment's name identify."""

import json

import pytest

from support.credentials import HEX, make_random_text
from support.documents import (
    make_args,
    make_bundle,
    make_node,
    make_output_content,
    make_preview,
    make_read_content,
    make_report,
    make_span,
)
from support.screening import make_extras, make_message, mask_document

ENV_LINE = "LOGIN=north"
MASKED_ENV_LINE = "LOGIN=[masked:env-value]"
HEX_KEY = make_random_text(40, HEX)


def make_call(i, arguments, *output_lines, tool="Bash"):
    return make_span(i, tool=tool, args=make_args(**arguments), content=make_output_content(*output_lines))


def mask_calls(*calls, span_extras=(), messages=()):
    """Mask a report of `calls` and return it as JSON text."""
    tree = make_report(list(calls), runshelf=make_extras(span_extras, messages))
    mask_document(tree)
    return json.dumps(tree)


def test_env_file_keeps_comments_flags_ports_and_references():
    harmless_lines = ["# app", "DEBUG=true", "export PORT=3000 # web", "A=", "B=${PORT}"]
    call = make_span(0, file="web/.env.local", content=make_read_content(*harmless_lines, ENV_LINE, 'PASSWORD="test"'))
    other_call = make_span(1, content=make_output_content("north, test ok"))
    mask_calls(call, other_call)
    assert call["content"]["lines"] == [*harmless_lines, MASKED_ENV_LINE, 'PASSWORD="[masked:password]"']
    assert other_call["content"]["lines"] == ["north, test ok"]


@pytest.mark.parametrize(
    "arguments, line",
    [
        ({"file_path": "/srv/prod.env"}, "     3→LOGIN=north"),
        ({"command": "cd web && head -5 .env"}, "LOGIN=north"),
        ({"command": "diff .env .env.example"}, "< LOGIN=north"),
        ({"command": "find . -name '.env*' -exec cat {} +"}, "LOGIN=north"),
        ({"command": "for f in .env*; do echo $f; cat $f; done"}, "LOGIN=north"),
        ({"command": "grep SALT .env | cut -d= -f2"}, "north7"),
        ({"command": "echo $DB_PASSWORD"}, "north7"),
        ({"command": "cd web && printenv API_KEY"}, "north7"),
        ({"command": "gh auth token"}, "north" + make_random_text(35)),
        ({"command": "kubectl get secret db -o jsonpath='{.data.a}' | base64 -d"}, "north7"),
        ({"command": "grep -v '#' ~/.vault-token"}, "north7"),
        ({"command": "cat /run/secrets/db"}, "north7"),
        ({"file_path": "config/master.key"}, "north" + make_random_text(27)),
        ({"file_path": "~/.vault-token"}, "     1→north" + make_random_text(27)),
        ({"file_path": "~/.npmrc"}, "//registry.test/:_authToken=north"),
        ({"command": "cat ~/.netrc"}, "default login me password north"),
        ({"file_path": "~/.pgpass"}, "db:5432:app:me:north"),
        ({"file_path": r"C:\a\.pypirc"}, "password = north"),
        ({"file_path": "~/.ssh/id_rsa"}, "north" + make_random_text(59)),
    ],
)
def test_secret_output_is_masked_in_content_rest_and_saved_output(arguments, line):
    extras = {"i": 0, "id": "t", "rest": make_output_content(line), "saved": [line]}
    call = make_span(0, args=make_args(**arguments), content=make_output_content(line))
    # The extras precede the spans, as in a document with sorted keys.
    tree = {"runshelf": make_extras([extras])} | make_report([call])
    assert len(mask_document(tree)) == 3
    assert "north" not in json.dumps(tree)


@pytest.mark.parametrize(
    "arguments",
    [
        {"file_path": ".env.example"},
        {"file_path": ".env_example"},
        {"file_path": "src/app.env.ts"},
        {"command": "grep -r process.env src"},
        {"command": "cat Makefile; ls .env"},
    ],
)
def test_values_of_other_files_are_kept(arguments):
    assert mask_document(make_report([make_call(0, arguments, ENV_LINE)])) == []


@pytest.mark.parametrize(
    "command",
    [
        'curl -H "Authorization: Bearer $(gh auth token)" x.test | jq -r .sha',
        "echo $API_KEY | sha256sum",
        "echo $COMMIT",
        "git commit -qm 'Rename access_token' && git rev-parse HEAD",
        "gpg --list-keys",
        'grep -rln "DEPLOY_TOKEN" src',
        "rg -o access_token",
        """echo '{"type": "usage", "output_tokens": 1}' | wc""",
        "gh ssh-key list",
        "git log -- docs/api-keys.md",
    ],
)
def test_output_is_kept_if_command_prints_no_secret(command):
    assert mask_document(make_report([make_call(0, {"command": command}, HEX_KEY)])) == []


@pytest.mark.parametrize(
    "command", ["az storage account keys list -n store", "cloudctl api-keys", "vaultctl list-keys"]
)
def test_hex_key_from_key_listing_is_masked(command):
    assert HEX_KEY not in mask_calls(make_call(0, {"command": command}, f"primary  {HEX_KEY}  active"))


@pytest.mark.parametrize("tool", ["Bash", "mcp__shell__run"])
@pytest.mark.parametrize(
    ("arguments", "output"),
    [
        ({"command": "cat\n.env"}, ENV_LINE),
        ({"command": "cat", "args": ".env"}, ENV_LINE),
        ({"argv": "printenv\nAPI_KEY"}, "north7"),
        ({"command": "mysql\n-u\nroot\n-pnorth"}, "ok"),
    ],
)
def test_argument_list_is_read_as_a_command(tool, arguments, output):
    assert "north" not in mask_calls(make_call(0, arguments, output, tool=tool))


def test_argument_list_in_bundle_is_read_as_a_command():
    input_preview = make_preview("available", json.dumps({"command": ["gh", "auth", "token"]}))
    step = make_node("b1", input_preview=input_preview, output_preview=make_preview("available", "north7"))
    mask_document(make_bundle([step]))
    assert step["output_preview"]["text"] == "[masked:secret]"


@pytest.mark.parametrize(
    ("start_arguments", "announcement", "poll_arguments"),
    [
        ({}, "Command running in background with ID: b1", {"bash_id": "b1"}),
        ({}, "Command running in background with ID: b1", {"task_id": "b1"}),
        ({}, "Output is being written to: /tmp/tasks/b1.output", {"file_path": "/tmp/tasks/b1.output"}),
        ({}, "Command moved to background (PID: 412)", {"pid": "412"}),
        ({"shellId": "main"}, "", {"shellId": "main"}),
        ({}, '{"session_id":77}', {"input": 'tools.write_stdin({session_id: 77, chars: ""})'}),
        ({"run_in_background": "true"}, "Started", {"bash_id": "b1"}),
    ],
)
def test_poll_inherits_detectors_of_its_command(start_arguments, announcement, poll_arguments):
    poll = make_call(1, poll_arguments, ENV_LINE, tool="Poll")
    mask_calls(make_call(0, {"command": "cat .env"} | start_arguments, announcement), poll)
    assert poll["content"]["lines"] == [MASKED_ENV_LINE]


@pytest.mark.parametrize("saved_line", [ENV_LINE, MASKED_ENV_LINE])
def test_poll_is_linked_by_saved_output_if_no_id_is_stored(saved_line):
    poll = make_call(1, {"session_id": "77"}, ENV_LINE, tool="Poll")
    other_poll = make_call(2, {"session_id": "78"}, "OWNER=south", tool="Poll")
    span_extras = [{"i": 0, "id": "t", "saved": [saved_line]}]
    mask_calls(make_call(0, {"command": "cat .env"}), poll, other_poll, span_extras=span_extras)
    assert poll["content"]["lines"] == [MASKED_ENV_LINE]
    assert other_poll["content"]["lines"] == ["OWNER=south"]


def test_poll_of_another_process_is_kept():
    assert ENV_LINE in mask_calls(
        make_call(0, {"command": "cat .env"}, "Running with ID: b1"),
        make_call(1, {"command": "cat Makefile"}, "Running with ID: b2"),
        make_call(2, {"bash_id": "b2"}, ENV_LINE, tool="Poll"),
    )


def test_process_started_beside_a_poll_inherits_nothing():
    script = {"command": "cat Makefile", "input": "tools.write_stdin({session_id: 1})"}
    assert ENV_LINE in mask_calls(
        make_call(0, {"command": "cat .env"}, '{"session_id":1}'),
        make_call(1, script, '{"session_id":2}'),
        make_call(2, {"session_id": "2"}, ENV_LINE, tool="Poll"),
    )


def test_command_typed_into_a_shell_applies_to_later_polls():
    assert "north" not in mask_calls(
        make_call(0, {"session_id": "7", "chars": "cat .env\n"}, tool="Write"),
        make_call(1, {"session_id": "7"}, ENV_LINE, tool="Poll"),
    )


def test_background_notice_inherits_detectors_of_its_command():
    notice = make_message("notice", f"Background task b1 ended: completed\n{ENV_LINE}")
    assert "north" not in mask_calls(make_call(0, {"command": "cat .env"}, "Running with ID: b1"), messages=[notice])


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("Write", {"session_id": "7", "chars": "northwind\n"}),
        ("Write", {"shellId": "7", "input": "northwind{enter}"}),
        ("Script", {"input": r'tools.write_stdin({session_id: 7, chars: "northwind\n"})'}),
        ("Bash", {"keystrokes": "northwind\n"}),
        ("Bash", {"command": "tmux send-keys -t main 'northwind' Enter"}),
    ],
)
@pytest.mark.parametrize(("prompt", "is_masked"), [("[sudo] password for pat: ", True), ("Database name: ", False)])
def test_typed_text_is_masked_only_after_password_prompt(tool, arguments, prompt, is_masked):
    text = mask_calls(
        make_call(0, {"command": "setup"}, "Running with ID: 7", prompt), make_call(1, arguments, tool=tool)
    )
    assert ("northwind" not in text) == is_masked


def test_only_first_answer_to_password_prompt_is_masked():
    text = mask_calls(
        make_call(0, {"command": "ssh host"}, "Password:"),
        make_call(1, {"session_id": "7", "chars": "northwind\n"}, tool="Write"),
        make_call(2, {"session_id": "7", "chars": "uptime\n"}, tool="Write"),
        span_extras=[{"i": 0, "id": "t", "saved": ["Password:"]}],
    )
    assert "northwind" not in text
    assert "uptime" in text


@pytest.mark.parametrize(
    "templates",
    [
        ["! {command}", "{output}"],
        ["! {command}", "a warning", "{output}"],
        ["! {command}\nExit code: 0\nDuration: 0.1 seconds\nOutput:\n{output}"],
        [
            "I ran the following shell command:\n```sh\n{command}\n```\n\n"
            "This produced the following result:\n```\n{output}\n```"
        ],
    ],
)
@pytest.mark.parametrize(
    ("command", "output", "is_masked"),
    [("cat .env", ENV_LINE, True), ("echo $DB_PASSWORD", "north7", True), ("cat Makefile", ENV_LINE, False)],
)
def test_output_of_user_command_is_classified_by_the_command(templates, command, output, is_masked):
    notices = [make_message("notice", template.format(command=command, output=output)) for template in templates]
    assert ("north" not in mask_calls(messages=notices)) == is_masked


def test_next_user_command_does_not_inherit_detectors():
    notices = [make_message("notice", text) for text in ("! cat .env", ENV_LINE, "! cat Makefile", "LOGIN=south")]
    mask_calls(messages=notices)
    assert [notices[1]["text"], notices[3]["text"]] == [MASKED_ENV_LINE, "LOGIN=south"]


@pytest.mark.parametrize(
    "template",
    [
        '<file name="/srv/app/{name}">\n{line}\n</file>\n',
        '<file_contents path="{name}" isFullFile="true">\n{line}\n</file_contents>\n',
        "Content from @{name}:\n{line}\n",
    ],
)
def test_inline_attachment_is_classified_by_its_name(template):
    other_attachment = template.format(name="Makefile", line="LOGIN=south")
    prompt = make_span(
        0, kind="prompt", name="a", detail=template.format(name=".env", line=ENV_LINE) + other_attachment
    )
    mask_calls(prompt)
    assert prompt["detail"] == template.format(name=".env", line=MASKED_ENV_LINE) + other_attachment


def test_context_after_prompt_is_classified_by_attached_paths():
    context = make_message("context", ENV_LINE, after=0)
    mask_calls(make_span(0, kind="prompt"), span_extras=[{"i": 0, "id": "p", "paths": [".env"]}], messages=[context])
    assert context["text"] == MASKED_ENV_LINE


def test_context_after_read_announcement_is_classified_by_its_path():
    announcement = 'Called the Read tool with the following input: {"file_path":"/srv/app/.env"}'
    assert "north" not in mask_calls(messages=[make_message("context", text) for text in (announcement, ENV_LINE)])


@pytest.mark.parametrize(
    ("path", "expected"), [("/Users/pat/.zshrc", "~"), (r"C:\Users\pat\.zshrc", "~"), ("/srv/pat/.zshrc", "pat")]
)
def test_home_directory_is_masked_in_shortened_path(path, expected):
    call = make_span(0, tool="Read", name="Read pat/.zshrc", args=make_args(file_path=path))
    mask_calls(call)
    assert call["name"] == f"Read {expected}/.zshrc"
    assert call["detail"] == f"Read {expected}/.zshrc"
