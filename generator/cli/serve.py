"""`runshelf serve`."""

import errno
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..common.errors import Refusal
from .options import ANY_PATH, EXISTING_DIRECTORY, config_option, images_option, jobs_option, no_screen_option
from .terminal import print_info

if TYPE_CHECKING:
    from ..config.settings import Settings
    from ..site.preview import PreviewServer

#: Tried in order. Port 0 lets the operating system choose.
_DEFAULT_PORTS = (*range(8000, 8020), 0)


@click.command("serve", short_help="Preview the archive, rebuilding on change.")
@click.argument("content", required=False, type=EXISTING_DIRECTORY)
@click.option(
    "-o", "--output", type=ANY_PATH, metavar="OUT", help="The directory to build and serve.  [default: public]"
)
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help="[default: the first free port from 8000]")
@click.option("--open", "open_browser", is_flag=True, help="Open the archive in a browser.")
@config_option
@jobs_option
@no_screen_option
@images_option
def command(
    content: Path | None,
    output: Path | None,
    port: int | None,
    open_browser: bool,
    config: Path | None,
    jobs: int | None,
    no_screen: bool,
    images: bool,
) -> None:
    """Build the archive, serve it to this machine only, and rebuild it on every change.

    \b
    Examples:
      runshelf serve
      runshelf serve --port 4000 --open
    """
    import subprocess

    from ..config.exclusions import validate_exclusions
    from ..config.settings import CONFIG_FILE_NAME, load_site_settings
    from ..site.preview import FileWatcher

    # Each build runs in a subprocess, so that no failure in it can stop the server.
    build_command = [sys.executable, "-P", "-m", "runshelf", "build"]
    options = {"--output": output, "--config": config, "--jobs": jobs}
    flags = {"--no-screen": no_screen, "--images": images}
    build_command += [f"{option}={value}" for option, value in options.items() if value]
    build_command += [flag for flag, is_set in flags.items() if is_set]
    config_paths = [config or Path(CONFIG_FILE_NAME)]
    if content:
        build_command += ["--", str(content)]
        config_paths.append(content.resolve().parent / CONFIG_FILE_NAME)

    settings = load_site_settings(config, content, output)
    validate_exclusions(settings)
    server = _create_server(settings, port)
    with suppress(KeyboardInterrupt), server.run_in_background():
        while True:
            directories = [Path(path) for path in (server.settings.content, server.settings.theme) if path]
            watcher = FileWatcher([*config_paths, *directories])
            with server.build_lock:
                subprocess.run(build_command, stdin=subprocess.DEVNULL)
            print_info(f"Serving {server.url} and watching for changes. Ctrl-C stops.")
            if open_browser:
                click.launch(server.url)
                open_browser = False
            watcher.wait_for_change()
            # If the settings have become invalid, the next build reports why.
            with suppress(Refusal):
                server.settings = load_site_settings(config, content, output)
    print_info("Stopped.")


def _create_server(settings: Settings, port: int | None) -> PreviewServer:
    """Return a server bound to `port` or, if it is None, to the first free default port."""
    from ..site.preview import PreviewServer

    for candidate in _DEFAULT_PORTS if port is None else (port,):
        try:
            return PreviewServer(settings, candidate)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise Refusal(f"port {candidate}: {error.strerror}") from None
    raise Refusal(f"port {port} is in use; choose another with --port")
