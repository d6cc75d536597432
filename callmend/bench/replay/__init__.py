"""Saved replies, put through the proxy's own code: one setting for `replay`, two for `ab`."""
