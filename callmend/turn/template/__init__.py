"""Finding out what a chat template hides, and the least rewrite that shows it.

`shapes` reduces a conversation to its features, and `samples` writes a short task that has the same ones.
`defects` tests the prompts that the engine renders of it, and `search` tries rewrites until those tests pass.
`counting` stands in for an engine that cannot render a prompt.
"""
