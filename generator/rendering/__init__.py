"""Themes and pages: renders templates, bundles styles and scripts, and finalizes each page with its security policy."""
