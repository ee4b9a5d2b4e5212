import pytest

from support.checkouts import SHOP_SOURCE, CheckoutSession


@pytest.fixture
def session(tmp_path):
    """A session in a repository with two Python files and one file that has no grammar."""
    files = {"shop.py": SHOP_SOURCE, "private.py": "def plan():\n    pass\n", "data.json": "[1]\n"}
    return CheckoutSession(tmp_path / "shop", files)
