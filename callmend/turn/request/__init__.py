"""The request that a model can take."""
