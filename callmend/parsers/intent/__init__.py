"""Whether a candidate was meant: its features, and the tables of rows that decide."""
