"""Exact-match edits that have failed: advice for a second chance, and the opt-in mend."""
