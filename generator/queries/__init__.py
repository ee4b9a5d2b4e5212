"""Queries over the catalog, for the terminal and the Python API. They need no build."""
