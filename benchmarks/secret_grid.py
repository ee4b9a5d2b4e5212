"""A generated grid of made-up secrets: every name in every syntax with every value shape."""

import random
import string
import uuid
from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

_ALNUM = string.ascii_letters + string.digits
_WORDS = """
    amber anchor basalt birch canyon cedar cobalt comet copper dune ember falcon fjord garnet glacier harbor heron
    indigo juniper lagoon lantern maple marble meadow nickel orchid otter pebble quartz raven saffron summit thistle
    tundra velvet walnut willow zephyr
""".split()  # noqa: SIM905

NAMES = (
    *("password", "db password", "admin passwd", "smtp pass", "mysql pwd", "key passphrase", "db password prod"),
    *("secret", "jwt secret", "client secret", "webhook secret", "secret key", "secret access key"),
    *("api key", "maps api key", "encryption key", "signing key", "private key", "master key"),
    *("access token", "auth token", "refresh token", "api token", "bot token"),
)
#: Templates with the fields `value`, and the name as `upper` (API_KEY), `snake`, `camel`, `pascal`, `kebab` or `title`.
SYNTAXES = {
    "Shell assignment": "{upper}={value} ./start",
    "Shell export": "export {upper}='{value}'",
    "Docker option": "docker run -e {upper}={value} app",
    "Dockerfile": "ENV {upper} {value}",
    "Compose list": "    environment:\n      - {upper}={value}\n",
    "YAML, upper case": "    environment:\n      {upper}: {value}\n",
    "YAML, lower case": "app:\n  {snake}: {value}\n  port: 80",
    "YAML, with line numbers": "    11\tapp:\n    12\t  {camel}: {value} # rotate\n",
    "YAML, quoted": '{snake}: "{value}"',
    "YAML, name and value": "- name: {upper}\n  value: {value}\n",
    "JSON": '{{"{camel}": "{value}", "port": 80}}',
    "JSON in a string": '{{"body": "{{\\"{snake}\\":\\"{value}\\"}}"}}',
    "TOML": '[app]\n{snake} = "{value}"\n',
    "INI": "[app]\n{snake} = {value}\n",
    "Java properties": "app.{kebab}={value}\n",
    "XML element": "<{camel}>{value}</{camel}>",
    "XML attributes": '<add key="{pascal}" value="{value}" />',
    "JavaScript constant": "const {camel} = '{value}';",
    "JavaScript property": "connect({{ {camel}: '{value}', port: 80 }})",
    "Python keyword argument": 'connect({snake}="{value}")',
    "Go declaration": '{camel} := "{value}"',
    "PHP array": "'{snake}' => '{value}',",
    "Setter": 'builder.set{pascal}("{value}");',
    "HTTP header": "GET / HTTP/1.1\nX-{kebab}: {value}\n",
    "curl header": "curl -H 'x-{kebab}: {value}' http://localhost:8080/",
    "URL query": "http://localhost:8080/?{snake}={value}&page=2",
    "Connection string": "Server=db;{pascal}={value};Encrypt=true",
    "Flag with =": "serve --{kebab}={value} --verbose",
    "Flag with a space": "serve --{kebab} {value} --verbose",
    "Default with ||": "const a = process.env.{upper} || '{value}';",
    "Default with ??": 'const {camel} = options.other ?? "{value}";',
    "Default with :-": 'run "${{{upper}:-{value}}}"',
    "Default of getenv": 'os.getenv("{upper}", "{value}")',
    "Default of get": "config.get('{snake}', '{value}')",
    "CSV column": "id,{snake},role\n1,{value},admin\n",
    "TSV column": "user\t{snake}\nann\t{value}\n",
    "Markdown column": "| User | {title} |\n|---|---|\n| ann | `{value}` |",
    "Markdown row": "| Setting | Value |\n|---|---|\n| {upper} | {value} |",
    "SQL column": "INSERT INTO users (name, {snake}) VALUES ('ann', '{value}');",
    "Markdown label": "- **{title}:** `{value}`",
}


def _choose_characters(rng: random.Random, alphabet: str, length: int) -> str:
    return "".join(rng.choices(alphabet, k=length))


def _choose_words(rng: random.Random, count: int) -> list[str]:
    return rng.sample(_WORDS, count)


def _choose_titles(rng: random.Random, count: int) -> list[str]:
    return [word.title() for word in _choose_words(rng, count)]


SHAPES: dict[str, Callable[[random.Random], str]] = {
    "ambercedar1174": lambda rng: "".join(_choose_words(rng, 2)) + str(rng.randrange(1000, 10_000)),
    "AmberCedar41": lambda rng: "".join(_choose_titles(rng, 2)) + str(rng.randrange(10, 100)),
    "Amber8767Cedar!": lambda rng: str(rng.randrange(1000, 10_000)).join(_choose_titles(rng, 2)) + "!",
    "Amber-Cedar-7731": lambda rng: "-".join([*_choose_titles(rng, 2), str(rng.randrange(1000, 10_000))]),
    "amber_cedar_dune_2026": lambda rng: "_".join([*_choose_words(rng, 3), str(rng.randrange(2000, 2030))]),
    "amber-cedar-dune-ember": lambda rng: "-".join(_choose_words(rng, 4)),
    "12 letters and digits": lambda rng: _choose_characters(rng, _ALNUM, 12),
    "16 letters, digits and symbols": lambda rng: _choose_characters(rng, _ALNUM + "!@%^*+_-", 16),
    "32 hex digits": lambda rng: _choose_characters(rng, "0123456789abcdef", 32),
    "UUID": lambda rng: str(uuid.UUID(int=rng.getrandbits(128))),
    "44 of base64": lambda rng: _choose_characters(rng, _ALNUM + "+/", 43) + "=",
}


class GridCell(NamedTuple):
    """One secret `value` in its `text`, and the keys of its name, syntax and shape."""

    name: str
    syntax: str
    shape: str
    value: str
    text: str


def generate_cells(seed: int) -> Iterator[GridCell]:
    """Yield every cell of the grid. Each has its own value, so that none is masked as the copy of another."""
    rng = random.Random(seed)
    used_values: set[str] = set()
    for name, syntax, shape in product(NAMES, SYNTAXES, SHAPES):
        while (value := SHAPES[shape](rng)) in used_values:
            pass
        used_values.add(value)
        yield GridCell(name, syntax, shape, value, SYNTAXES[syntax].format(value=value, **_spell_name(name)))


def _spell_name(name: str) -> dict[str, str]:
    pascal = name.title().replace(" ", "")
    return {
        "upper": name.upper().replace(" ", "_"),
        "snake": name.replace(" ", "_"),
        "kebab": name.replace(" ", "-"),
        "camel": pascal[0].lower() + pascal[1:],
        "pascal": pascal,
        "title": name.capitalize(),
    }
