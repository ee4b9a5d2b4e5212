"""Utilities that every other package may import: errors, files, caching, text, time, JSON and parallelism."""
