"""Syntax highlighting with Pygments' rule tables, in time that is linear in the length of the text."""
