"""The body of an expanded call, prompt or message. The enclosing markup is in templates/call.html."""

import json
import re
from collections.abc import Sequence

from markupsafe import Markup, escape

from ..analysis.edits import FileEdit
from ..analysis.run import Run
from ..common.formatting import format_count, format_number
from ..common.text import strip_ansi_escapes
from ..markup.ansi import render_ansi
from ..markup.diff import render_diff
from ..markup.elements import escape_text, is_raster_data_url, render_preformatted
from ..markup.highlight.highlighter import highlight_code
from ..markup.highlight.languages import detect_language
from ..markup.markdown import is_plain_text, render_markdown, render_task_checkbox
from ..schema.extras import Content, Image
from ..schema.report import Argument, Span
from .theme import Theme

#: A block with more rows is initially folded. A folded block shows fewer (call.css), so it never hides only a few.
_MAX_UNFOLDED_ROWS = 36
#: Messages are the main content of a conversation, so they are folded later.
_MAX_UNFOLDED_MESSAGE_ROWS = 100
#: The assumed width of a row, for estimating how many rows wrapped text needs.
_CHARACTERS_PER_ROW = 160
#: A browser lays out a whole line before it paints any of it, so a longer line is split into slices that it can skip.
_MAX_SLICE_LENGTH = 20_000
_OVERLONG_TEXT = re.compile(rf"(?<=[>\n])[^<>\n]{{{_MAX_SLICE_LENGTH},}}")
# The optional suffix keeps a slice from ending inside an entity.
_SLICE = re.compile(rf".{{1,{_MAX_SLICE_LENGTH}}}(?:\w{{0,4}};)?", re.S)


class BodyRenderer:
    """Renders the bodies of the spans and messages of `run` with the macros of `theme`."""

    def __init__(self, run: Run, theme: Theme) -> None:
        self._run = run
        self._macros = theme.get_macros("call")
        self._cached_macros = theme.get_cached_macros("call")
        self._show_images = theme.settings.images

    def render_call(self, span: Span) -> str:
        """Return the body of the call or prompt `span`: its error, arguments, result and notices of missing data."""
        extras, content = self._run.extras[span.i], self._run.get_content(span)
        parts = self._render_result(span, content) if span.is_call else [self._render_prose(span.detail or span.name)]

        # A failed edit or a rejected call has no output; its error text is the last item of `extras.answers`.
        answers, error_text = extras.answers, None
        if span.error and answers and (extras.action == "edit" or extras.status == "rejected"):
            answers, error_text = answers[:-1], answers[-1]
        parts += [self._render_prose(answer, heading="Answer") for answer in answers]
        if extras.images:
            parts.append(self._render_images(extras.images))

        failure = error_text or span.message
        if error_text and extras.status == "rejected":
            failure = f"{span.message}: {error_text}"
        is_in_output = content and content.lines and span.message and span.message in content.lines[0]
        return self._cached_macros.call_body(
            tuple(self._find_omissions(span, content)),
            span_id=str(span.i),
            failure=strip_ansi_escapes(failure) if failure and span.error and not is_in_output else "",
            arguments_html="".join([self._render_argument(span, argument) for argument in span.args]),
            parts_html="\n".join([*parts, ""]),
            symbols_html=self._macros.symbol_list(span.read) if span.read else "",
        )

    def render_message(self, text: str, images: Sequence[Image] = ()) -> str:
        """Return the Markdown `text` of a message, followed by its `images`."""
        markup = self._render_prose(text, max_unfolded_rows=_MAX_UNFOLDED_MESSAGE_ROWS)
        return markup + self._render_images(images) if images else markup

    def _render_result(self, span: Span, content: Content | None) -> list[str]:
        """Return a block for each file that the call edited, and one for the text that it read or printed."""
        edits = self._run.get_edits(span)
        blocks = [
            self.render_edit(edit, self._run.get_status(span), show_path=len(edits) > 1 or edit.is_inferred)
            for edit in edits
            if edit.content or edit.kind == "delete" or edit.moved_from or edit.is_inferred
        ]
        if content and content.type != "change":
            blocks.append(self._render_content(span, content))
        return blocks

    def render_edit(self, edit: FileEdit, status: str, *, show_path: bool) -> str:
        """Return a block with the diff of `edit`. `status` is that of its call, or `net` for a file's net change."""
        change = edit.content or Content("change", exact=True)
        added, removed = edit.lines or (0, 0)
        heading = self._cached_macros.change_heading(
            status,
            edit.kind,
            edit.is_inferred,
            change.exact,
            bool(edit.lines),
            edit.is_partial,
            moved_from=edit.moved_from or "",
            path=edit.path if show_path else "",
            added=format_number(added) if added else "",
            removed=format_number(removed) if removed else "",
            patch_headers="\n".join(edit.format_patch_headers()) if edit.content else "",
        )
        lines = [text for hunk in change.hunks for _, text in hunk.lines]
        body = render_diff(change, detect_language(edit.path), merge_lines=True) if lines else ""
        return self._render_block(body, len(lines), sum(map(len, lines)), heading=heading, omitted_lines=change.cut)

    def _render_content(self, span: Span, content: Content) -> str:
        extras = self._run.extras[span.i]
        text, line_count = "\n".join(content.lines), len(content.lines)
        if not text.strip() and not content.cut:
            return self._cached_macros.notice("The file is empty." if content.type == "read" else "No output.")
        if content.type == "read":
            body = _render_numbered_lines(content, detect_language(span.file or next(iter(extras.paths), None)))
            heading = f"Lines {content.start:,}–{content.start + max(line_count, 1) - 1:,}"
        elif not span.error and (extras.action == "delegate" or extras.syntax.get("") == "markdown"):
            heading = "Answer" if extras.action == "delegate" and not extras.answers else "Output"
            return self._render_prose(text, heading=heading, omitted_lines=content.cut)
        else:
            is_patch = text.startswith("diff --git ") and "\x1b" not in text
            markup = highlight_code(text, detect_language("diff")) if is_patch else render_ansi(text)
            body = render_preformatted(markup, "text")
            heading = f"Output · {format_count(line_count, 'line')}"
        return self._render_block(body, line_count, len(text), heading=heading, omitted_lines=content.cut)

    def _render_argument(self, span: Span, argument: Argument) -> str:
        markup = self._render_argument_value(span, argument)
        return self._cached_macros.argument(argument.key, value="" if markup else argument.value, value_html=markup)

    def _render_argument_value(self, span: Span, argument: Argument) -> str:
        """Return the markup of the value of `argument`, or an empty string if the value is short plain text."""
        value = argument.value
        if argument.bulk:
            return f"<small>{escape(value)}</small>"
        syntax = self._run.extras[span.i].syntax.get(argument.key)
        if syntax == "markdown":
            return self._render_prose(value)
        if syntax == "todos" and (todos := _parse_todos(value)):
            return self._render_block(self._macros.todo_list(todos), len(todos), 0, source=value)
        language, line_count = detect_language(syntax), value.count("\n") + 1
        if language or line_count > 1 or len(value) > _CHARACTERS_PER_ROW:
            body = render_preformatted(highlight_code(value, language), "text")
            return self._render_block(body, line_count, len(value))
        return ""

    def _render_prose(
        self, text: str, *, heading: str = "", omitted_lines: int = 0, max_unfolded_rows: int = _MAX_UNFOLDED_ROWS
    ) -> str:
        """Return a block with `text` as Markdown, or as terminal output if it has ANSI codes and no Markdown."""
        line_count = text.count("\n") + 1
        if "\x1b[" in text and "`" not in text and "**" not in text:
            # This is the output of a local command, or text pasted from a terminal.
            body = render_preformatted(render_ansi(text), "text")
            return self._render_block(body, line_count, len(text), heading=heading, omitted_lines=omitted_lines)
        return self._render_block(
            f'<div class="prose text">{render_markdown(text, show_images=self._show_images)}</div>',
            line_count,
            len(text),
            heading=heading,
            source=None if is_plain_text(text) else text,
            omitted_lines=omitted_lines,
            max_unfolded_rows=max_unfolded_rows,
        )

    def _render_block(
        self,
        body: str,
        line_count: int,
        text_length: int,
        *,
        heading: str = "",
        source: str | None = None,
        omitted_lines: int = 0,
        max_unfolded_rows: int = _MAX_UNFOLDED_ROWS,
    ) -> str:
        """Return a block with the markup `heading` and `body`, Copy and fold buttons, and a button for `source`."""
        is_folded = max(line_count, text_length // _CHARACTERS_PER_ROW) > max_unfolded_rows
        if text_length > _MAX_SLICE_LENGTH and _may_have_overlong_line(body):
            body = _OVERLONG_TEXT.sub(_split_into_slices, body)
        return self._cached_macros.text_block(
            is_folded,
            heading_html=heading,
            body_html=body,
            source_html=render_preformatted(escape_text(source), "source") if source else "",
            line_count=format_count(line_count, "line") if is_folded and line_count > 1 else "",
            notice_html=self._macros.omitted_lines_notice(omitted_lines) if omitted_lines else "",
        )

    def _render_images(self, images: Sequence[Image]) -> str:
        urls = [f"data:{image.media_type};base64,{image.data}" for image in images]
        allowed_urls = [url if self._show_images and is_raster_data_url(url) else None for url in urls]
        return str(self._macros.image_list(zip(images, allowed_urls, strict=True)))

    def _find_omissions(self, span: Span, content: Content | None) -> list[str]:
        """Return what is missing from the call `span`, as keys of `omission_notices` in templates/call.html."""
        if not span.is_call:
            return []
        truncated, status = self._run.report.truncated, self._run.get_status(span)
        omissions = []
        if "arguments" in truncated and not span.args:
            omissions.append("arguments")
        if status in ("open", "unrecorded"):
            omissions.append(status)
        if content is None and span.kind == "write":
            if "diffs" in truncated:
                omissions.append("diffs")
        elif content is None and span.end_ms is not None and {"read_text", "output", "diffs"}.intersection(truncated):
            is_file_read = self._run.extras[span.i].action == "read" and span.depth == "full_body" and not span.error
            omissions.append("read_text" if is_file_read else "output")
        if span.read_count > 0 and not span.read:
            omissions.append("span_reads")
        return omissions


def _render_numbered_lines(content: Content, language: str | None) -> str:
    """Return an `<ol>` with one item, which scripts/report/lines.js splits into one for each of `content.lines`."""
    text = "\n".join([line.replace("\n", "␊") for line in content.lines])
    markup = highlight_code(text, language, starts_mid_file=content.start > 1)
    return f'<ol class="text" start="{content.start}"><li data-merged>{markup}\n</li></ol>'


def _may_have_overlong_line(text: str) -> bool:
    """Return whether `text` has a window of half a slice without a newline, as each line longer than a slice does."""
    window_length = _MAX_SLICE_LENGTH // 2
    window_ends = range(window_length, len(text), window_length)
    return any(text.find("\n", end - window_length, end) < 0 for end in window_ends)


def _split_into_slices(match: re.Match[str]) -> str:
    return _SLICE.sub(r"<span class=slice>\g<0></span>", match[0])


def _parse_todos(value: str) -> list[tuple[Markup, str, str]] | None:
    """Return the checkbox, status and text of each to-do item in the JSON Lines `value`. None for any other text."""
    try:
        items = [json.loads(line) for line in value.split("\n")]
        todos = [(render_task_checkbox(item["status"]), item["status"], item["content"]) for item in items]
    except ValueError, TypeError, KeyError, AttributeError, RecursionError:
        return None
    return todos if all(isinstance(text, str) for _, _, text in todos) else None
