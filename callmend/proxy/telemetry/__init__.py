"""A turn's record, and where it goes."""
