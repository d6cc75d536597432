"""The grammars. Each is the pattern of a call's head and a function that reads on from it."""

# Between the words of a special token. A model that spells the token out writes a space or a markdown escape.
JOINT = r"(?:[_▁ ]|\\_)"
NAME = r"[A-Za-z_][\w.\\-]*+"
