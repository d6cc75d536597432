"""Why a model's tool calls fail, and what fixes them."""
