"""The vocabulary of a turn.

A `Request` and the `ModelFacts` give a `Plan`. The engine answers in `Event`s, which add up to an `Output`. The gate
turns that into a `Decision`.
"""

from callmend.turn.values.decision import Decision
from callmend.turn.values.facts import ModelFacts
from callmend.turn.values.output import Output
from callmend.turn.values.plan import Fix, Plan
from callmend.turn.values.request import Request

__all__ = ["Decision", "Fix", "ModelFacts", "Output", "Plan", "Request"]
