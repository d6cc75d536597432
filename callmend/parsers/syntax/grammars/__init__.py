"""The grammars. Each is the pattern of a call's head and a function that reads on from it."""

NAME = r"[A-Za-z_][\w.\\-]*+"
