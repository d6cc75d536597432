"""The functions that a Python program calls on a reply that it holds: `parse`, `Stream` and `mend`.

`values`, `tools`, `messages` and `options` read their arguments, in any form that an official SDK or MCP gives. A guard
that misses a part of its input fails without a sign, so whatever they cannot read raises an `InputError`.
"""


class InputError(ValueError):
    """An argument is in no form that callmend can read. The message says which, and what to give instead."""
