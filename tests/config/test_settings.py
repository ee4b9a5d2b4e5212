"""Loading and validating site.toml."""

from pathlib import Path

import pytest

from runshelf.common.errors import Refusal
from runshelf.config.settings import ConfiguredPrice, load_settings

from support.archive import make_session, store_documents, write_text_file


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("large", ConfiguredPrice(input=0, output=9)),
        ("local-b", ConfiguredPrice(input=1, output=9)),
        ("local-a", ConfiguredPrice(input=2, output=9)),
        ("other", None),
    ],
)
def test_price_lookup_prefers_the_exact_name_then_the_longest_pattern(model, expected):
    text = """
    [prices]
    "l*" = { input = 0, output = 9 }
    "local-*" = { input = 1, output = 9 }
    "local-a" = { input = 2, output = 9 }
    """
    assert load_settings(write_text_file("site.toml", text)).get_price(model) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("prices.m = 3", "must be a table"),
        ("[prices.gpt-5.1]\ninput = 1\noutput = 2", "in quotes"),
        ("prices.m = { input = 1 }", "needs `output`"),
        ("prices.m = { input = 1, output = 2, cached = 1 }", "did you mean `cache_read`"),
        ('prices.m = { input = "1", output = 2 }', "`input` must be a number"),
        ("prices.m = { input = -1, output = 2 }", "`input`"),
        ("prices.m = { input = nan, output = 2 }", "`input`"),
        ('[aliases]\na = "b"\ncost = false', "`cost` belongs above"),
    ],
)
def test_invalid_table_entry_is_named_in_the_error(text, message):
    with pytest.raises(Refusal, match=message):
        load_settings(write_text_file("site.toml", text))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[exclud]\n", "did you mean `exclude`"),
        ('sessions = ["a"]', "`sessions` belongs under a line `[exclude]`"),
        ('[exclude]\nliterals = ["a"]', "`literals` belongs under a line `[screen]`"),
        ('[screen]\ntitle = "a"', "`title` belongs above the first"),
        ('[repositories]\nbase_url = "https://example.org"', "`base_url` belongs above the first"),
        ('downloads = ["json"]', "`downloads[0]` must be one of report, otlp, chrome, markdown, not 'json'"),
        ('screen.drop = ["think"]', "must be one of thinking, replies"),
        ('exclude.projects = "a"', "`exclude.projects` must be a list in square brackets"),
        ('max_report_bytes = "1MB"', "must be a whole number"),
        ('exclude.projects = ["~/code/demo"]', 'is a path ("~/code/demo")'),
        ("exclude.projects = ['C:\\code\\demo']", "is a path"),
        ('exclude.sessions = ["4b1d*"]', 'exclude.sessions entry "4b1d*" is a pattern'),
        ('exclude.allow = ["run?"]', 'exclude.allow entry "run?" is a pattern'),
    ],
)
def test_invalid_setting_stops_the_build_before_it_writes(runshelf, text, message):
    store_documents(make_session("a"))
    write_text_file("site.toml", text)
    error = runshelf("build", status=1).err
    assert "site.toml" in error
    assert message in error
    assert not Path("public").exists()


def test_invalid_url_is_not_quoted_in_the_error():
    with pytest.raises(Refusal, match="`base_url` must be") as error:
        load_settings(write_text_file("site.toml", 'base_url = "https://pat:marmot@example.org/"'))
    assert "marmot" not in str(error.value)


def test_content_directory_uses_its_own_site_toml_from_another_working_directory(build):
    store_documents(make_session("a"), make_session("b"), directory="site/content")
    write_text_file("site/site.toml", 'exclude.sessions = ["b"]')
    assert build("site/content")["held_back"] == 1
