"""A repository with pull requests, for the tests of reviews."""

import json
from pathlib import Path

from .checkouts import SHOP_SOURCE, CheckoutSession
from .logs import ClaudeLog, add_command

REPOSITORY = "https://github.com/example/shop"
TAX_SOURCE = "def add_tax(price, rate):\n    taxed_price = price * (1 + rate)\n    return round(taxed_price, 2)\n"
SHIPPING_SOURCE = "def compute_shipping(weight):\n    return 4.5 + 0.8 * weight\n"


class Shop(CheckoutSession):
    """A repository on GitHub, and an agent that commits to it and opens pull requests."""

    def __init__(self, runshelf):
        super().__init__(Path("shop").absolute(), {"shop.py": SHOP_SOURCE})
        self._runshelf = runshelf
        self.run_git("remote", "add", "origin", f"{REPOSITORY}.git")
        self.log = ClaudeLog("s1", self.cwd)

    def start_session(self, session_id):
        self.save()
        self.log = ClaudeLog(session_id, self.cwd, start_ms=self.log.now + 60_000)

    def commit_in_session(self, subject, *paths):
        self.run_git("add", *(paths or ["-A"]))
        output = self.run_git("commit", "-m", subject, after=1)
        add_command(self.log, f'git commit -m "{subject}"', output)
        return self.get_head()

    def open_pull_request(self, number, title):
        add_command(self.log, f'gh pr create --title "{title}"', f"{REPOSITORY}/pull/{number}")

    def commit_on_branch(self, number, name, path, text):
        """In one turn, write `text` to `path` on the new branch `name`, commit it, and open a pull request."""
        self.run_git("checkout", "-b", name, "main")
        self.log.add_user(f"Please add the {name} rule").add_reply(f"I will put the {name} rule in {path}.")
        self.write(path, text)
        add_command(self.log, "pytest", "===== 3 passed in 0.02s =====")
        sha = self.commit_in_session(f"Add the {name} rule")
        self.open_pull_request(number, f"The {name} rule")
        self.log.add_reply(f"The {name} rule is done.")
        return sha

    def merge(self, number, branch, method):
        """Merge `branch` as GitHub does with `method`, delete it, and return the new head of `main`."""
        self.log.now += 600_000
        self.run_git("checkout", "main")
        if method == "merge":
            message = f"Merge pull request #{number} from example/{branch}\n\nMerged {branch} rule"
            self.run_git("merge", "--no-ff", branch, "-m", message)
        elif method == "squash":
            self.run_git("merge", "--squash", branch)
            self.commit(f"Merged {branch} rule (#{number})")
        else:
            self.run_git("cherry-pick", f"main..{branch}")
        self.run_git("branch", "-D", branch)
        return self.get_head()

    def import_logs(self):
        return self._runshelf("import", self.save().parent, "-p", self.directory, "--jobs", "1")

    def get_review(self, *arguments):
        return json.loads(self._runshelf("review", *arguments, "--format", "json").out)
