"""What a team waits for when it publishes a large archive, beside the same figures for the baseline."""

from pathlib import Path

from .harness import (
    BASELINE_COMMIT,
    RUNSHELF,
    Command,
    create_run_directory,
    format_megabytes,
    get_total_size,
    install_baseline,
    measure_median_seconds,
    print_table,
    run_commands,
)


def measure_workflow(log_directory: Path) -> None:
    """Print the figures of importing, building, querying and redeploying the logs in `log_directory`."""
    programs = {"runshelf": RUNSHELF, BASELINE_COMMIT: install_baseline()}
    columns = [_measure_release(name, program, log_directory) for name, program in programs.items()]
    rows = [(measure, *(column[measure] for column in columns)) for measure in columns[0]]
    print_table(f"Publishing {format_megabytes(get_total_size(log_directory))} of logs", ("Measure", *programs), rows)


def _measure_release(name: str, program: Path, log_directory: Path) -> dict[str, str]:
    directory = create_run_directory(f"workflow-{name}")
    workflow: list[Command] = [[program, "screen", "--check", "content"], [program, "build"], [program, "check"]]

    cold_import = run_commands(directory, [program, "import", log_directory])
    # The session that is added later is the one whose document has the median size.
    documents = sorted(directory.glob("content/[!.]*/*.json"), key=get_total_size)
    added_document = documents[len(documents) // 2]
    withheld_document = added_document.rename(directory / added_document.name)
    cold_build = run_commands(directory, [program, "build"])
    query_seconds = run_commands(directory, [program, "list"]).seconds
    unchanged_seconds = measure_median_seconds(directory, [program, "build"])
    first_workflow_seconds = run_commands(directory, *workflow).seconds
    withheld_document.rename(added_document)
    workflow_seconds = run_commands(directory, *workflow).seconds

    def format_share(seconds: float) -> str:
        return f"{seconds:.2f} s ({seconds / cold_build.seconds:.1%} of a cold build)"

    output = directory / "public"
    return {
        "Sessions": str(len(list(output.glob("sessions/*")))),
        "Cold `import`": f"{cold_import.seconds:.1f} s",
        "Cold `build`": f"{cold_build.seconds:.1f} s, {format_megabytes(cold_build.peak_bytes)} of memory",
        "`build` with nothing changed": f"{unchanged_seconds:.2f} s",
        "The first query after a build": format_share(query_seconds),
        "The first `screen --check` and `check`": f"{first_workflow_seconds:.1f} s",
        "The workflow's three commands, with one session added": format_share(workflow_seconds),
        "The output": format_megabytes(get_total_size(output)),
        "`search.html`": format_megabytes(get_total_size(output / "search.html")),
        "The largest project page": f"{max(map(get_total_size, output.glob('projects/*/index.html'))) / 1e3:,.0f} kB",
    }
