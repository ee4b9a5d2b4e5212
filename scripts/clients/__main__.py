"""Install each client, run it against a scripted model, and compare the import of its log with the script."""

import argparse
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from .drivers import DRIVERS, ClientDriver
from .model_server import INPUT_TOKENS, OUTPUT_TOKENS, JsonObject, ModelScript, ScriptedResponse, serve_model

_OUTPUT_DIRECTORY = Path("build/clients").absolute()
_TIMEOUT_SECONDS = 300
#: The second prompt resumes the session in a new process.
_PROMPTS = ("Write the notes and run the check.", "Now show the notes.")
_REPLIES = ("The check failed.", "These are the notes.")
_NOTES = "first line\nsecond line\n"
_CHECK_SCRIPT = "echo no grammar\nexit 3\n"


def main() -> int:
    """Check the clients that the command line names, or all. Return 1 if one of them differs from the script."""
    parser = argparse.ArgumentParser(prog="python -m scripts.clients", description=__doc__)
    parser.add_argument("clients", nargs="*", choices=list(DRIVERS))
    drivers = [DRIVERS[name] for name in parser.parse_args().clients or DRIVERS]
    packages = [f"{driver.package}@latest" for driver in drivers]
    subprocess.run(["npm", "install", "--prefix", _OUTPUT_DIRECTORY, "--no-audit", "--no-fund", *packages], check=True)
    results = [check_client(driver) for driver in drivers]
    return 0 if all(results) else 1


def check_client(driver: ClientDriver) -> bool:
    """Run `driver` through the script, print each difference, and return whether there was none."""
    package = json.loads((_OUTPUT_DIRECTORY / "node_modules" / driver.package / "package.json").read_text())
    # Clients read instructions from the parents of their working directory, so it is outside the clone.
    with TemporaryDirectory(prefix="runshelf-clients-") as name:
        directory = Path(name).resolve()
        try:
            differences = _find_differences(driver, directory)
        except (subprocess.CalledProcessError, subprocess.TimeoutExpired) as error:
            differences = [f"{error}\n{((error.stdout or b'') + (error.stderr or b'')).decode(errors='replace')}"]
        saved_directory = _OUTPUT_DIRECTORY / driver.name
        shutil.rmtree(saved_directory, ignore_errors=True)
        shutil.copytree(directory, saved_directory, symlinks=True, ignore=lambda path, _: ["tmp"] * (path == name))
    verdict = f"differs from the script; see {saved_directory}" if differences else "matches the script"
    print(f"{driver.package} {package['version']}: {verdict}", *differences, sep="\n  ", flush=True)
    return not differences


def _find_differences(driver: ClientDriver, directory: Path) -> list[str]:
    home, project, temporary_directory = directory / "home", directory / "demo", directory / "tmp"
    for path in (home, project, temporary_directory):
        path.mkdir()
    (project / "check.sh").write_text(_CHECK_SCRIPT)
    # Nothing else is inherited, so no client can reach the user's settings, logs or keys.
    environment = {"PATH": os.environ["PATH"], "HOME": str(home), "TMPDIR": str(temporary_directory)}

    def run_program(*arguments: str | Path) -> bytes:
        return subprocess.run(
            arguments,
            cwd=project,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=True,
            timeout=_TIMEOUT_SECONDS,
        ).stdout

    run_program("git", "init")
    responses: list[ScriptedResponse] = [
        driver.build_write_call(project / "notes.txt", _NOTES),
        driver.build_command_call("sh check.sh"),
        _REPLIES[0],
        driver.build_command_call("cat notes.txt"),
        _REPLIES[1],
    ]
    script = ModelScript(list(responses))
    with serve_model(script) as model_url:
        environment |= driver.configure(home, model_url)
        # The server refuses to act as a proxy, so a request that the settings did not turn off stays on this machine.
        environment |= {"HTTPS_PROXY": model_url, "NO_PROXY": "127.0.0.1"}
        for index, prompt in enumerate(_PROMPTS):
            executable = _OUTPUT_DIRECTORY / "node_modules" / ".bin" / driver.executable
            run_program(executable, *driver.build_arguments(prompt, is_resumed=index > 0))

    runshelf = (sys.executable, "-m", "runshelf")
    run_program(*runshelf, "import", "--client", driver.name)
    sessions = json.loads(run_program(*runshelf, "list", "--json"))
    if len(sessions) != 1:
        return [f"sessions: expected 1, imported {len(sessions)}"]
    (report_path,) = (project / "content").glob("[!.]*/*.json")
    actual = sessions[0] | _extract_facts(json.loads(report_path.read_bytes()))
    expected = _get_expected_facts(len(responses) + script.side_request_count)
    return [
        f"{key}: expected {value!r}, imported {actual[key]!r}"
        for key, value in expected.items()
        if actual[key] != value
    ]


def _get_expected_facts(response_count: int) -> JsonObject:
    return {
        "project": "demo",
        "prompt_texts": list(_PROMPTS),
        "replies": list(_REPLIES),
        "calls": 3,
        "failure_messages": ["Exit code 3: no grammar"],
        "last_output": _NOTES.splitlines(),
        "written_files": ["notes.txt"],
        "added": 2,
        "removed": 0,
        "agents": 1,
        "tokens": response_count * (INPUT_TOKENS + OUTPUT_TOKENS),
        "lower_bounds": [],
        "unknown_record_types": [],
    }


def _extract_facts(report: JsonObject) -> JsonObject:
    """Return what `runshelf list` does not print, from the stored `report`."""
    spans, extras = report["spans"], report["runshelf"]
    return {
        "prompt_texts": [span["detail"] for span in spans if span["kind"] == "prompt"],
        "replies": [message["text"] for message in extras["messages"] if message["kind"] == "reply"],
        "failure_messages": [span["message"] for span in spans if span["error"]],
        "last_output": (spans[-1]["content"] or {}).get("lines"),
        "written_files": [write["file"] for write in report["writes"]],
        "unknown_record_types": [group["type"] for group in extras.get("unknown_records", ())],
    }


if __name__ == "__main__":
    sys.exit(main())
