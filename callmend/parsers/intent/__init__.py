"""Whether a candidate was meant: its features, and the tables of grounds that decide."""
