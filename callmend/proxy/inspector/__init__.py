"""The page at /callmend/, which shows recent turns. Replay's report shares its view of a reply."""
