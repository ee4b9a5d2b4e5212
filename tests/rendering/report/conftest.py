import pytest

from runshelf.analysis.run import build_view
from runshelf.config.settings import Settings
from runshelf.rendering.document_page import render_session_summary
from runshelf.rendering.report_page import render_report_page
from runshelf.rendering.theme import Theme
from runshelf.schema.document import validate_document


@pytest.fixture(scope="session")
def theme():
    return Theme(Settings(repositories={"demo": "https://forge.example/demo"}))


@pytest.fixture
def render_report(theme):
    """Return the page of a report as bytes."""

    def render_page(tree, location=None, mask_count=0):
        run = build_view(validate_document(tree), theme.settings)
        return render_report_page(run, render_session_summary(run, theme), theme, location, mask_count)

    return render_page


@pytest.fixture
def open_report(page, render_report, tmp_path):
    """Render a report, open its page at a URL fragment, and return the browser page."""

    def open_page(tree, fragment="", **options):
        path = tmp_path / "report.html"
        path.write_bytes(render_report(tree, **options))
        page.goto(path.as_uri() + fragment)
        return page

    return open_page
