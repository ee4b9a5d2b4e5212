"""Detects the user names that a document's home directories and shell prompts reveal.

The name of the session's own user is masked wherever it is a whole word. A name that could be an ordinary word, and the
name of any other user, is masked only where the syntax shows that it is an account.
"""

import re
import string
from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import Any

from .home_paths import USER_NAME_PATTERN, extract_user_name
from .masks import EMAIL, HOME, USER_NAME, SecretMatch, merge_matches
from .rules.base import Rule, build_anchors, compile_regex, search_before

#: Shared accounts and placeholders. They identify nobody, and most are ordinary words, so they are never masked.
_GENERIC_ACCOUNTS = """
    root admin administrator user username users name me you yourname your-name someone somebody foo bar test tester
    testuser example demo guest default public home host local localhost alice bob carol john jane johndoe jdoe myuser
    runner runneradmin node dev developer devuser app appuser agent ubuntu debian centos fedora arch alpine kali linux
    ec2-user azureuser vagrant docker container vscode codespace coder gitpod jovyan jenkins circleci travis gitlab
    github git build builder ci deploy worker service server www www-data web postgres mysql redis nginx nobody daemon
    pi core sandbox workspace work project projects code src data repo claude codex gemini copilot cursor python bun
    deno nonroot owner staff system mac macbook apple lenovo dell main master other person dependabot renovate linuxbrew
    run
"""
#: Given names, surnames and nicknames that are also ordinary words or common identifiers.
_ORDINARY_WORDS = """
    mark will bill grant page chase drew dean frank hunter jack lane miles rich rose summer wade amber april august
    autumn bell brown chip clay cliff cook dawn dash earl faith field ford forest gene glen grace gray green hall hope
    iris jade june king long mason matt nick park pat penny peer ping price reed river robin ruby rust sage skip smith
    star stone storm swift tang victor walker ward west white wolf wood young black blue chance christian chuck cloud
    echo ghost hash lambda link lock null pixel shadow shell sync void zero julia pearl ivy
"""
_MIN_DISTINCTIVE_LENGTH = 4
#: A name that follows "the" or "a" in this many texts is an ordinary word of the document.
_MIN_NOUN_USES = 3
#: Bounds the work for a document that lists the home directories of a whole server.
_MAX_USER_COUNT = 20
_MAX_CONTEXT_LENGTH = 48

#: What precedes the owner in a repository's URL or in a command-line reference to a repository.
_REPOSITORY_PREFIX = r"""(?x) (?:
    (?: github | gitlab | bitbucket | codeberg | gitea | huggingface | ghcr | \bgit ) [\w.-]* \.[a-z]{2,} (?::\d+)?
        (?: : | \\?/ | %2F )
  | \brepos/ | --repo[ =] | \ -R\  | \bgh\ repo\ \w+\  | sr\.ht/~
)"""
#: What precedes an account name: `USER=`, the output of `id`, `~name`, options, and the columns of `lsof` and `top`.
_ACCOUNT_PREFIX = r"""(?xm) (?:
    \b(?:USER|USERNAME|LOGNAME|SUDO_USER)=["']? | \b[ug]id=\d+\( | (?<![\w/])~ | password\ for\  | \bchown\ (?:-R\ )?
  | \b(?:sudo|ps|pgrep|pkill)\ -[uU]\  | \bsu\ (?:-\ )? | ^\ *User[ ]
  | ^(?:\S+)?\ *\b\d+\ + (?= [\w.-]+ \ + (?: \d+[a-zA-Z]?\ | cwd\ | txt\ | mem\ ) )
)"""
#: What follows an account name in `name@host`.
_HOST_SUFFIX = r"@(?!latest\b|next\b|v?\d+(?:\.\d+){0,2}(?![\d.]))[\w\[]"
#: What follows the account name at the start of a line of `ps` or `who`.
_PROCESS_COLUMNS = r" +(?:\d+ +\S|tty|pts/|console )"


def _is_generic_account(name: str) -> bool:
    return len(name) < 2 or name.lower().rstrip(string.digits) in _GENERIC_ACCOUNTS.split()


def _classify_shell_prompt(match: re.Match[str]) -> Iterator[SecretMatch]:
    name = search_before(r"(?:(?<![\w.\\-])|(?<=\\[nr]))[a-z_][\w.-]*\Z", match.string, match.start(), 32)
    if name and not _is_generic_account(name[0]):
        yield SecretMatch(*name.span(), USER_NAME)


#: `pat@host:~/app$`, `[pat@host app]$` and `pat@host app %`. These need no home directory in the document.
SHELL_PROMPT_RULES = [
    Rule(
        build_anchors("@", string.ascii_letters),
        r"@[A-Za-z][\w.-]{0,63}+(?::~(?![\d^])|:/[\w./-]{0,200}+[$#](?!\S)| [\w.~-]{1,60}+(?:\][$#]| %)(?!\S))",
        _classify_shell_prompt,
    )
]


class UserNameDetector:
    """Finds the user names of one document in its texts."""

    def __init__(
        self, name_counts: Counter[str], tree: Any, working_directory: str | None, texts: Collection[str]
    ) -> None:
        """`name_counts` has the number of masked home directories and prompts for each name.

        The session's user is the owner of `working_directory`, or else the most frequent name. `texts` are all texts
        of `tree`.
        """
        names = [name for name, _ in name_counts.most_common(_MAX_USER_COUNT)]
        self._own_name = _get_directory_owner(tree, working_directory) or next(iter(names), "")
        self._names = [name for name in dict.fromkeys([self._own_name, *names]) if not _is_generic_account(name)]
        #: The only texts in which `find_names` can find anything.
        self.texts_with_names = {text for name in self._names for text in texts if name in text}
        self._is_distinctive = self._own_name in self._names and _is_distinctive(self._own_name, self.texts_with_names)
        self._owns_repository = self._is_distinctive and _is_owner_in_any_url(self._own_name, self.texts_with_names)
        project = tree.get("project") if type(tree) is dict else None
        self._project_name = str(project.get("name")) if type(project) is dict else None

    def find_names(self, text: str, existing_matches: Sequence[SecretMatch]) -> Iterator[SecretMatch]:
        """Yield the user names in `text` that are not inside a home directory or an address of `existing_matches`."""
        for name in self._names:
            if name not in text:
                continue
            covering = merge_matches(match for match in existing_matches if match.kind in (HOME, EMAIL, USER_NAME))
            for occurrence in _compile_word_pattern(name).finditer(text):
                index = bisect_right(covering, occurrence.start(), key=attrgetter("start"))
                is_covered = index > 0 and occurrence.end() <= covering[index - 1].end
                if not is_covered and self._is_user_name(occurrence):
                    yield SecretMatch(*occurrence.span(), USER_NAME)

    def _is_user_name(self, match: re.Match[str]) -> bool:
        if match[0] == self._own_name:
            if self._is_distinctive:
                return not self._is_repository_owner(match)
            if match[0] == match.string:
                # A project or a directory that is named after the home directory.
                return True
        return _is_account(match)

    def _is_repository_owner(self, match: re.Match[str]) -> bool:
        suffix = compile_regex(r"\.github\.io|/(?P<repository>[\w.-]{0,100}\w)").match(match.string, match.end())
        repository = suffix and suffix["repository"]
        # `@owner/package`, or `owner/repository` in a document whose URLs show that owner anyway.
        if repository and (self._owns_repository or match.string.endswith("@", 0, match.start())):
            return True
        if suffix and (not repository or repository == self._project_name or repository.endswith(".git")):
            return True
        return _has_prefix(match, _REPOSITORY_PREFIX)


@lru_cache(256)
def _compile_word_pattern(name: str) -> re.Pattern[str]:
    """Match `name` as a whole word, also after an escape. The literal comes first, which makes the search fast."""
    literal = re.escape(name)
    word_start = rf"(?<![^\W_]{literal})|(?<=\\[nrt]{literal})|(?<=%[0-9A-F]{{2}}{literal})"
    return re.compile(rf"{literal}(?:{word_start})(?![^\W_])")


def _get_directory_owner(tree: Any, working_directory: str | None) -> str | None:
    """Return the user whose home directory contains the session's working directory, or None."""
    if working_directory:
        return extract_user_name(working_directory)
    # Format version 2 stored the directories of a WSL path up to its root: [..., user, "home", distribution, "wsl$"].
    match tree:
        case {"runshelf": {"folders": [*_, str(name), "home", _, "wsl$" | "wsl.localhost"]}}:
            return name if compile_regex(USER_NAME_PATTERN).fullmatch(name) else None
    return None


def _is_distinctive(name: str, texts: Collection[str]) -> bool:
    """Return whether every whole-word occurrence of `name` in `texts` can be taken for the user."""
    if len(name) < _MIN_DISTINCTIVE_LENGTH or name.isdigit() or name.lower() in _ORDINARY_WORDS.split():
        return False
    # The literal comes first, which makes the search fast.
    literal = re.escape(f" {name}")
    article = "|".join(rf"(?<=\b{word}{literal})" for word in ("[Tt]he", "[Aa]", "[Aa]n"))
    noun = re.compile(rf"{literal}(?:{article})(?![\w@/-]|\.\w| (?:user|account|home|fork|branch))")
    return sum(1 for text in texts if noun.search(text)) < _MIN_NOUN_USES


def _is_owner_in_any_url(name: str, texts: Collection[str]) -> bool:
    """Return whether one of `texts` has a URL of a repository that `name` owns on a public forge."""
    prefixes = (f".com/{name}/", f".com:{name}/", f".org/{name}/", f".org:{name}/")
    candidates = (text for text in texts if name in text and any(prefix in text for prefix in prefixes))
    occurrences = (match for text in candidates for match in _compile_word_pattern(name).finditer(text))
    return any(_has_prefix(match, _REPOSITORY_PREFIX) for match in occurrences)


def _is_account(match: re.Match[str]) -> bool:
    """Return whether the syntax around `match` shows that it names an account."""
    text, (start, end) = match.string, match.span()
    if compile_regex(_HOST_SUFFIX).match(text, end):
        return True
    if compile_regex(r"[_-]|\.\w").match(text, end):
        return False
    is_at_line_start = start == 0 or text.endswith(("\n", "\\n"), 0, start)
    if is_at_line_start and compile_regex(_PROCESS_COLUMNS).match(text, end):
        return True
    return _has_prefix(match, _ACCOUNT_PREFIX)


def _has_prefix(match: re.Match[str], prefix_pattern: str) -> bool:
    """Return whether a match of `prefix_pattern` ends where `match` starts."""
    start = match.start()
    window_start = max(start - _MAX_CONTEXT_LENGTH, 0)
    line_start = match.string.rfind("\n", window_start, start) + 1
    window = (max(window_start, line_start), match.end() + _MAX_CONTEXT_LENGTH)
    return any(prefix.end() == start for prefix in compile_regex(prefix_pattern).finditer(match.string, *window))
