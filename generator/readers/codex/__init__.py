"""Codex: `reader` groups rollouts into sessions, `threads` parses one thread, and the others its parts."""
