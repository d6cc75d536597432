"""Whether a written call fits its tool."""
