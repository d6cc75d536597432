"""Asking again.

`assessment` puts an attempt through the gate and has `faults` say what is wrong with it. `policy` picks the first of
the `strategies` that answers the fault: a cure from `rejections`, or one of the `second_chances`. When none is left,
`conclusion` says what the client gets of all the attempts.
"""
