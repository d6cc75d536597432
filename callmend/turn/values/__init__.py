"""The vocabulary of a turn.

A `Request` and the `ModelFacts` give a `Plan`. Sending it gives an `Attempt`, with an `Output` for each choice. The
gate turns an output into a `Decision`, which delivers `ToolCall`s.
"""

from callmend.turn.values.attempt import Attempt
from callmend.turn.values.decision import Decision, ToolCall
from callmend.turn.values.facts import ModelFacts
from callmend.turn.values.output import NO_FINISH, Output
from callmend.turn.values.plan import Fix, Plan
from callmend.turn.values.request import Request

__all__ = ["NO_FINISH", "Attempt", "Decision", "Fix", "ModelFacts", "Output", "Plan", "Request", "ToolCall"]
