"""The pages that are rendered from many documents or from notes."""
