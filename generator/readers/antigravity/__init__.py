"""Reader for the conversations of Google Antigravity."""
