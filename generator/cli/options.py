"""Options and parameter types that several commands use."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import click

from ..common.errors import VERBOSE_VARIABLE
from ..readers.registry import READER_MODULES

CommandFunction = Callable[..., Any]
OptionDecorator = Callable[[CommandFunction], CommandFunction]

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
EXISTING_DIRECTORY = click.Path(exists=True, file_okay=False, path_type=Path)
#: An existing file, or `-` for standard input.
INPUT_FILE = click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path)
ANY_PATH = click.Path(path_type=Path)


class OutputPath(click.Path):
    """An output path. A trailing slash, which `Path` drops, means a directory: created if `dir_okay`, else refused."""

    def __init__(self, *, dir_okay: bool) -> None:
        super().__init__(dir_okay=dir_okay, readable=False, path_type=Path)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if str(value).endswith(("/", os.sep)):
            if not self.dir_okay:
                self.fail(f"{value} names a directory; add a file name.", param, ctx)
            Path(value).mkdir(parents=True, exist_ok=True)
        return super().convert(value, param, ctx)


class SharedOption(click.Option):
    """An option that may come before or after the subcommand. Read its value with `get_shared_option`."""


def _parse_turn_range(
    context: click.Context, option: click.Parameter, value: str | None
) -> tuple[int, int | None] | None:
    if value is None:
        return None
    if match := re.fullmatch(r"([1-9][0-9]{0,8})(-([1-9][0-9]{0,8})?)?", value):
        first_turn = int(match[1])
        last_turn = None if match[2] == "-" else int(match[3] or first_turn)
        if last_turn is None or last_turn >= first_turn:
            return first_turn, last_turn
    raise click.BadParameter(f'"{value}" is not a range of turns; write 3-5, 3, or 3- for the rest. The first is 1')


config_option = click.option(
    "--config", type=EXISTING_FILE, metavar="FILE", help="The settings file.  [default: site.toml, if it exists]"
)
no_screen_option = click.option("--no-screen", is_flag=True, help="Do not mask secrets or personal data.")
encrypt_option = click.option(
    "--encrypt", is_flag=True, help="Encrypt the page with the passphrase in RUNSHELF_PASSPHRASE."
)
images_option = click.option("--images", is_flag=True, help="Include images, which cannot be screened.")
jobs_option = click.option(
    "--jobs", type=click.IntRange(min=1), metavar="N", help="The number of processes.  [default: one per core]"
)
phases_option = click.option(
    "--phases", type=EXISTING_FILE, metavar="FILE", help="A harness's timeline, to show with the run."
)
output_file_option = click.option(
    "-o",
    "--output",
    type=OutputPath(dir_okay=False),
    metavar="FILE",
    help="The file to write.  [default: standard output]",
)
turns_option = click.option(
    "--turns", metavar="A-B", callback=_parse_turn_range, help="Make an excerpt of these turns, such as 3-5."
)
detail_option = click.option(
    "--detail",
    type=click.Choice(["brief", "normal", "full"]),
    help="How much the Markdown includes: a summary, the conversation and diffs, or everything.  [default: normal]",
)


def make_label_option(help: str) -> OptionDecorator:
    """Return a repeatable `--label KEY=VALUE` option with the text `help`. The command receives a `labels` dict."""

    def parse_labels(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
        labels = {}
        for text in values:
            key, separator, value = text.partition("=")
            if not key.strip() or not separator:
                raise click.BadParameter(f'"{text}" is not in the form KEY=VALUE')
            labels[key.strip()] = value
        return labels

    return click.option("--label", "labels", multiple=True, metavar="KEY=VALUE", callback=parse_labels, help=help)


def add_verbose_option[Command: click.Command](command: Command) -> Command:
    """Add `--verbose` to `command` and its subcommands, unless they have it, and return `command`."""

    def enable_tracebacks(context: click.Context, option: click.Parameter, is_set: bool) -> None:
        if is_set:
            os.environ[VERBOSE_VARIABLE] = "1"

    if all(parameter.name != "verbose" for parameter in command.params):
        help = "Show the traceback of an internal error."
        click.option("--verbose", is_flag=True, expose_value=False, callback=enable_tracebacks, help=help)(command)
        for subcommand in command.commands.values() if isinstance(command, click.Group) else ():
            add_verbose_option(subcommand)
    return command


def reject_options(reason: str, values: Mapping[str, object]) -> None:
    """Raise a usage error with `reason` for the first option in `values` (name to value) that the user gave."""
    for name, value in values.items():
        if value is not None and value is not False:
            raise click.UsageError(f"{reason}, so it takes no {name}")


def require_page_suffix(output: Path | None, alternative: str) -> None:
    """Raise a usage error that suggests `alternative` if the suffix of `output`, a page, is that of another format."""
    if output and output.suffix.lower() in (".md", ".markdown", ".txt", ".json", ".jsonl", ".csv", ".pdf"):
        raise click.UsageError(f"{output}: the output is an HTML page, so name a .html file; {alternative}")


def get_shared_option(name: str) -> Any:
    """Return the value of the `SharedOption` with the parameter name `name`, or None if it was not given."""
    return click.get_current_context().meta.get(f"runshelf.{name}")


def get_session_options() -> dict[str, object]:
    """Return the values of the options that select a log, by option name. An option that was not given is None."""
    names = ("session", "log-dir", "project", "client", "state-dir")
    return {f"--{name}": get_shared_option(name.replace("-", "_")) for name in names}


def clear_shared_options(*names: str) -> None:
    """Discard the values of the shared options with the parameter names `names`, once they have been applied."""
    for name in names:
        click.get_current_context().meta.pop(f"runshelf.{name}", None)


def reject_unused_shared_options(root_context: click.Context, command: click.Command, command_name: str) -> None:
    """Raise a usage error if a shared option was given before the subcommand `command`, which does not take it."""
    accepted_names = {parameter.name for parameter in command.params if isinstance(parameter, SharedOption)}
    for option in root_context.command.params:
        if f"runshelf.{option.name}" not in root_context.meta or option.name in accepted_names:
            continue
        long_name = option.opts[-1]
        if any(long_name in parameter.opts for parameter in command.params):
            message = f"`{command_name}` has its own {long_name} option; write it after the command"
        else:
            message = f"`{command_name}` takes no {'/'.join(option.opts)}, and would ignore it"
        raise click.UsageError(message, root_context)


def _store_shared_option(context: click.Context, option: click.Parameter, value: object) -> None:
    if value is None:
        return
    previous_value = context.meta.setdefault(f"runshelf.{option.name}", value)
    if previous_value != value:
        raise click.UsageError(f"{option.opts[-1]} is given twice, as {previous_value} and as {value}")


def get_state_directory(checkout: Path | None) -> Path | None:
    """Return the value of `--state-dir`. Raises a usage error if it is given without a `checkout` to apply it to."""
    state_directory: Path | None = get_shared_option("state_dir")
    if state_directory and checkout is None:
        raise click.UsageError("--state-dir needs -p, because ambits's journal refers to the symbols of a checkout")
    return state_directory


def _make_shared_option(*names: str, **attributes: Any) -> OptionDecorator:
    return click.option(*names, cls=SharedOption, expose_value=False, callback=_store_shared_option, **attributes)


project_option = _make_shared_option(
    "-p", "--project", type=EXISTING_DIRECTORY, metavar="DIR", help="The project's checkout, for symbols and commits."
)
agent_option = _make_shared_option(
    "--agent", metavar="ID", help="For `trace`: only the subagent whose ID starts with ID."
)
_SESSION_OPTIONS = (
    project_option,
    _make_shared_option(
        "--client",
        type=click.Choice(list(READER_MODULES)),
        metavar="NAME",
        help=f"Only the logs of one agent: {', '.join(READER_MODULES)}.",
    ),
    _make_shared_option("--log-dir", type=EXISTING_DIRECTORY, metavar="DIR", help="The directory to find logs in."),
    _make_shared_option("-s", "--session", metavar="ID", help="A session's ID, or a unique prefix of it."),
    _make_shared_option(
        "--state-dir",
        type=click.Path(file_okay=False, path_type=Path),
        metavar="DIR",
        help="With -p: the directory of ambits's journals.",
    ),
)


def add_session_options(function: CommandFunction) -> CommandFunction:
    """Add the options that select a session, which are ambits's, to the command `function` and return it."""
    for option in reversed(_SESSION_OPTIONS):
        function = option(function)
    return function
