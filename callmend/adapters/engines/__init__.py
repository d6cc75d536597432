"""What sets each engine and each family of models apart."""
