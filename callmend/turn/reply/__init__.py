"""A reply read as it arrives, repaired, and its last frames."""
