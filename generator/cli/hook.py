"""`runshelf hook`: installs, inspects and removes the Claude Code hook that runs `import`."""

from functools import partial
from pathlib import Path

import click

from .options import ANY_PATH, config_option, get_shared_option, project_option, reject_options
from .terminal import print_info

_NOT_INSTALLED = "Not installed for this directory."


@click.group("hook", short_help="Import automatically whenever Claude Code starts or stops.")
def command() -> None:
    """Make Claude Code run `runshelf import` in this directory whenever a session starts or ends.

    Each run also imports the other agents' logs. It runs in the background, prints nothing into the session, and
    never commits or pushes.
    """


@command.command("install")
@click.option("--all", "all_projects", is_flag=True, help="Import the sessions of every project.")
@project_option
@config_option
def install_hook(all_projects: bool, config: Path | None) -> None:
    """Add the hook for this project, or with --all for every project."""
    from ..config.exclusions import validate_exclusions
    from ..config.settings import find_settings
    from ..importer.hook import build_hook_command, is_hook_for_directory
    from ..readers.hooks import replace_hooks

    project = get_shared_option("project")
    settings_path = _list_settings_paths(all_projects)[0]
    settings = find_settings(config)
    validate_exclusions(settings)
    content, site_directory = Path(settings.content), Path.cwd()
    import_options = ["--all"] if all_projects else []
    if project:
        import_options += ["-p", project.resolve().as_posix()]
    if config:
        import_options += ["--config", config.resolve().as_posix()]
    hook_command = build_hook_command(site_directory, import_options)
    is_changed = replace_hooks(settings_path, partial(is_hook_for_directory, site_directory), hook_command)
    state = "Installed" if is_changed else "Already installed"
    print_info(f"{state} in {settings_path}; sessions go to {content.resolve()}.")


@command.command("status")
@click.option("--all", "all_projects", is_flag=True, help="Look only at the hook that `install --all` added.")
@project_option
def print_hook_status(all_projects: bool) -> int:
    """Show where the hook is installed, and the result of its last import."""
    from datetime import datetime

    from ..common.text import escape_control_characters
    from ..importer.hook import is_hook_for_directory, read_last_hook_result
    from ..readers.hooks import list_hook_commands

    is_own_hook = partial(is_hook_for_directory, Path.cwd())
    settings_paths = _list_settings_paths(all_projects)
    installed_paths = [path for path in settings_paths if any(map(is_own_hook, list_hook_commands(path)))]
    lines = [f"Installed in {path}" for path in installed_paths] or [_NOT_INSTALLED]
    if result := read_last_hook_result(Path.cwd()):
        end_time = f"{datetime.fromtimestamp(result.ended_ms // 1000):%Y-%m-%d %H:%M:%S}"
        lines.append(f"The last import {'failed' if result.status else 'succeeded'} at {end_time}:")
        lines += [f"  {line}" for line in result.messages.splitlines()]
    elif installed_paths:
        lines.append("It has not run yet.")
    click.echo(escape_control_characters("\n".join(lines)))
    return int(bool(installed_paths and result and result.status))


@command.command("remove")
@click.option("--all", "all_projects", is_flag=True, help="Remove only the hook that `install --all` added.")
@project_option
def remove_hook(all_projects: bool) -> None:
    """Remove this directory's hook. The documents that it stored stay."""
    from ..importer.hook import is_hook_for_directory
    from ..readers.hooks import replace_hooks

    is_own_hook = partial(is_hook_for_directory, Path.cwd())
    changed_paths = [path for path in _list_settings_paths(all_projects) if replace_hooks(path, is_own_hook, None)]
    print_info("\n".join(f"Removed from {path}" for path in changed_paths) or _NOT_INSTALLED)


@command.command("run", hidden=True)
@click.option("--wait", is_flag=True)
@click.argument("site_directory", type=ANY_PATH)
@click.argument("import_options", nargs=-1)
def run_hook(wait: bool, site_directory: Path, import_options: tuple[str, ...]) -> None:
    """Run `import` in SITE_DIRECTORY, in the background unless --wait is given. The installed hook calls this."""
    from ..importer.hook import run_hook_import, start_background_import

    if wait:
        run_hook_import(site_directory, import_options)
    else:
        start_background_import(site_directory, import_options)


def _find_project_root() -> Path:
    """Return the directory that Claude Code reads the project's settings from: the repository root, if there is one."""
    from ..projects.repositories import find_repository_root

    directory: Path = (get_shared_option("project") or Path()).resolve()
    return find_repository_root(directory) or directory


def _list_settings_paths(all_projects: bool) -> list[Path]:
    """Return the paths of the Claude Code settings that can hold the hook. The one that `install` uses is first."""
    from ..readers.hooks import get_settings_path

    if all_projects:
        reject_options("--all applies to every project", {"-p": get_shared_option("project")})
        return [get_settings_path(None)]
    return [get_settings_path(_find_project_root()), get_settings_path(None)]
