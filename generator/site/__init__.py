"""The build: planning the archive's files from the catalog, rendering the stale ones, and publishing them."""
