"""docs/publishing.md, with its commands taken from the page and a local repository in place of GitHub."""

import json
import re
import subprocess
from pathlib import Path

from support.archive import make_session, read_all_text, store_documents
from support.commands import build_environment, extract_code_blocks, run_shell
from support.documents import T0
from support.encryption import PASSPHRASE
from support.logs import ClaudeLog

#: Blocks each push until two have arrived, so that both start from the same commit and one is rejected.
BARRIER_HOOK = """#!/bin/sh
touch "$ARRIVALS/$$"
for _ in $(seq 600); do [ "$(ls "$ARRIVALS" | wc -l)" -ge 2 ] && exit 0; sleep 0.1; done
exit 1
"""


def read_guide_commands(heading):
    return extract_code_blocks("publishing.md", heading)[0]


def test_the_guide_creates_a_site_to_which_two_concurrent_ci_runs_both_add(tmp_path, sandbox):
    project, site, remote, arrivals = (tmp_path / name for name in ("code/my-project", "site", "remote", "arrivals"))
    for directory in (project, site, arrivals):
        directory.mkdir(parents=True)
    logs = sandbox / ".claude" / "projects" / re.sub(r"[^A-Za-z0-9]", "-", str(project))
    ClaudeLog("first", cwd=project).add_user("Fix the parser").add_call("Bash", {"command": "pytest"}).save(logs)
    run_shell(f"git init -q --bare --initial-branch main {remote}")

    run_shell(read_guide_commands("Start a site"), cwd=site, HOME=str(tmp_path))
    assert 'base_url = "https://owner.github.io/repo/"' in (site / "site.toml").read_text()
    run_shell(f"git remote set-url origin {remote.as_uri()}\n{read_guide_commands('Put it on GitHub Pages')}", cwd=site)

    (remote / "hooks").mkdir(exist_ok=True)
    (remote / "hooks" / "pre-receive").write_text(BARRIER_HOOK)
    (remote / "hooks" / "pre-receive").chmod(0o755)
    Path("archive-run.sh").write_text(read_guide_commands("From CI"))
    processes = []
    for name in ("left", "right"):
        ClaudeLog(name).add_user(f"Work on the {name}").add_call("Bash", {"command": "make"}).save(
            Path(name, "-srv-demo")
        )
        phases = {"lanes": [{"name": "job", "spans": [{"name": f"{name}-phase", "start_ms": T0, "end_ms": T0 + 9000}]}]}
        Path(f"{name}.json").write_text(json.dumps(phases))
        command = ["sh", "archive-run.sh", remote.as_uri(), name, f"{name}.json"]
        processes.append(subprocess.Popen(command, env=build_environment(ARRIVALS=str(arrivals))))
    assert [process.wait(120) for process in processes] == [0, 0]
    assert len(list(arrivals.iterdir())) == 3

    run_shell(f"git clone -q {remote} runner")
    run_shell(read_guide_commands("Check it"), cwd="runner")
    assert sorted(path.name for path in Path("runner/public/sessions").iterdir()) == ["first", "left", "right"]
    for name in ("left", "right"):
        (stored,) = Path("runner/content").glob(f"[!.]*/{name}.json")
        assert json.loads(stored.read_text())["phases"]["lanes"][0]["spans"][0]["name"] == f"{name}-phase"


def test_the_route_for_a_free_account_pushes_only_encrypted_files():
    store_documents(make_session("aardvark"), directory="site/content")
    run_shell("git init -q --bare remote && git clone -q remote pages")
    script = read_guide_commands("Encrypt it") + read_guide_commands("Encrypted on a free account")
    run_shell(script, cwd="site", RUNSHELF_PASSPHRASE=PASSPHRASE)
    run_shell("git clone -q remote published")
    assert len(list(Path("published").glob("sessions/*/report.html"))) == 1
    assert "aardvark" not in read_all_text("published")
