"""Where the candidates for a call stand in a text, and what a stream must hold."""
