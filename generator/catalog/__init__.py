"""The catalog: the published sessions of a content directory, loaded and cached once for the build and the queries."""
