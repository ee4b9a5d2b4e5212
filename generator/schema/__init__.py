"""Typed models of reports and bundles, with their validation, serialization and JSON Schemas."""
