"""Exact-match edits that have failed: a note with the file's nearest lines, and the opt-in mend."""
