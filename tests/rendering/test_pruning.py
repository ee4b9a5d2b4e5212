import pytest

from runshelf.rendering.pruning import StylePruner

MARKUP = '<p title="id=" class="a b-c" id=d>absent <i class=k>x</i></p>'
SCRIPT = "row.classList.add(`added`);row.matches(`.absent`)"


def prune_style(style):
    return StylePruner(style).prune(MARKUP, SCRIPT)


@pytest.mark.parametrize(
    "style",
    [
        "*,body,p.a>i.k,#d,.b-c:hover:before,.added{order:1}",
        ".a:not(.absent,:has(>.absent)),:is(.absent,.a),[data-x=absent]{order:1}",
        '.a:after{content:"}.absent{";&>.absent{order:1}}',
        "@keyframes absent{0%{order:1}}",
        ":root{--line:blue}p{color:var(--line)}",
    ],
)
def test_rules_that_can_match_are_kept(style):
    assert prune_style(style) == style


@pytest.mark.parametrize(
    ("style", "expected"),
    [
        (".absent,.a,table,.a .b,#e{order:1}", ".a{order:1}"),
        (".p,#a,.d,.class,k{order:1}", ""),
        ("@media print{.absent{order:1}}@media screen{.absent{order:2}p{order:3}}", "@media screen{p{order:3}}"),
        (":root{--x:red;--y:blue}@media screen{:root{--x:tan}}.absent{color:var(--x)}", ""),
    ],
)
def test_unused_rules_and_variables_are_removed(style, expected):
    assert prune_style(style) == expected


def test_without_a_script_a_rule_for_an_absent_data_attribute_is_removed():
    pruner = StylePruner("[data-a],[data-a=x],[data-b],p:not([data-b]),[open]{order:1}")
    assert pruner.prune('<p data-a="y">') == "[data-a],[data-a=x],p:not([data-b]),[open]{order:1}"
