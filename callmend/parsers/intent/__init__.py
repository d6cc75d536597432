"""Was it meant? `verdict` decides on each candidate, and names one of the `grounds` for it.

It asks `policy` about a call's place and the words around it (`phrases`), `echoes` whether the model only read it
(`planted`, `decodings`), `plans` whether it lacks a value, and `runaways` whether it repeats without end.
They know the conversation through `history` and `transcript`. `stalls` reads a reply that has no call.
"""
