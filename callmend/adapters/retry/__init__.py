"""Faults of a reply, and the strategies that answer them."""
