"""Test data builders and browser drivers that several test packages share."""
