"""Requests and replies as values: wires, dialects, rewrites and second chances. No I/O."""
