"""Projects: the repository that a directory belongs to, and paths relative to a project's root."""
