"""Measures what the proxy gains, on saved traces and on live models, by driving the proxy's own code."""
