"""Finds secrets and personal data in documents and masks them, and removes content that must not be published."""

from .masks import Finding, count_masks
from .publishing import prepare_for_publishing
from .screener import Screener, get_screener

__all__ = ["Finding", "Screener", "count_masks", "get_screener", "prepare_for_publishing"]
