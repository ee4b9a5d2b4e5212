"""Comparison of sessions with a git checkout: read coverage, write status, commit attribution, Entire checkpoints."""
