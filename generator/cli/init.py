"""`runshelf init`."""

import shlex
from pathlib import Path

import click

from .terminal import print_info, print_warning


@click.command("init", short_help="Start a site: site.toml and content/.")
@click.argument("directory", metavar="[DIR]", default=".", type=click.Path(file_okay=False, path_type=Path))
@click.option("--github-pages", is_flag=True, help="Add a workflow that publishes the archive on every push.")
@click.option("--title", metavar="TEXT", help="The archive's title.")
@click.option(
    "--base-url", metavar="URL", help="The archive's public URL.  [default: with --github-pages, from git's origin]"
)
@click.option("--encrypt", is_flag=True, help="Make the archive open only with a passphrase.")
def command(directory: Path, github_pages: bool, encrypt: bool, title: str | None, base_url: str | None) -> None:
    """Start a site in DIR: site.toml and content/. No existing file is overwritten.

    If you run it again once the repository has an origin, it fills in an empty base_url.

    \b
    Examples:
      runshelf init
      runshelf init --encrypt
      runshelf init runs --github-pages --base-url https://OWNER.github.io/runs/
    """
    from ..config.settings import CONFIG_FILE_NAME
    from ..scaffold.site import initialize_site

    actions = initialize_site(directory, title, base_url, github_pages=github_pages, encrypt=encrypt)
    for path, action in actions.items():
        is_config = path.name == CONFIG_FILE_NAME
        if action == "wrote":
            print_info(str(path), "wrote", "green")
        elif action == "amended":
            print_info(f"{'settings' if is_config else 'the output directory'} to {path}", "added", "green")
        else:
            print_info(f"{path}, which exists", "kept")
        if is_config and ((title and action != "wrote") or (base_url and action == "kept")):
            print_warning(f"{path} keeps its own settings; edit it to change the title or base_url")
    _print_next_steps(directory, {path.name for path, action in actions.items() if action == "wrote"}, github_pages)
    if encrypt:
        _print_encryption_steps(directory)


def _print_encryption_steps(directory: Path) -> None:
    from ..config.encryption import PASSPHRASE_VARIABLE, generate_passphrase, has_passphrase
    from ..scaffold.github import get_workflow_path

    print_info(f"\nThe build reads the passphrase from {PASSPHRASE_VARIABLE}. Runshelf stores it nowhere.")
    if not has_passphrase():
        print_info("Here is a random one. Save it in your password manager, then run:")
        print_info(f"  export {PASSPHRASE_VARIABLE}={generate_passphrase()}")
    workflow_path = get_workflow_path(directory)
    if not workflow_path.is_file():
        return
    print_info(f"On GitHub, add it as the Actions secret {PASSPHRASE_VARIABLE}, and keep the repository private.")
    if PASSPHRASE_VARIABLE.encode() not in workflow_path.read_bytes():
        print_warning(f"{workflow_path} does not pass that secret on; delete it and run `runshelf init --github-pages`")


def _print_next_steps(directory: Path, written_names: set[str], github_pages: bool) -> None:
    print_info("\nNext:")
    if directory.resolve() != Path.cwd():
        print_info(f"  cd {shlex.quote(str(directory))}")
    print_info("  runshelf import -p PROJECT   store the sessions of the project in that directory")
    print_info("  runshelf serve               preview the archive")
    if "example.json" in written_names:
        print_info("Delete example.json from the content directory once you have runs of your own.")
    if any(name.endswith(".whl") for name in written_names):
        print_info(
            "GitHub cannot reach the source of this Runshelf, so the workflow installs the copy in .github/runshelf/."
        )
    if github_pages:
        print_info('On GitHub, set Settings > Pages > Source to "GitHub Actions".')
        print_info("A Pages site is public even if its repository is private. In a public one, so is content/.")
