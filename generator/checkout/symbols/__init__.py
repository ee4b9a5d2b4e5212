"""Extraction of functions, types and other symbols from source files, with tree-sitter in a separate process."""
