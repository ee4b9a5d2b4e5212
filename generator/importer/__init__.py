"""`runshelf import`: stores logs, reports and bundles as screened documents in the content directory."""
