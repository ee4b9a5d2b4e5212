"""Turn any agent's `Transcript` into a report. `session.read_session` is the entry point."""
