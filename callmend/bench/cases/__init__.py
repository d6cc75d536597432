"""From a bad turn to a test: turns as labelled cases, redacted, and their labels corrected."""
