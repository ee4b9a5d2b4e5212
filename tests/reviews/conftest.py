from pathlib import Path

import pytest

from support.reviews import TAX_SOURCE, Shop


@pytest.fixture
def shop(runshelf):
    Path("site.toml").write_text("prices.model-a = { input = 1e6, output = 1e6 }\n")
    return Shop(runshelf)


@pytest.fixture
def merged_shop(shop):
    """Pull request 7 is squashed and imported. No run wrote `NOTES.md` or the last line of `tax.py`."""
    shop.commit_on_branch(7, "tax", "tax.py", TAX_SOURCE)
    shop.write_external("tax.py", TAX_SOURCE + "DEFAULT_TAX_RATE = 0.19\n")
    shop.write_external("NOTES.md", "Unlogged heron note\n")
    shop.commit("Add a default rate")
    shop.squash_sha = shop.merge(7, "tax", "squash")
    shop.import_logs()
    return shop
