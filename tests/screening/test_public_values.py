"""Generated strings that another part of their document shows to be public."""

import pytest

from runshelf.config.settings import ScreeningSettings
from runshelf.screening import get_screener

from support.credentials import make_random_text
from support.documents import make_args, make_output_content, make_report, make_span
from support.screening import mask_document

VALUE = make_random_text(24)
SERIES = [f"Qk9Y{make_random_text(24, seed=seed)}" for seed in range(3)]


def mask_values(*values):
    tree = list(values)
    screener = get_screener(ScreeningSettings())
    screener.mask_tree(tree)
    assert screener.find_secrets(tree) == []
    return tree


@pytest.mark.parametrize(
    "evidence",
    [
        f'"uid": "{VALUE}"',
        f"inspect dpl_{VALUE}",
        f"https://www.figma.com/design/{VALUE}/Kiln",
        f"https://kiln.test/projects/{VALUE}",
        f"~/cache/{VALUE}/bin",
        {"nodeId": VALUE},
        {"key": "page_id", "value": VALUE},
    ],
)
def test_string_is_kept_if_another_occurrence_is_public(evidence):
    values = [evidence, f"Open {VALUE} now", f"Open {VALUE[:14]}…", {"fileKey": VALUE}]
    assert mask_values(*values) == values


@pytest.mark.parametrize("template", ['"session_id": "{}"', "https://kiln.test/v2/{}", "GET /rpc/v2/{}", "user:{}"])
def test_inconclusive_occurrence_is_masked_with_the_others(template):
    assert VALUE not in "".join(mask_values(template.format(VALUE), f"Open {VALUE} now"))


def test_named_secret_is_masked_even_where_it_is_named_as_an_id():
    assert mask_values(f"API_KEY={VALUE}", f"id: {VALUE}") == ["API_KEY=[masked:key]", "id: [masked:key]"]


def test_id_in_a_share_link_is_masked_everywhere():
    assert VALUE not in "".join(mask_values(f"https://drive.google.com/file/d/{VALUE}/view", f'"id": "{VALUE}"'))


def test_series_with_a_common_header_is_kept():
    assert mask_values(*SERIES) == SERIES


def test_two_strings_are_not_a_series():
    assert mask_values(*SERIES[:2]) == ["[masked:random-1]", "[masked:random-2]"]


def test_series_near_a_credential_word_is_masked():
    assert mask_values(*SERIES, f"{SERIES[0]} is my key")[:3] == [f"[masked:random-{number}]" for number in (1, 2, 3)]


@pytest.mark.parametrize(
    ("tool", "argument", "output", "is_kept"),
    [
        ("WebSearch", "kiln", f"https://kiln.test/in/{VALUE}", True),
        ("web_fetch", "https://kiln.test/", f"https://kiln.test/in/{VALUE}", True),
        ("exec", "search()", f"https://kiln.test/in/{VALUE} \ue200cite\ue202turn0search1\ue201", True),
        ("WebSearch", "kiln", f"Use {VALUE} here", False),
        ("web_fetch", f"https://kiln.test/in/{VALUE}", f"https://kiln.test/in/{VALUE}", False),
        ("web_fetch", "http://localhost:3000/", f"https://kiln.test/in/{VALUE}", False),
        ("Bash", "cat links", f"https://kiln.test/in/{VALUE}", False),
    ],
)
def test_link_is_kept_only_if_it_comes_from_the_public_web(tool, argument, output, is_kept):
    call = make_span(0, tool=tool, args=make_args(query=argument), content=make_output_content(output))
    later_call = make_span(1, content=make_output_content(VALUE))
    mask_document(make_report([call, later_call]))
    assert later_call["content"]["lines"] == [VALUE if is_kept else "[masked:random]"]


def test_link_that_a_prompt_had_before_a_web_search_stays_masked():
    link = f"https://kiln.test/in/{VALUE}"
    search = make_span(1, tool="WebSearch", content=make_output_content(link))
    mask_document(make_report([make_span(0, kind="prompt", detail=link), search]))
    assert search["content"]["lines"] == ["https://kiln.test/in/[masked:random]"]
