"""Prints the tables of docs/performance.md."""

import argparse
from collections.abc import Callable
from pathlib import Path

from . import browser, checkout, commands, encryption, entire, peers, queries, readers, scale, search_accuracy, secrets
from .harness import REPOSITORY, create_run_directory, install_package
from .synthetic import write_log


def main() -> None:
    benchmarks: dict[str, Callable[[argparse.Namespace], None]] = {
        "peers": lambda options: peers.measure_peers(_get_logs(options)),
        "opening": lambda options: browser.measure_page_load(_get_logs(options)),
        "long": lambda _: browser.measure_long_page(),
        "encryption": lambda options: encryption.measure_encrypted_load(_get_all_logs(options)[-1]),
        "search": lambda _: browser.measure_search(),
        "hosted": lambda options: browser.measure_hosted_search(_get_all_logs(options)[-1]),
        "finding": lambda options: search_accuracy.measure_search_accuracy(_get_all_logs(options)),
        "commands": lambda _: commands.measure_commands(),
        "queries": lambda _: queries.measure_queries(),
        "readers": lambda options: readers.measure_readers(_get_logs(options), _list_subdirectories(options.agents)),
        "secrets": lambda _: secrets.measure_recall(),
        "workflow": lambda options: entire.measure_workflow(options.entire),
        "entire": lambda options: entire.measure_against_replay(options.entire),
        "landings": lambda options: entire.measure_attribution(options.entire),
        "reviews": lambda options: entire.measure_reviews(options.entire),
        "checkout": lambda _: checkout.measure_checkout(),
        "memory": lambda _: scale.measure_memory(),
        "scale": lambda _: scale.measure_scale(),
    }
    options = _parse_arguments(list(benchmarks))
    install_package("runshelf", "--constraint", REPOSITORY / "constraints.txt", REPOSITORY)
    for name in options.only or benchmarks:
        benchmarks[name](options)


def _parse_arguments(benchmark_names: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--logs", type=_resolve_path, help="a Claude Code `projects` directory (default: synthetic)")
    parser.add_argument("--agents", type=_resolve_path, help="a directory with a subdirectory of logs for each agent")
    parser.add_argument(
        "--entire",
        type=_resolve_path,
        action="append",
        default=[],
        help="a clone with checkpoints of the Entire CLI; repeat the option to combine several",
    )
    parser.add_argument("only", nargs="*", choices=benchmark_names, help="the benchmarks to run (default: all)")
    return parser.parse_args()


def _resolve_path(argument: str) -> Path:
    return Path(argument).expanduser().resolve()


def _list_subdirectories(directory: Path | None) -> list[Path]:
    return sorted(filter(Path.is_dir, directory.iterdir())) if directory else []


def _get_logs(options: argparse.Namespace) -> Path:
    """Return the `--logs` directory, or a directory of 100 synthetic logs if the option is absent."""
    if options.logs:
        return options.logs
    directory = create_run_directory("synthetic")
    for session_index in range(100):
        write_log(directory, session_index, call_count=1500 // (session_index + 1))
    return directory


def _get_all_logs(options: argparse.Namespace) -> list[Path]:
    log_directories = [_get_logs(options)]
    if options.entire:
        log_directories.append(entire.extract_logs(options.entire))
    return log_directories


main()
