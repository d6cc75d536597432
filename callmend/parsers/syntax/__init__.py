"""How calls are written: tool names, values, the grammars, and the syntaxes as data."""
