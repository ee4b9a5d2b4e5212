"""The settings in site.toml: their types, where the file is looked for, and its validation."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from datetime import UTC, tzinfo
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from msgspec import Meta, Struct, field, structs

from ..common.errors import Refusal, prefix_errors
from ..common.json_io import convert_tree, decode_text
from .encryption import SALT_PATTERN

CONFIG_FILE_NAME = "site.toml"
UUID_PATTERN = r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
#: The special syntax of shell-style patterns.
WILDCARD_PATTERN = r"[*?]|\[.+\]"

NonEmptyString = Annotated[str, Meta(min_length=1)]
Dollars = Annotated[float, Meta(ge=0, le=1_000_000)]
DownloadFormat = Literal["report", "otlp", "chrome", "markdown"]
DetailLevel = Literal["brief", "normal", "full"]
DroppableContent = Literal["thinking", "replies", "context", "read_text", "output", "diffs", "arguments"]


class ScreeningSettings(Struct, frozen=True):
    """The `[screen]` table."""

    #: Regular expressions to mask: the first group if there is one, otherwise the entire match.
    patterns: tuple[NonEmptyString, ...] = ()
    #: Exact strings to mask.
    literals: tuple[NonEmptyString, ...] = ()
    #: Exact values that are never masked.
    allow: tuple[NonEmptyString, ...] = ()
    #: Kinds of content to omit from builds and exports. Stored documents keep them.
    drop: tuple[DroppableContent, ...] = ()
    mask_emails: bool = True
    mask_user_names: bool = True
    mask_ip_addresses: bool = True


class ExclusionSettings(Struct, frozen=True):
    """The `[exclude]` table. It is true if it has a rule that can exclude a session."""

    sessions: tuple[NonEmptyString, ...] = ()
    #: Shell-style patterns of project names.
    projects: tuple[NonEmptyString, ...] = ()
    #: Sessions to include although they share history with an excluded session.
    allow: tuple[NonEmptyString, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.sessions or self.projects)

    def is_excluded(self, session_id: str, *projects: str) -> bool:
        """Return whether a rule matches `session_id` or one of its project, directory and alias names, `projects`."""
        return _is_id_listed(session_id, self.sessions) or bool(self._find_matching_patterns(projects))

    def is_allowed(self, session_id: str) -> bool:
        """Return whether `allow` exempts `session_id` from the exclusion of its thread."""
        return _is_id_listed(session_id, self.allow)

    def get_rule_keys(self, session_id: str, *projects: str) -> list[str]:
        """Return the `describe_rules` keys of the matching project rules and of any rule that could name the ID."""
        return [*get_id_spellings(session_id), *map(_make_project_rule_key, self._find_matching_patterns(projects))]

    def describe_rules(self) -> dict[str, str]:
        """Map the key of each rule to the phrase that messages use for a session that it excludes."""
        descriptions = {
            _make_project_rule_key(pattern): f"a session of the project {pattern}" for pattern in self.projects
        }
        return descriptions | {name: name for name in self.sessions}

    def _find_matching_patterns(self, projects: tuple[str, ...]) -> list[str]:
        return [pattern for pattern in self.projects if any(_matches_pattern(name, pattern) for name in projects)]


class InclusionSettings(Struct, frozen=True):
    """The `[include]` table. If site.toml has it, only the sessions that one of its rules matches are published."""

    sessions: tuple[NonEmptyString, ...] = ()
    #: Shell-style patterns of project names. Unlike those of `[exclude]`, they do not match parent directories.
    projects: tuple[NonEmptyString, ...] = ()
    #: Labels in the form `KEY=VALUE`.
    labels: tuple[NonEmptyString, ...] = ()

    def find_matching_rules(self, session_id: str, projects: Sequence[str], labels: Mapping[str, str]) -> list[str]:
        """Return the rules that match a document with `session_id`, `labels` and one of the names `projects`."""
        label_texts = {f"{key}={value}" for key, value in labels.items()}
        return [
            *(name for name in self.sessions if name in get_id_spellings(session_id)),
            *(pattern for pattern in self.projects if any(_matches_pattern(name, pattern) for name in projects)),
            *(label for label in self.labels if label in label_texts),
        ]


class ConfiguredPrice(Struct, frozen=True):
    """Dollars per million tokens. `cache_write_1h` defaults to `cache_write`, and the other cache rates to `input`."""

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None
    cache_write_1h: Dollars | None = None


class Settings(Struct, frozen=True):
    """The contents of site.toml, with defaults for the keys that it omits."""

    title: str = "Agent runs"
    #: The URL of the published archive, used by the feed, the preview's base path and links in query results.
    base_url: str = ""
    content: NonEmptyString = "content"
    output: NonEmptyString = "public"
    #: The name of a directory under `themes/` beside site.toml. `load_settings` replaces it with that directory's path.
    theme: str = ""
    timezone: str = "UTC"
    #: Whether search engines may index the pages.
    indexable: bool = False
    #: Whether images, which cannot be screened, are published.
    images: bool = False
    #: Whether the archive opens only with a passphrase. None means undecided, which a private repository must not be.
    encrypt: bool | None = None
    #: The public salt of the key derivation.
    salt: str = ""
    max_report_bytes: Annotated[int, Meta(gt=0)] | None = None
    downloads: tuple[DownloadFormat, ...] = ()
    #: Whether pages and commands show cost, recorded or estimated.
    cost: bool = True
    #: Prices by model name or shell-style pattern.
    prices: dict[NonEmptyString, ConfiguredPrice] = {}
    #: Display names by stored project name or shell-style pattern.
    aliases: dict[NonEmptyString, NonEmptyString] = {}
    #: Repository URLs by project name.
    repositories: dict[str, str] = {}
    include: InclusionSettings | None = None
    exclude: ExclusionSettings = field(default_factory=ExclusionSettings)
    screen: ScreeningSettings = field(default_factory=ScreeningSettings)

    def with_images(self, enable: bool) -> Settings:
        """Return a copy with `images` on if `enable` is true. The `--images` flag cannot turn images off."""
        return structs.replace(self, images=self.images or enable)

    def get_price(self, model: str) -> ConfiguredPrice | None:
        """Return the configured price of `model`, or None if it has none."""
        return _lookup_by_pattern(model, self.prices)

    def resolve_project_alias(self, stored_name: str) -> str:
        """Return the alias of the project `stored_name`, or that name if it has none."""
        return _lookup_by_pattern(stored_name, self.aliases) or stored_name

    def with_aliases(self, names: Sequence[str]) -> tuple[str, ...]:
        """Return project and directory `names`, then their aliases: what `exclude.projects` is matched against."""
        return tuple(dict.fromkeys((*names, *map(self.resolve_project_alias, names))))

    def get_timezone(self) -> tzinfo:
        """Return the time zone that `timezone` names."""
        if self.timezone == "UTC":
            return UTC
        from zoneinfo import ZoneInfo

        return ZoneInfo(self.timezone)


#: The tables that have a fixed set of keys.
_TABLE_MODELS: dict[str, type[Struct]] = {
    "screen": ScreeningSettings,
    "exclude": ExclusionSettings,
    "include": InclusionSettings,
}
_ENUM_VALUES = {"downloads": get_args(DownloadFormat), "screen.drop": get_args(DroppableContent)}
_TYPE_DESCRIPTIONS = {
    "str": "text in quotes",
    "int": "a whole number",
    "float": "a number, without quotes",
    "bool": "true or false, without quotes",
    "array": "a list in square brackets",
    "object": "a table, with its name in square brackets on a line of its own",
}


def get_id_spellings(session_id: str) -> list[str]:
    """Return the accepted names of `session_id`: itself and, for a UUID, its first eight digits, in either case."""
    if not re.fullmatch(UUID_PATTERN, session_id):
        return [session_id]
    return [spelling for name in (session_id, session_id[:8]) for spelling in (name, name.lower(), name.upper())]


def _is_id_listed(session_id: str, names: tuple[str, ...]) -> bool:
    return bool(names) and any(spelling in names for spelling in get_id_spellings(session_id))


def _normalize_name(name: str) -> str:
    # A project is named after its directory, and file systems differ in letter case and Unicode normalization.
    return unicodedata.normalize("NFC", name.strip()).lower()


def _matches_pattern(name: str, pattern: str) -> bool:
    return fnmatchcase(_normalize_name(name), _normalize_name(pattern))


def _make_project_rule_key(pattern: str) -> str:
    return f"project {_normalize_name(pattern)}"


def _lookup_by_pattern[Value](name: str, table: dict[str, Value]) -> Value | None:
    """Return the value of the key `name` or, if there is none, of the longest key that matches it as a pattern."""
    if name in table:
        return table[name]
    patterns = [pattern for pattern in sorted(table) if _matches_pattern(name, pattern)]
    return table[max(patterns, key=len)] if patterns else None


def find_settings(config_path: Path | None) -> Settings:
    """Return the settings in `config_path`, else those in the working directory's site.toml, else the defaults."""
    path = config_path or Path(CONFIG_FILE_NAME)
    if config_path or path.exists() or path.is_symlink():
        return load_settings(path)
    return Settings()


def load_site_settings(config_path: Path | None, content: Path | None, output: Path | None) -> Settings:
    """Return the settings of a build, with the `content` and `output` directories overridden where they are not None.

    Without `config_path` or a site.toml in the working directory, the site.toml beside `content` applies if it names
    that directory, because it may exclude sessions.
    """
    settings = find_settings(config_path)
    if content and not config_path and not Path(CONFIG_FILE_NAME).exists():
        sibling_path = content.resolve().parent / CONFIG_FILE_NAME
        sibling_settings = load_settings(sibling_path) if sibling_path.exists() else None
        if sibling_settings and Path(sibling_settings.content).resolve() == content.resolve():
            settings = structs.replace(sibling_settings, output=settings.output)
    return structs.replace(settings, content=str(content or settings.content), output=str(output or settings.output))


def find_document_settings(document_path: Path | None, config_path: Path | None) -> Settings:
    """Return the settings in `config_path`, else those of the site storing `document_path`, else the local ones."""
    local_settings = find_settings(config_path)
    if config_path or not (document_path and document_path.is_file()):
        return local_settings
    owner_config_path = find_owning_config(document_path)
    if owner_config_path is None:
        return local_settings
    owner_settings = load_settings(owner_config_path)
    # Whatever the working directory's site masks or drops is masked or dropped too.
    owner, local = owner_settings.screen, local_settings.screen
    screening = structs.replace(
        owner,
        patterns=tuple(dict.fromkeys(owner.patterns + local.patterns)),
        literals=tuple(dict.fromkeys(owner.literals + local.literals)),
        drop=tuple(dict.fromkeys(owner.drop + local.drop)),
    )
    return structs.replace(owner_settings, screen=screening)


def find_owning_config(document_path: Path) -> Path | None:
    """Return the nearest site.toml whose content directory contains `document_path`, following symlinks."""
    real_path = document_path.resolve()
    for directory in dict.fromkeys((*real_path.parents, *document_path.absolute().parents)):
        config_path = directory / CONFIG_FILE_NAME
        if not config_path.is_file():
            continue
        # An unrelated site.toml may belong to another program, so it is not validated.
        with prefix_errors(config_path):
            content = parse_toml(config_path.read_bytes()).get("content", Settings().content)
        if isinstance(content, str) and real_path.is_relative_to((directory / content).resolve()):
            return config_path
    return None


def load_settings(path: Path) -> Settings:
    """Return the validated settings in the file `path`, with directories resolved against that file's directory."""
    with prefix_errors(path):
        table = parse_toml(path.read_bytes())
        _reject_misplaced_keys(table)
        reject_unknown_keys(table, Settings)
        for name, model in _TABLE_MODELS.items():
            reject_unknown_keys(table.get(name), model, f"{name}.")
        _validate_prices(table.get("prices"))
        settings = convert_table(table, Settings)
        validate_settings(settings)
    return structs.replace(
        settings,
        content=str(path.parent / settings.content),
        output=str(path.parent / settings.output),
        theme=settings.theme and str(path.parent / "themes" / settings.theme),
    )


def parse_toml(data: bytes) -> dict[str, Any]:
    """Return the table in `data`, or raise `Refusal` if it is not valid TOML."""
    import tomllib

    try:
        return tomllib.loads(decode_text(data))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise Refusal(f"not valid TOML in UTF-8: {error}") from None


def convert_table[Model](table: dict[str, Any], model: type[Model]) -> Model:
    """Return `table` as an instance of `model`, or raise `Refusal` with the key and the expected TOML type."""
    try:
        return convert_tree(table, model)
    except Refusal as error:
        key, _, cause = str(error).removeprefix("$.").partition(": ")
        enum_values = _ENUM_VALUES.get(key.partition("[")[0])
        if enum_values and "enum value" in cause:
            value = cause.partition("enum value ")[2]
            raise Refusal(f"`{key}` must be one of {', '.join(enum_values)}, not {value}") from None
        if match := re.match(r"expected `(str|int|float|bool|array|object)[^`]*`, got", cause):
            raise Refusal(f"`{key}` must be {_TYPE_DESCRIPTIONS[match[1]]}") from None
        raise Refusal(f"`{key}`: {cause}") from None


def reject_unknown_keys(table: object, model: type[Struct], prefix: str = "") -> None:
    """Raise `Refusal` if `table` has a key that is not a field of `model`. `prefix` qualifies keys in the message."""
    if not isinstance(table, dict):
        return
    valid_keys = model.__struct_encode_fields__
    for key in table:
        if key not in valid_keys:
            from difflib import get_close_matches

            nearest = get_close_matches(key, valid_keys, n=1, cutoff=0.5)
            hint = f"did you mean `{prefix}{nearest[0]}`?" if nearest else f"the keys here are {', '.join(valid_keys)}"
            raise Refusal(f"unknown key `{prefix}{key}`; {hint}")


def _reject_misplaced_keys(root_table: dict[str, Any]) -> None:
    """Raise `Refusal` for a key in the wrong table. In TOML a key belongs to the last `[heading]` above it."""
    models = {"": Settings} | _TABLE_MODELS
    for table_name in (*models, "repositories", "aliases"):
        table = root_table.get(table_name) if table_name else root_table
        if not isinstance(table, dict):
            continue
        for key, value in table.items():
            owners = [name for name, model in models.items() if key in model.__struct_fields__]
            if owners and table_name not in owners and not _is_project_entry(table_name, key, value):
                location = f"under a line `[{owners[0]}]`" if owners[0] else "above the first `[table]` line"
                raise Refusal(f"`{key}` belongs {location}")


def _is_project_entry(table_name: str, key: str, value: object) -> bool:
    """Return whether `key`, which is also the name of a setting, is plausible as a project name in its table."""
    if table_name == "repositories":
        return key != "base_url" and str(value).startswith("http")
    # `theme = "web"` could rename a project, whereas `cost = false` could not.
    return table_name == "aliases" and isinstance(value, str) and key not in ("title", "base_url", "timezone")


def _validate_prices(prices: object) -> None:
    """Validate each entry of `[prices]` separately, so that the error can name the model."""
    if not isinstance(prices, dict):
        return
    for model, price in prices.items():
        with prefix_errors(f'`[prices."{model}"]`'):
            if not isinstance(price, dict):
                raise Refusal("must be a table, such as { input = 3, output = 15 }")
            if any(isinstance(value, dict) for value in price.values()):
                raise Refusal('contains a table; put the full model name in quotes, as in [prices."gpt-5.1"]')
            reject_unknown_keys(price, ConfiguredPrice)
            if missing_keys := [key for key in ("input", "output") if key not in price]:
                raise Refusal(f"needs `{missing_keys[0]}`, in dollars per million tokens")
            convert_table(price, ConfiguredPrice)


def validate_settings(settings: Settings) -> None:
    """Raise `Refusal` for a value of `settings` that has the right type but is invalid."""
    urls = {f"repositories.{project}": url for project, url in settings.repositories.items()}
    if settings.base_url:
        urls["base_url"] = settings.base_url
    for key, url in urls.items():
        if not re.fullmatch(r"https?://[^\s/@?#]+(/[^\s?#]*)?", url):
            # The URL is not quoted, because it may contain a password.
            raise Refusal(f"`{key}` must be an http or https URL with no user name, password or query")
    if settings.salt and not re.fullmatch(SALT_PATTERN, settings.salt):
        raise Refusal("`salt` must be 16 to 128 random letters and digits; delete it and run `runshelf init --encrypt`")
    _validate_exclusion_syntax(settings.exclude)
    if settings.include:
        _validate_inclusion_syntax(settings.include)
    for index, pattern in enumerate(settings.screen.patterns):
        try:
            re.compile(pattern)
        except re.error as error:
            raise Refusal(f"`screen.patterns[{index}]` is not a regular expression: {error}") from None
    try:
        settings.get_timezone()
    except KeyError, ValueError, OSError:
        raise Refusal(f"`timezone`: {settings.timezone!r} is not a zone name such as Europe/Paris or UTC") from None


def _validate_inclusion_syntax(inclusions: InclusionSettings) -> None:
    for name in inclusions.sessions:
        if re.search(WILDCARD_PATTERN, name):
            raise Refusal(f'include.sessions entry "{name}" is a pattern; only include.projects takes patterns')
    for label in inclusions.labels:
        if "=" not in label:
            raise Refusal(f'include.labels entry "{label}" is not in the form KEY=VALUE')


def _validate_exclusion_syntax(exclusions: ExclusionSettings) -> None:
    for key, names in (("sessions", exclusions.sessions), ("allow", exclusions.allow)):
        for name in names:
            if re.search(WILDCARD_PATTERN, name):
                raise Refusal(
                    f'exclude.{key} entry "{name}" is a pattern; list each session ID. '
                    "Only exclude.projects takes patterns"
                )
    for index, pattern in enumerate(exclusions.projects):
        if re.search(r"^(?:~|\.{0,2}|[A-Za-z]:)[/\\]|/$", pattern):
            raise Refusal(
                f'`exclude.projects[{index}]` is a path ("{pattern}"); use the project name that the archive shows'
            )
