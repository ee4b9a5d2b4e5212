"""Masking one text, with the checks that hold for every text."""

from runshelf.config.settings import ScreeningSettings
from runshelf.screening import get_screener


def mask_text(text, **settings):
    """Return `text` masked under `settings`, after asserting that findings match changes and masking is idempotent."""
    screener = get_screener(ScreeningSettings(**settings))
    masked_text, findings = screener.mask_text(text)
    assert bool(findings) == (masked_text != text)
    assert screener.mask_text(masked_text) == (masked_text, [])
    return masked_text
