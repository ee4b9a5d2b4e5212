"""Inference of the file edits that shell commands made, without running anything. `session` is the entry point."""
