"""Derived data for one document: turns, commits, files, costs, the trace tree and threads. No markup is made here."""
