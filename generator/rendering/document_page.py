"""The page of a document: the report page for a report, or the script-free share page for a bundle."""

from functools import partial

from markupsafe import Markup
from msgspec import structs

from ..analysis.bundle_steps import build_step_tree
from ..analysis.highlights import compute_highlights
from ..analysis.run import DocumentView, Run, build_view
from ..analysis.summary import summarize_bundle
from ..analysis.titles import get_prompt_label, make_excerpt, split_call_name
from ..common.errors import Refusal
from ..common.json_io import serialize_json_for_html
from ..common.text import strip_control_characters
from ..common.timestamps import parse_iso_timestamp
from ..config.encryption import generate_salt, load_keys
from ..config.settings import Settings
from ..parsers.git_urls import build_commit_url
from ..schema.bundle import Bundle, Node
from ..schema.document import Document
from ..screening import count_masks, get_screener, prepare_for_publishing
from ..screening.checksum import append_checksum
from .theme import PageLocation, Theme

_MAX_LISTED_CREDENTIALS = 20
#: The width of the narrowest bar on the share page, as a percentage of the run's duration.
_MIN_BAR_WIDTH = 0.6


def render_session_summary(view: DocumentView, theme: Theme, reviews_url: str | None = None) -> Markup:
    """Return the markup that the Summary tab and the session's index share. It is empty for a bundle.

    Its links are fragments of the report page; `rebase_fragment_links` adapts them for any other page. In an
    archive, commits and pull requests link to their reviews through the list at `reviews_url`.
    """
    if not isinstance(view, Run):
        return Markup()
    markup = theme.render_template(
        "story.html",
        run=view,
        summary=view.summary,
        highlights=compute_highlights(view),
        commit_url=partial(build_commit_url, view.repository),
        reviews_url=reviews_url,
        get_prompt_label=get_prompt_label,
        make_excerpt=make_excerpt,
        split_call_name=partial(split_call_name, view),
    )
    return Markup(markup)


def rebase_fragment_links(markup: str, page_url: str) -> Markup:
    """Return `markup` with each `href="#…"` pointing into `page_url`. Text is unaffected, as its quotes are escaped."""
    return Markup(markup.replace(' href="#', f' href="{page_url}#'))


def render_document_page(
    document: Document,
    view: DocumentView,
    session_summary: Markup,
    theme: Theme,
    location: PageLocation | None,
    mask_count: int,
    processes: int | None,
) -> bytes:
    """Return the finished page of `document`, whose analysis is `view`.

    `session_summary` comes from `render_session_summary`. A long report uses up to `processes` worker processes, or
    one for each CPU if it is None.
    """
    if not isinstance(view, Run):
        return render_share_page(document, theme, location, mask_count)

    # Imported here so that a build that changes no page does not load the markup renderers.
    from .report_page import render_report_page

    return render_report_page(view, session_summary, theme, location, mask_count, processes)


def render_standalone_page(document: Document, settings: Settings, *, screened: bool, encrypt: bool = False) -> bytes:
    """Return a page for `document` that belongs to no archive. The options are those of `finish_standalone_page`."""
    view, theme = build_view(document, settings), Theme(structs.replace(settings, encrypt=encrypt))
    session_summary = render_session_summary(view, theme)
    page = render_document_page(document, view, session_summary, theme, None, count_masks(document.tree), None)
    return finish_standalone_page(page, settings, screened=screened, encrypt=encrypt)


def finish_standalone_page(page: bytes, settings: Settings, *, screened: bool, encrypt: bool) -> bytes:
    """Return `page` with a checksum trailer if it is `screened`, and inside a wrapper page if `encrypt` is true.

    The key comes from the passphrase in the environment and the salt of `settings`, or else a random salt.
    """
    if screened:
        page = b"".join(append_checksum(page))
    if not encrypt:
        return page
    from .encryption import encrypt_page

    return encrypt_page(page, load_keys(settings.salt or generate_salt()))


def render_unmodified_page(
    document: Document, settings: Settings, *, screened: bool = True, encrypt: bool = False
) -> bytes:
    """Return a standalone page with the text of `document` unchanged.

    With `screened`, raises `Refusal` if `document` contains a credential.
    """
    findings = get_screener(settings.screen).find_secrets(document.tree) if screened else []
    if credentials := [finding for finding in findings if finding.is_credential]:
        lines = ["contains credentials, so no page was written:"]
        lines += [f"  {finding}" for finding in credentials[:_MAX_LISTED_CREDENTIALS]]
        if len(credentials) > _MAX_LISTED_CREDENTIALS:
            lines.append(f"  and {len(credentials) - _MAX_LISTED_CREDENTIALS:,} more")
        lines.append("Mask them with `runshelf screen FILE -o CLEAN`, or render it as it is with --no-screen.")
        raise Refusal("\n".join(lines))
    # Images cannot be screened, so they are placeholders unless `settings.images` is true.
    document, _ = prepare_for_publishing(document, Settings(images=settings.images), screened=False)
    return render_standalone_page(document, settings, screened=screened, encrypt=encrypt)


def render_share_page(document: Document, theme: Theme, location: PageLocation | None, mask_count: int) -> bytes:
    """Return the finished page of the bundle `document`. It has no script, and embeds the bundle as JSON."""
    bundle = document.model
    assert isinstance(bundle, Bundle)
    summary = summarize_bundle(bundle)
    return theme.render_page(
        "share",
        location,
        strip_control_characters,
        bundle=bundle,
        title=(location and location.title) or summary.title,
        exported_ms=parse_iso_timestamp(bundle.generated_at),
        steps=build_step_tree(bundle),
        compute_bar=partial(_compute_bar, run_start_ms=summary.start_ms, run_end_ms=summary.end_ms),
        masks=mask_count,
        data=Markup(serialize_json_for_html(document.tree)),
    )


def _compute_bar(node: Node, run_start_ms: int | None, run_end_ms: int | None) -> tuple[float, float] | None:
    """Return the left offset and the width of the bar for `node`, as percentages. None if it has no valid time."""
    start_ms = node.started_at_ms
    if run_start_ms is None or run_end_ms is None or start_ms is None or not run_start_ms <= start_ms <= run_end_ms:
        return None
    end_ms = min(max(node.finished_at_ms or start_ms, start_ms), run_end_ms)
    percent_per_ms = 100 / max(run_end_ms - run_start_ms, 1)
    width = max((end_ms - start_ms) * percent_per_ms, _MIN_BAR_WIDTH)
    left = min((start_ms - run_start_ms) * percent_per_ms, 100 - width)
    return round(left, 1), round(width, 1)
