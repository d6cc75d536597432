"""The one gate: a whole reply in, a decision out.

Every call passes here, whether the model wrote it as text, the engine parsed it or hid it, or a second chance gave it.
`reading` puts a reply's calls in order, as a `Batch`. `additions` adds what a second chance brought to that batch.
`delivery` decides what the client gets of it.
"""

from callmend.turn.gate.additions import with_answer, with_calls
from callmend.turn.gate.batch import Batch
from callmend.turn.gate.delivery import deliver
from callmend.turn.gate.reading import read_batch, unread_batch
from callmend.turn.values import Decision, Output, Request

__all__ = ["Batch", "decide", "deliver", "read_batch", "unread_batch", "with_answer", "with_calls"]


def decide(request: Request, output: Output, is_second_chance: bool = False) -> Decision:
    """Decide what the client gets of one reply."""
    return deliver(request, read_batch(request, output, is_second_chance))
