"""Indexing: the use of the screening cache, and the partitioning of documents among workers."""

import hashlib
from pathlib import Path

import pytest

from runshelf.catalog.scheduling import partition_jobs, select_first_job
from runshelf.catalog.sources import SourceFile
from runshelf.config.settings import ScreeningSettings
from runshelf.readers.documents import read_document
from runshelf.screening.cache import record_screened
from runshelf.screening.screener import Screener

from support.archive import make_session, read_all_text, read_files, store_documents, write_text_file


@pytest.fixture
def screened_ids(monkeypatch):
    """Store sessions "a" and "b", add "a" to the screening cache, and return a live list of the IDs screened."""
    store_documents(make_session("a", "About Heron"), make_session("b"))
    path = Path("content/a.json")
    file_hash = hashlib.sha256(path.read_bytes()).hexdigest()
    record_screened("a", file_hash, read_document(path).compute_digest(), ScreeningSettings())
    session_ids = []
    mask_tree = Screener.mask_tree

    def record_and_mask(self, tree):
        if isinstance(tree, dict):
            session_ids.append(tree["session_id"])
        return mask_tree(self, tree)

    monkeypatch.setattr(Screener, "mask_tree", record_and_mask)
    return session_ids


def test_document_in_the_screening_cache_is_not_screened(build, screened_ids):
    build()
    assert screened_ids == ["b"]


def test_forced_build_screens_everything_and_gives_the_same_archive(build, screened_ids):
    write_text_file("site.toml", 'base_url = "https://example.org/"')
    build()
    screened_ids.clear()
    build("--force", "-o", "forced")
    assert sorted(screened_ids) == ["a", "b"]
    assert read_files() == read_files("forced")


def test_edited_document_is_screened(build, screened_ids):
    store_documents(make_session("a", "About /home/heron/x"))
    build()
    assert sorted(screened_ids) == ["a", "b"]
    assert "heron" not in read_all_text().lower()


def test_document_is_screened_after_the_screening_settings_change(build, screened_ids):
    write_text_file("site.toml", 'screen.literals = ["Heron"]')
    build()
    assert sorted(screened_ids) == ["a", "b"]
    assert "heron" not in read_all_text().lower()


def test_document_with_a_project_alias_is_screened(build, screened_ids):
    write_text_file("site.toml", 'aliases.demo = "other"')
    build()
    assert sorted(screened_ids) == ["a", "b"]


def test_document_is_screened_with_another_cache_directory(build, screened_ids, monkeypatch):
    monkeypatch.setenv("RUNSHELF_CACHE_DIR", str(Path("other-cache").resolve()))
    build()
    assert sorted(screened_ids) == ["a", "b"]


SOURCES = [
    SourceFile(f"{directory}/{index}.json", size, key="")
    for directory, file_count, size in (("large", 60, 1000), ("small", 5, 1000), ("single", 1, 9000))
    for index in range(file_count)
]


@pytest.fixture
def batches():
    return partition_jobs(SOURCES, lambda source: source, worker_count=2)


def test_every_job_is_in_exactly_one_batch(batches):
    assert sorted(source.path for batch in batches for source in batch) == sorted(source.path for source in SOURCES)


def test_each_batch_has_files_of_one_directory(batches):
    for batch in batches:
        assert len({Path(source.path).parent for source in batch}) == 1


def test_batches_start_large_and_end_small(batches):
    assert len(batches) < 15
    assert len(batches[0]) > 20
    assert len(batches[-1]) == 1


@pytest.mark.parametrize(
    ("kilobytes", "expected_index"),
    [([900, 400, 10], 0), ([500, 400, 150, 10], 2), ([500, 400, 300], 2), ([10], 0)],
    ids=["dominant", "largest short one", "no short one", "single"],
)
def test_the_first_job_is_a_short_one_unless_one_job_dominates(kilobytes, expected_index):
    assert select_first_job([1000 * size for size in kilobytes]) == expected_index
