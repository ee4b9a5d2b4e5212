"""`ChangeReview`, the result of `Archive.review`."""

from ..catalog.catalog import Catalog
from ..catalog.paths import get_published_paths
from ..common.errors import Refusal
from ..common.json_io import JsonObject
from ..reviews.lookup import FoundReview
from .results import ReviewCheckInfo, ReviewFileInfo, ReviewInfo, ReviewTurnInfo


class ChangeReview:
    """How one change was made, in each format of `runshelf review`. It links only to published pages."""

    def __init__(self, catalog: Catalog, found: FoundReview) -> None:
        self._catalog, self._review = catalog, found.review
        settings = catalog.settings
        paths = get_published_paths(settings) if settings.base_url else None
        self._root_url = f"{settings.base_url.rstrip('/')}/" if paths else None
        self._page_url = None
        if paths and found.has_page:
            self._page_url = f"{self._root_url}{paths.get_review_path(found.review.project, found.review.name)}"
        # An encrypted archive has other file names than those that the queries use.
        if paths:
            for session in (*found.review.sessions, *(turn.session for turn in found.review.turns)):
                session.page = f"{paths.get_session_directory(session.id)}/{session.page.rpartition('/')[2]}"

    @property
    def info(self) -> ReviewInfo:
        """The data that `--format json` prints."""
        review = self._review
        last_edit_turn = review.turns[review.last_edit_turn_index] if review.last_edit_turn_index is not None else None
        checks = review.checks.checks
        return ReviewInfo(
            title=review.title,
            number=review.number,
            url=review.url,
            state=review.state,
            parent=review.parent,
            head=review.head,
            commits=[commit.sha for commit in review.commits],
            sessions=[session.id for session in review.sessions],
            turns=[
                ReviewTurnInfo(turn.session.id, turn.record.number, turn.record.span, turn.record.prompt, turn.share)
                for turn in review.turns
            ],
            cost_usd=review.cost_usd and round(review.cost_usd, 8),
            cost_complete=review.cost_usd is not None and not review.is_cost_lower_bound,
            active_ms=review.active_ms,
            files=[
                ReviewFileInfo(file.path, file.added, file.removed, None if file.omission else file.attributed_added)
                for file in review.files
            ],
            check_status=review.checks.status,
            checks=[
                ReviewCheckInfo(check.command, check.status, last_edit_turn.session.id, check.span)
                for check in sorted(checks, key=lambda check: check.span)
                if last_edit_turn
            ],
            page=self._page_url,
        )

    def to_markdown(self) -> str:
        """Return a summary that is short enough for the description of a pull request."""
        from ..reviews.exports import export_review_markdown

        return export_review_markdown(self._review, self._root_url, self._page_url)

    def to_html(self, *, encrypt: bool = False) -> bytes:
        """Return a standalone page. With `encrypt`, it opens only with the passphrase in `RUNSHELF_PASSPHRASE`."""
        from ..reviews.page import render_standalone_review

        catalog = self._catalog
        return render_standalone_review(
            self._review, catalog.settings, self._root_url, screened=catalog.screened, encrypt=encrypt
        )

    def to_agent_trace(self) -> JsonObject:
        """Return an Agent Trace record. Raises `Refusal` without git's diff, which gives the line numbers."""
        from ..reviews.exports import export_agent_trace

        if self._review.head is None:
            raise Refusal("an Agent Trace record needs git's diff of the change; name its checkout with -p")
        return export_agent_trace(self._review, self._root_url)
