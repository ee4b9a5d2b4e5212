"""Generates texts that make a regular expression backtrack, from the expression's own parse tree."""

from re import _parser as parser

from runshelf.markup.highlight.languages import load_lexer
from runshelf.markup.highlight.patterns import _REPEATS, _get_class_members
from runshelf.markup.highlight.scanner import get_lexer_table

#: Characters that are significant to most lexers.
_PREFERRED_CHARACTERS = "a A0\n\\\"'*/-_.<>=:,([{$#"


def get_lexer_patterns(language):
    """Return the `RulePattern` of each rule in each state of the lexer for `language`."""
    table = get_lexer_table(load_lexer(language))
    states = [*map(table.get_rules, table.definitions), *table.shortcuts.values()]
    return [rule.pattern for rules in states for rule in rules]


def generate_sample(nodes, rng):
    """Return a random text that the parse tree `nodes` is likely to match."""
    return "".join(_generate_node_sample(kind, value, rng) for kind, value in nodes)


def _generate_node_sample(kind, value, rng):
    if kind is parser.LITERAL:
        return chr(value) if value < 128 else "x"
    if kind is parser.IN:
        members = _get_class_members(tuple(value), False)
        preferred_members = [character for character in _PREFERRED_CHARACTERS if character in members]
        return rng.choice(preferred_members or sorted(members) or "x")
    if kind in (parser.ANY, parser.NOT_LITERAL):
        return rng.choice(_PREFERRED_CHARACTERS)
    if kind is parser.BRANCH:
        return generate_sample(rng.choice(value[1]), rng)
    if kind is parser.SUBPATTERN:
        return generate_sample(value[3], rng)
    if kind in _REPEATS:
        repeat_count = max(value[0], rng.randrange(2))
        return "".join(generate_sample(value[2], rng) for _ in range(repeat_count))
    return ""


def iter_unbounded_repeats(nodes, outer_prefix=()):
    """Yield, for each unbounded repeat in `nodes`, the nodes before it, its body and the nodes after it."""
    nodes = list(nodes)
    for index, (kind, value) in enumerate(nodes):
        prefix = (*outer_prefix, *nodes[:index])
        if kind in _REPEATS and value[1] > 100:
            yield prefix, value[2], nodes[index + 1 :]
        if kind is parser.BRANCH:
            for branch in value[1]:
                yield from iter_unbounded_repeats(branch, prefix)
        elif isinstance(value, tuple) and value and isinstance(value[-1], parser.SubPattern):
            yield from iter_unbounded_repeats(value[-1], prefix)


def generate_redos_inputs(pattern, rng, attempt_count):
    """Return sorted pairs of a prefix and a unit to repeat after it, for each unbounded repeat of `pattern`."""
    inputs = set()
    for prefix_nodes, body, suffix_nodes in iter_unbounded_repeats(pattern.tree):
        for _ in range(attempt_count):
            prefix = generate_sample(prefix_nodes, rng)
            unit = generate_sample(body, rng)
            extensions = (
                "",
                generate_sample(body, rng),
                generate_sample(suffix_nodes[: rng.randrange(1, 4)], rng),
                prefix,
                generate_sample(body, rng) + generate_sample(body, rng) + rng.choice(_PREFERRED_CHARACTERS),
            )
            inputs.update((prefix, unit + extension) for extension in extensions if unit + extension)
    return sorted(inputs)
