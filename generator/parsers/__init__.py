"""Parsers for text that appears in tool calls: shell commands, git output, diffs and error output."""
