"""Claude Code: its logs, its stream-json output, and the execution file of its GitHub action.

`reader` finds sessions. `session` builds a transcript in three passes: `conversation` collects entries line by line,
`results` interprets the tool results, and `delegations` links calls to their subagents and background tasks.
"""
