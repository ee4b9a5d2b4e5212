"""The `runshelf` command.

To keep start-up fast, a subcommand's module is imported only when it is used, and it imports the packages that do the
work only when it runs.
"""

import atexit
import gc
import io
import os
import sys
from importlib import import_module

import click

from .. import __version__
from ..common.errors import VERBOSE_VARIABLE, Refusal, format_internal_error
from .options import add_session_options, add_verbose_option, agent_option, reject_unused_shared_options
from .terminal import print_error

#: The module and attribute that define each subcommand, in the order of `--help`.
_SUBCOMMANDS = {
    "import": ("import_", "command"),
    "build": ("build", "command"),
    "serve": ("serve", "command"),
    "check": ("check", "command"),
    "list": ("query", "list_sessions"),
    "search": ("query", "search_sessions"),
    "show": ("query", "show_session"),
    "stats": ("query", "print_stats"),
    "why": ("query", "print_origins"),
    "review": ("query", "print_review"),
    "compare": ("query", "compare_sessions"),
    "export": ("query", "export_table"),
    "report": ("export", "export_report"),
    "trace": ("export", "export_trace"),
    "share": ("export", "export_share"),
    "screen": ("screen", "command"),
    "hook": ("hook", "command"),
    "init": ("init", "command"),
}


class _LazyGroup(click.Group):
    """The root command. It imports subcommands on demand, and refuses options that they would ignore."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_SUBCOMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _SUBCOMMANDS:
            return None
        module_name, attribute = _SUBCOMMANDS[cmd_name]
        command: click.Command = getattr(import_module(f"{__name__}.{module_name}"), attribute)
        return add_verbose_option(command)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, remaining_args = super().resolve_command(ctx, args)
        if isinstance(command, click.Group):
            # The options apply to the nested subcommand. If that is missing or unknown, click reports it.
            nested_name = next((argument for argument in remaining_args if not argument.startswith("-")), "")
            if nested_command := command.get_command(ctx, nested_name):
                reject_unused_shared_options(ctx, nested_command, f"{name} {nested_name}")
        elif name and command:
            reject_unused_shared_options(ctx, command, name)
        return name, command, remaining_args


@add_verbose_option
@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="runshelf", message="%(prog)s %(version)s")
@add_session_options
@agent_option
def root_command() -> None:
    """Build a static, searchable archive of coding-agent runs, with secrets masked.

    The options that select a session may come before or after a command that takes them.

    \b
    Examples:
      runshelf import     store this project's sessions in content/
      runshelf build      turn content/ into the archive in public/
      runshelf serve      preview it, rebuilding on change
    """


def main(arguments: list[str] | None = None) -> None:
    """Run the command line `arguments` (default: `sys.argv[1:]`) and exit with its status."""
    # Documents are large acyclic trees, which the garbage collector would scan repeatedly, and once more at exit.
    gc.set_threshold(200_000, 50, 100)
    atexit.register(gc.freeze)
    # A legacy code page cannot encode most characters. Standard error already escapes them.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    was_verbose = VERBOSE_VARIABLE in os.environ
    try:
        sys.exit(_run_command(arguments))
    finally:
        if not was_verbose:
            os.environ.pop(VERBOSE_VARIABLE, None)


def _run_command(arguments: list[str] | None) -> int:
    """Run the command, print any error to standard error, and return the exit status."""
    try:
        status: int | None = root_command.main(arguments, "runshelf", standalone_mode=False)
        sys.stdout.flush()
    except click.ClickException as error:
        from ..common.text import escape_control_characters

        message = io.StringIO()
        error.show(message)
        sys.stderr.write(escape_control_characters(message.getvalue()))
        return error.exit_code
    except click.Abort, KeyboardInterrupt:
        print_error("interrupted")
        return 130
    except BrokenPipeError:
        # Otherwise Python would fail again when it flushes standard output at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except Refusal as error:
        print_error(str(error))
    except OSError as error:
        print_error(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError:
        print_error("there is not enough memory to finish the command")
    except Exception as error:
        print_error(format_internal_error(error))
    else:
        return status or 0
    return 1
