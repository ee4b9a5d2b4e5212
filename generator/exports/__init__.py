"""Exports of a run: traces, share bundles, Markdown, excerpts and reports truncated to a size."""
