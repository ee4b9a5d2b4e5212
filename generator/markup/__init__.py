"""Untrusted text as markup: Markdown, highlighted code, terminal output and diffs."""

from .markdown import render_markdown

__all__ = ["render_markdown"]
