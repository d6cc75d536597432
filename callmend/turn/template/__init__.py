"""Finding out what a chat template hides, and the least rewrite that shows it.

`samples` writes a short task that has the same shape as a conversation.
`defects` tests the prompts that the engine renders of it, and `search` tries rewrites until those tests pass.
`counting` stands in for an engine that cannot render a prompt.
"""
