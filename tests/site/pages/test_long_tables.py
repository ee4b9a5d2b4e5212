"""A project's page with thousands of rows."""

from pathlib import Path

from playwright.sync_api import expect

from support.archive import store_documents
from support.documents import make_report, make_write

FILE_COUNT = 3000


def test_long_table_is_compressed_and_every_row_can_be_found(page, build):
    store_documents(
        make_report(writes=[make_write(0, f"src/{index}.py", op=f"w{index}") for index in range(FILE_COUNT)])
    )
    build()
    path = Path("public/projects/demo/index.html").resolve()
    assert path.stat().st_size < 80_000
    assert "first 25 of 3,000 rows" in path.read_text()
    page.goto(path.as_uri() + "#files")
    page.get_by_role("button", name="Show more").click()
    expect(page.locator("#files tbody tr")).to_have_count(500)
    page.get_by_label("Filter the files").fill("src/999.py")
    expect(page.locator("#files tbody .name")).to_have_text(["src/999.py"])
    expect(page.locator("#files [role=status]")).to_have_text("1 of 3,000 files")
