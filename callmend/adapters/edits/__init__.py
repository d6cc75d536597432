"""The opt-in mend of failed edits."""
