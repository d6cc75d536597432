"""The habit by which the reply to one plan is judged."""

from dataclasses import replace

from callmend.adapters.engines.forms import GUIDED
from callmend.parsers import ENGINE, Habit
from callmend.turn.values import Fix, ModelFacts, Plan, Request


def as_judged(request: Request, facts: ModelFacts, plan: Plan) -> Request:
    """Return the request as the gate sees it, with the habit that holds under this plan."""
    habit = facts.habit or request.habit
    if request.policy.tools == "guided":  # the user chose the envelope as this model's marker
        return replace(request, known_habit=habit | GUIDED.habit, policy=replace(request.policy, marked_only=()))
    if plan.has(Fix.TOOLS_IN_PROMPT):  # the engine is offered no tools, so it can parse no calls
        habit -= {ENGINE}
    elif plan.is_second_chance and ENGINE not in habit:  # a model that writes its calls as text may have drifted
        habit = Habit()
    if habit == request.habit:
        return request
    return replace(request, known_habit=habit)
