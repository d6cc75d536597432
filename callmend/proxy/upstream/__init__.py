"""The engine: the connection, the probes, and the cache of what they found."""
