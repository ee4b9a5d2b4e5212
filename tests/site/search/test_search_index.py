import base64
import gzip
import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runshelf.rendering.packing import decode_base85
from runshelf.site.search import SearchListing, segments
from runshelf.site.search.segments import FIRST_SEGMENT_BYTES, SEGMENT_CAPACITY, partition_listings

from support.documents import T0
from support.search import DAY_MS, SearchFixture

start_times = st.none() | st.integers(-5, 5) | st.integers(T0, T0 + 99 * DAY_MS) | st.just(10**30)


def make_daily_listings(count):
    fixture = SearchFixture()
    for index in range(count):
        fixture.add(f"s{index}", f"word{index} shared", start_ms=T0 + index * DAY_MS)
    return fixture


@given(st.lists(start_times, min_size=1, max_size=60))
def test_a_new_listing_changes_at_most_one_segment(starts):
    listings = [SearchListing(f"k{index}", f"{index}.html", "", "", start) for index, start in enumerate(starts)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(segments, "SEGMENT_CAPACITY", 4)
        before, after = list(partition_listings(listings[1:])), list(partition_listings(listings))
    assert sorted(listing.key for segment in after for listing in segment) == sorted(
        listing.key for listing in listings
    )
    assert all(0 < len(segment) <= 4 for segment in after)
    assert sum(segment not in after for segment in before) <= 1


@given(st.lists(st.tuples(start_times, st.integers(0, FIRST_SEGMENT_BYTES)), min_size=1, max_size=60))
def test_the_first_segment_has_the_newest_listing_and_a_bounded_size(items):
    listings = [SearchListing(f"k{index}", "", "", "", start, "", size) for index, (start, size) in enumerate(items)]
    first_segment = next(partition_listings(listings))
    assert first_segment[0].time_ms == max(listing.time_ms for listing in listings)
    assert sum(listing.estimated_bytes for listing in first_segment) <= FIRST_SEGMENT_BYTES


def test_no_segment_has_more_than_a_quarter_of_a_large_index():
    listings = [SearchListing(f"k{day}", "", "", "", T0 + day * DAY_MS, "", 10**6) for day in range(100)]
    assert max(map(len, partition_listings(listings))) <= 25


def test_a_listing_above_the_size_limit_is_a_segment_by_itself():
    listings = [SearchListing(f"k{day}", "", "", "", T0 + day * DAY_MS, "", 10**9) for day in range(2)]
    assert list(partition_listings(listings)) == [[listings[1]], [listings[0]]]


def test_an_unchanged_page_reads_no_record():
    fixture = make_daily_listings(3)
    fixture.build()
    fixture.reads.clear()
    fixture.build()
    assert fixture.reads == []


def test_a_new_session_reads_only_the_records_of_its_segment():
    fixture = make_daily_listings(3 * SEGMENT_CAPACITY)
    fixture.build()
    fixture.reads.clear()
    fixture.add("new", "fresh", start_ms=T0 + 200 * DAY_MS + 1).build()
    assert "record new" in fixture.reads
    assert len(fixture.reads) <= SEGMENT_CAPACITY + 1


def test_the_page_does_not_depend_on_earlier_builds():
    fixture = make_daily_listings(SEGMENT_CAPACITY + 40)
    all_listings = list(fixture.listings)
    rng = random.Random(2)
    for size in (1, SEGMENT_CAPACITY, SEGMENT_CAPACITY + 1, 30):
        fixture.listings = rng.sample(all_listings, size)
        fixture.build()
    fixture.listings = rng.sample(all_listings, len(all_listings))
    fixture.build(timezone="Asia/Tokyo")
    assert fixture.build() == make_daily_listings(SEGMENT_CAPACITY + 40).build()


def test_a_large_vocabulary_is_split_into_small_shards():
    page = SearchFixture().add("s", " ".join(f"word{index}" for index in range(40_000))).build()
    shards = [gzip.decompress(decode_base85(text)) for text in re.findall(rb"data-terms>([^<]*)", page)]
    assert sum(map(len, shards)) > 480_000
    assert max(map(len, shards)) < 240_000


def test_base64_costs_the_index_less_than_twice_its_length():
    blob = base64.b64encode(random.Random(3).randbytes(150_000)).decode()
    assert len(SearchFixture().add("s", blob).build()) - len(SearchFixture().build()) < 2 * len(blob)


def test_a_missing_record_raises_an_error():
    fixture = make_daily_listings(2)
    del fixture["record s1"]
    with pytest.raises(LookupError, match=r"s1\.html"):
        fixture.build()
