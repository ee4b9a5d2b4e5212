"""Short plain-text descriptions: a run's title, the names of its calls, and excerpts of its prompts and replies."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..common.text import collapse_to_line, get_text_prefix, strip_ansi_escapes, truncate_text
from ..schema.report import Span
from .commits import RunCommit
from .records import RunPullRequest
from .spans import SpanIndex

_MAX_TITLE_LENGTH = 120
_MAX_TITLE_INPUT_LENGTH = 1000
_MAX_TITLE_PROMPTS = 5
#: A heading that starts before this offset of a prompt is taken as the title of a plan or a brief.
_MAX_HEADING_OFFSET = 300
_SLASH_COMMAND = re.compile(r"/[\w:-]+(?!\S)")
_URL = re.compile(r"\bhttps?://\S+")
_WORD = re.compile(r"[^\W\d_]{2,}")
_TITLE_HEADING = re.compile(r"^#{1,3}[ \t]+(?:(?:Implementation )?Plan\b[ \t]*[:—–-][ \t]*)?(.+)", re.M)
_FIRST_CJK_CHARACTER = "\u2e80"

_FENCED_BLOCK = re.compile(r"(?ms)^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)")
_TABLE_ROW_OR_RULE = re.compile(r"(?m)^[ \t]*(?:\|.*|[-*_=]{3,})$")
_BLOCK_MARKER = re.compile(r"(?m)^(?:#{1,6} +|(?:> )+)")
#: A code span, which is kept, or markup that a client interprets and does not show.
_CLIENT_MARKUP = re.compile(
    r"""(?P<code>`[^`\n]*`)
    | <oai-mem-citation>.*?(?:</oai-mem-citation>|\Z)
    | <!--.*?-->
    | ^</?[a-z][a-z_-]*(?:\ id="\w+")?>$                                  # A tag on a line of its own
    | (?:^::[a-z][a-z-]*|:codex-[a-z-]+)\{(?:"[^"\n]*"|[^}\n])*+(?:\}|$)  # A directive
    | \ue200[^\ue200\ue201]*(?:\ue201|\Z)                                # A citation, whose argument can be JSON
    | 【[^【】†\n]*†[^【】\n]*】
    """,
    re.M | re.S | re.X,
)
#: All markup that `_CLIENT_MARKUP` matches contains one of these.
_CLIENT_MARKUP_CHARACTERS = "<{\ue200【"
#: A code span, or a link or an image. The group that matches is the text to keep.
_LINK = re.compile(r"(`[^`\n]*`)|!?\[([^\[\]\n]+)\]\((?:<[^<>\n]+>|[^()\s]+)\)")
#: A code span, bold text or italic text. The group that matches is the text to keep.
_EMPHASIS = re.compile(
    # The lookahead rejects most positions in one step.
    r"(?=[`*])(?:"
    r"(`[^`\n]*`)|(?<![\w*/])\*\*(?![\s/.])((?:`[^`\n]*`|[^*\n])++)\*\*|(?<!\S)\*(\w[\w ,'-]*\w)\*(?![*/.]?\w)"
    r")"
)
_CODE_SPAN = re.compile(r"`([^`\n]+)`")
#: A line occupies about as much space as this many characters, however short it is.
_CHARACTERS_PER_LINE = 80
#: A shorter directory in the name of a call gains no space from being shortened.
_MIN_DIRECTORY_LENGTH = 5


class CallName(NamedTuple):
    """The parts of the name of a call. If it has a `directory`, `subject` is the name of a file in it."""

    tool: str
    directory: str
    subject: str


def find_task_prompt(run: SpanIndex) -> Span | None:
    """Return the first prompt of `run` that requests work, or None if there is no prompt.

    Abandoned prompts rank lower. An empty prompt, or a bare slash command that caused no call, ranks last.
    """

    def is_trivial(prompt: Span) -> bool:
        return not prompt.name.strip() or bool(_SLASH_COMMAND.fullmatch(prompt.name) and not run.children.get(prompt.i))

    return min(run.prompts, key=lambda prompt: (is_trivial(prompt), run.extras[prompt.i].abandoned), default=None)


def choose_title(
    run: SpanIndex, task: Span | None, pull_requests: Sequence[RunPullRequest], commits: Sequence[RunCommit]
) -> str:
    """Return the first descriptive title for `run`, or else the first non-empty one.

    The candidates are the client's title, the `task` prompt, the titles of `pull_requests`, the subjects of `commits`
    and the first prompts.
    """

    def iter_candidates() -> Iterator[str | None]:
        if task:
            yield get_prompt_headline(task)
        yield from (pull_request.title for pull_request in pull_requests)
        yield from (commit.subject for commit in commits if commit.role == "made")
        for prompt in run.prompts[:_MAX_TITLE_PROMPTS]:
            if not run.extras[prompt.i].abandoned:
                yield get_prompt_headline(prompt)

    stored_title = _strip_line_markup(run.report.runshelf.title or "") if run.report.runshelf else None
    if stored_title and _is_descriptive(stored_title, min_word_count=1):
        return stored_title
    for title in iter_candidates():
        if title and _is_descriptive(title, min_word_count=2):
            return title
    return stored_title or (task and _get_plain_name(task)) or f"Session {run.report.session_id}"


def get_prompt_headline(prompt: Span) -> str:
    """Return the name of `prompt`, or its first heading if its first line is a heading or introduces one."""
    first_line, _, remainder = prompt.detail.lstrip().partition("\n")
    if first_line.startswith("#") or (first_line.rstrip().endswith(":") and remainder):
        heading = _TITLE_HEADING.search(prompt.detail)
        if heading and heading.start() < _MAX_HEADING_OFFSET:
            return collapse_to_line(_strip_line_markup(heading[1]).strip("#* "), _MAX_TITLE_LENGTH)
    return _get_plain_name(prompt)


def get_prompt_label(prompt: Span) -> str:
    """Return the name of `prompt` without Markdown, or unchanged if it has nothing else."""
    return truncate_text(_get_plain_name(prompt), len(prompt.name)) or prompt.name


def split_call_name(run: SpanIndex, call: Span) -> CallName:
    """Return the name of `call` in parts. A name that does not start with a tool is all `subject`."""
    name, action = strip_ansi_escapes(call.name), run.extras[call.i].action
    tool, _, subject = name.partition(" ")
    if not subject or (tool != call.tool and action != "search"):
        return CallName("", "", name)
    directory, _, file_name = subject.rpartition("/")
    is_path = " " not in file_name if call.file else action in ("read", "search", "edit") and " " not in subject
    if is_path and file_name and len(directory) >= _MIN_DIRECTORY_LENGTH:
        return CallName(tool, directory, file_name)
    return CallName(tool, "", subject)


def make_excerpt(text: str, max_length: int) -> str:
    """Return the start of the Markdown `text`, truncated to `max_length`, with no markup other than code spans."""
    max_input_length = 4 * max_length
    prefix = strip_ansi_escapes(get_text_prefix(text, max_input_length))
    prose = _FENCED_BLOCK.sub("…", prefix) if "```" in prefix or "~~~" in prefix else prefix
    prose = _strip_markup(_TABLE_ROW_OR_RULE.sub("", prose))
    if not prose.strip("… \n"):
        # The text consists of code blocks and tables, so they are shown.
        prose = prefix
    lines = [" ".join(line.split()) for line in prose.split("\n") if line.strip()]
    kept_lines = lines[: max(max_length // _CHARACTERS_PER_LINE, 2)]
    excerpt = "\n".join(kept_lines)
    is_truncated = len(kept_lines) < len(lines) or len(text) > max_input_length
    if is_truncated and kept_lines[-1:] != ["…"]:
        excerpt += " …"
    truncated = truncate_text(excerpt, max_length)
    if truncated.count("`") % 2 > excerpt.count("`") % 2:
        # The excerpt ends inside a code span.
        return f"{truncated}`"
    return truncated


def _strip_markup(text: str) -> str:
    """Return the Markdown `text` without client markup, block markers, link targets and emphasis. Code spans stay."""
    # A substring test is far faster than these patterns, which have no literal prefix.
    if any(character in text for character in _CLIENT_MARKUP_CHARACTERS):
        text = _CLIENT_MARKUP.sub(r"\g<code>", text)
    text = _BLOCK_MARKER.sub("", text)
    if "](" in text:
        text = _LINK.sub(r"\1\2", text)
    return _EMPHASIS.sub(r"\1\2\3", text) if "*" in text else text


def _strip_line_markup(line: str) -> str:
    return _CODE_SPAN.sub(r"\1", _strip_markup(line[:_MAX_TITLE_INPUT_LENGTH])).strip()


def _get_plain_name(prompt: Span) -> str:
    """Return the name of `prompt` without markup. A name can end inside a link, so the complete line is used."""
    line = collapse_to_line(prompt.detail.lstrip().partition("\n")[0], _MAX_TITLE_INPUT_LENGTH)
    if line.startswith(prompt.name.removesuffix("…")) and (plain_line := _strip_line_markup(line)) != line:
        return truncate_text(plain_line, _MAX_TITLE_LENGTH)
    return _strip_line_markup(prompt.name)


def _is_descriptive(title: str, min_word_count: int) -> bool:
    is_short_command = _SLASH_COMMAND.match(title) and len(title.split()) < 5
    if is_short_command or title.rstrip("…").lower().endswith("the following plan:"):
        return False
    text = _URL.sub("", title)
    # Chinese and Japanese have no spaces between words, so their characters are counted.
    cjk_count = sum(character >= _FIRST_CJK_CHARACTER for character in text)
    return len(_WORD.findall(text)) >= min_word_count or cjk_count > 3
