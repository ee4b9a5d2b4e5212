"""Checks the readers against the current releases of their clients. `make clients` runs it."""
