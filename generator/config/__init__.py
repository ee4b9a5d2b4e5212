"""Configuration: site.toml, exclusion validation, `--phases` files, and the fingerprints that key the caches."""
