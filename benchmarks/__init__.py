"""Benchmarks of Runshelf against its peers and at scale. `make bench` runs them."""
