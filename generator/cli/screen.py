"""`runshelf screen`."""

from pathlib import Path

import click

from .options import OutputPath, config_option, jobs_option


@click.command("screen")
@click.argument(
    "paths", nargs=-1, required=True, metavar="PATH...", type=click.Path(exists=True, allow_dash=True, path_type=Path)
)
@click.option(
    "-o",
    "--output",
    type=OutputPath(dir_okay=True),
    metavar="OUT",
    help="Write masked copies to a directory or, for one input, to a file or -.  [default: mask in place]",
)
@click.option("--check", is_flag=True, help="Only list what would be masked; fail if that includes a credential.")
@config_option
@jobs_option
def command(paths: tuple[Path, ...], output: Path | None, check: bool, config: Path | None, jobs: int | None) -> int:
    """Mask secrets and personal data in reports, bundles and notes.

    A PATH is a file, a directory, or - for standard input. Each finding shows the file, the location and the kind, but
    never the value.

    \b
    Examples:
      runshelf screen --check content
      runshelf screen report.json -o clean.json
      runshelf screen content
    """
    if check and output:
        raise click.UsageError("--check writes nothing, so it cannot be combined with -o")
    if jobs and not check:
        raise click.UsageError("--jobs applies only with --check")

    from ..config.exclusions import validate_exclusions
    from ..config.settings import find_settings
    from .output_guard import ensure_safe_output, is_redacted_bundle
    from .screen_files import plan_jobs, screen_files

    settings = find_settings(config)
    validate_exclusions(settings)
    screen_jobs = plan_jobs(paths, output)
    for job in screen_jobs:
        if job.target:
            ensure_safe_output(job.target, settings, [config], is_redacted=is_redacted_bundle(job.source))
    return screen_files(screen_jobs, settings.screen, check=check, process_count=jobs)
