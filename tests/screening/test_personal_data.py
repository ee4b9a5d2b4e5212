"""E-mail addresses, user names and the IP addresses of ssh targets."""

import json
from pathlib import Path

import pytest

from runshelf.config.settings import ScreeningSettings
from runshelf.screening import get_screener
from runshelf.screening.personal_data import find_author_names

from support.documents import make_output_content, make_report, make_span, save_json
from support.masking import mask_text
from support.screening import make_extras, mask_document

EMAIL = "pat.doe+ci@mail.kiln.example"
ADDRESS = "203.0.113.7"
PERSONAL_TEXT = f"{EMAIL}\nssh {ADDRESS}\npatdoe@studio:~$ ls"


def mask_for_user(user_name, *texts):
    """Return `texts` as they are masked in a session whose working directory is in the home of `user_name`."""
    masked_texts = list(texts)
    get_screener(ScreeningSettings()).mask_tree(masked_texts, f"/home/{user_name}/app")
    return masked_texts


@pytest.mark.parametrize(
    "template",
    ["Author: Pat Doe <{}>", "Write to {}.", "mailto:{}", r'"a\n{}"', r"\u003c{}\u003e", "'{}'", "+{}", "a\n-{}"],
)
def test_email_address_is_masked(template):
    assert mask_text(template.format(EMAIL)) == template.format("[masked:email]")


@pytest.mark.parametrize(
    "address",
    [
        *["pat+test@kiln.dev", "test.patdoe@kiln.dev", "info@kiln.dev", "alice@kiln.dev", "pat@acme.com"],
        *["4821@kiln.dev", "email@patdoe.dev", "dave@me.com", "ada1984@email.cz"],
    ],
)
def test_address_that_may_be_real_is_masked(address):
    assert mask_text(address) == "[masked:email]"


def test_author_address_under_a_reserved_domain_is_masked():
    assert mask_text("Pat Doe <pat@mail.example>") == "Pat Doe <[masked:email]>"


def test_email_address_in_a_shell_default_is_masked():
    assert mask_text("${SENDER:-pat@kiln.dev}") == "${SENDER:-[masked:email]}"


def test_url_encoded_email_address_is_masked():
    assert mask_text("?to=pat%40mail.example&a=1") == "?to=[masked:email]&a=1"


@pytest.mark.parametrize(
    "text",
    [
        "pat@example.com pat@mail.example.org",
        "noreply@kiln.example no-reply@kiln.example 12+kiln@users.noreply.github.com",
        "git@github.com:kiln/app.git ssh://git@code.kiln.example/app",
        "user@domain.com test@test.com alex@company.com",
        "Pat Doe <pat.doe@kiln.example> pat.doe@kiln.test",
        "test2@kiln.dev smoke-test-9f3a@kiln.dev alice@acme.com e2e@kiln.local",
        "attacker@bad.org bob@other.net your.email@kiln.dev",
        "claude plugin install glaze@kiln.dev",
        "https://www.mail-archive.com/announce@kiln.dev/msg1.html",
        "https://lists.kiln.dev/archives/list/announce@kiln.dev/",
        "Log in as `root@web.kiln.dev`",
        "deploy@kiln.iam.gserviceaccount.com",
        "https://oauth2:$FORGE_TOKEN@forge.dev",
        "ssh -p 22 deploy@web.kiln.example; scp a deploy@web.kiln.example:/srv",
        "postgres://app@db.kiln.example/app",
        "icon@2x.png react@18.2.0 actions/checkout@v4 getty@tty1.service lodash@index.js",
        "scores = query@self.weights",
        "chacha20-poly1305@openssh.com",
    ],
)
def test_impersonal_address_is_kept(text):
    assert mask_text(text) == text


@pytest.mark.parametrize(
    "template",
    [
        "ssh root@{} uptime",
        "ssh -i key -p 2222 {}",
        'ssh "pat@{}"',
        "scp -r dist {}:/srv",
        "rsync -e 'ssh -p 22' dist/ web@{}:app",
        "ssh://pat@{}:22/app",
        "Host web\n  HostName {}",
        "ssh {0}\nWarning: Permanently added '{0}' to the list of known hosts.",
    ],
)
def test_ssh_target_address_is_masked(template):
    assert mask_text(template.format(ADDRESS)) == template.format("[masked:ip-address]")


def test_ssh_target_in_a_shell_default_is_masked():
    assert mask_text("${HOST:-ubuntu@203.0.113.7}") == "${HOST:-ubuntu@[masked:ip-address]}"


def test_windows_user_name_of_digits_is_masked_only_in_its_home_directory():
    assert (
        mask_text(r"C:\Users\24680\app has 24680 lines, see /users/24680") == r"~\app has 24680 lines, see /users/24680"
    )


def test_project_in_the_home_directory_of_termux_is_no_user():
    texts = ["Build glazebook"]
    get_screener(ScreeningSettings()).mask_tree(texts, "/data/data/com.termux/files/home/glazebook")
    assert texts == ["Build glazebook"]


def test_email_address_before_a_rule_of_dashes_is_masked():
    assert mask_text("pat.doe@kiln.io------") == "[masked:email]------"


def test_windows_user_name_with_a_space_is_masked_before_a_dot_directory():
    assert mask_text(r"C:\Users\Pat Doe\.claude") == r"~\.claude"


def test_ipv6_ssh_target_is_masked():
    assert mask_text("ssh pat@2001:db8::7 uptime") == "ssh pat@[masked:ip-address] uptime"


def test_longer_address_is_not_a_copy():
    assert mask_text(f"ssh {ADDRESS}\n{ADDRESS}1") == f"ssh [masked:ip-address]\n{ADDRESS}1"


@pytest.mark.parametrize(
    "text",
    [
        "ssh root@127.0.0.1",
        "ssh -L 0.0.0.0:80:localhost:80 web",
        f"ssh web ping {ADDRESS}",
        f"ping {ADDRESS}",
        "a@1.2.3.4",
    ],
)
def test_other_ip_address_is_kept(text):
    assert mask_text(text) == text


ACCOUNT_TEMPLATES = [
    "{}@studio:~/app$ ls",
    "[{}@studio app]$ ls",
    "ssh {}@studio",
    "USER PID COMMAND\n{} 412 node server.js",
    "node 41 {} 9u IPv4",
    "uid=501({}) gid=20(staff)",
    "USER={}",
    "[sudo] password for {}:",
]


@pytest.mark.parametrize("user_name", ["patdoe", "mark", "pat"])
@pytest.mark.parametrize("template", ACCOUNT_TEMPLATES)
def test_user_name_is_masked_as_an_account(user_name, template):
    assert mask_for_user(user_name, template.format(user_name)) == [template.format("[masked:user]")]


@pytest.mark.parametrize("template", ["Log in as {}.", "git switch {}/fix", r'"a\n{}"', "{}-laptop"])
def test_distinctive_user_name_is_masked_as_a_whole_word(template):
    assert mask_for_user("patdoe", template.format("patdoe")) == [template.format("[masked:user]")]


@pytest.mark.parametrize(
    "text",
    [
        "https://github.com/patdoe/kiln/pull/1",
        "git@gitlab.com:patdoe/kiln",
        "https://code.kiln.example/patdoe/kiln.git",
        "gh pr list --repo patdoe/kiln",
        "gh api repos/patdoe/kiln",
        "npm install @patdoe/kiln",
        "patdoes and Patdoe",
    ],
)
def test_user_name_is_kept_in_repository_references_and_other_words(text):
    assert mask_for_user("patdoe", text) == [text]


@pytest.mark.parametrize("user_name", ["runner", "node", "dev", "user1", "mark"])
def test_ordinary_word_is_kept(user_name):
    text = f"npm run {user_name}; {user_name}.start(); import {user_name}; {user_name}@20.1"
    assert mask_for_user(user_name, text) == [text]


def test_repository_slug_is_kept_if_a_url_shows_its_owner():
    url = "https://github.com/patdoe/kiln"
    assert mask_for_user("patdoe", url, "patdoe/glaze", "I am patdoe") == [url, "patdoe/glaze", "I am [masked:user]"]


def test_name_that_the_document_uses_as_a_noun_is_kept():
    texts = ["Heat the kiln", "Open a kiln now", "The kiln is hot", "kiln --help"]
    assert mask_for_user("kiln", *texts) == texts


def test_name_of_another_user_is_masked_only_as_an_account():
    assert mask_for_user("patdoe", "/home/fixture/a", "fixture@studio", "Load fixture") == [
        "~/a",
        "[masked:user]@studio",
        "Load fixture",
    ]


@pytest.mark.parametrize("source", ["/home/patdoe/app", "patdoe@studio:~$ ps"])
def test_user_name_is_learned_from_the_document(source):
    call = make_span(1, content=make_output_content("started by patdoe"))
    mask_document(make_report([make_span(0, content=make_output_content(source)), call]))
    assert call["content"]["lines"] == ["started by [masked:user]"]


def test_allowed_home_directory_does_not_reveal_a_user_name():
    assert mask_text("/home/patdoe/a patdoe", allow=("/home/patdoe",)) == "/home/patdoe/a patdoe"


@pytest.mark.parametrize("user_name", ["patdoe", "pat"])
def test_wsl_user_name_is_masked_in_stored_project_and_directories(user_name):
    extras = make_extras() | {"folders": [user_name, "home", "Ubuntu", "wsl.localhost"]}
    tree = make_report([], runshelf=extras)
    tree["project"]["name"] = user_name
    mask_document(tree)
    assert tree["project"]["name"] == "[masked:user]"
    assert extras["folders"][0] == "[masked:user]"


def test_wsl_home_with_forward_slashes_is_masked():
    assert mask_text("cat //wsl.localhost/Ubuntu/home/patdoe/notes.txt") == "cat ~/notes.txt"


@pytest.mark.parametrize(
    ("setting", "kept_line"), [("mask_emails", 0), ("mask_ip_addresses", 1), ("mask_user_names", 2)]
)
def test_setting_turns_off_one_kind(setting, kept_line):
    expected = ["[masked:email]", "ssh [masked:ip-address]", "[masked:user]@studio:~$ ls"]
    expected[kept_line] = PERSONAL_TEXT.split("\n")[kept_line]
    assert mask_text(PERSONAL_TEXT, **{setting: False}).split("\n") == expected


def test_author_names_are_listed_without_agents():
    log = "Author: Pat Doe <[masked:email]>\nCo-authored-by: Agent <noreply@kiln.example>\nNote: a <b>"
    assert find_author_names(json.dumps([log]).encode()) == {"Pat Doe"}


@pytest.fixture
def unscreened_path():
    return save_json(Path("content/a.json"), make_report([make_span(0, content=make_output_content(PERSONAL_TEXT))]))


def test_screen_check_lists_personal_data_and_passes(runshelf, unscreened_path):
    lines = runshelf("screen", "--check", unscreened_path).out.decode().splitlines()
    assert [line.rpartition(": ")[2] for line in lines] == ["email", "ip-address", "user"]


def test_from_json_keeps_personal_data_and_check_warns(runshelf, unscreened_path):
    runshelf("report", "--format", "html", "--from-json", unscreened_path, "-o", "a.html")
    result = json.loads(runshelf("check", "a.html", "--json").out)
    assert [warning["check"] for warning in result["warnings"]] == ["personal"] * 3


def test_build_masks_personal_data_of_stored_document(runshelf, unscreened_path):
    runshelf("build")
    assert json.loads(runshelf("check", "--json").out)["warnings"] == []
