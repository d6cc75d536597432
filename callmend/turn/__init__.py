"""What callmend decides in a turn. No I/O.

The data goes this way: `plan`, `request`, `reply`, `gate`, `retry`, `outcome`. `values` holds what they pass on.
"""
