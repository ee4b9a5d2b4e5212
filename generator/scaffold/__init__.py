"""The files that `runshelf init` writes."""
