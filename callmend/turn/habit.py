"""The habit by which the reply to one plan is judged."""

from dataclasses import replace

from callmend.adapters.engines.forms import GUIDED
from callmend.parsers import ENGINE, Habit
from callmend.turn.values import Fix, ModelFacts, Plan, Request


def as_judged(request: Request, facts: ModelFacts, plan: Plan) -> Request:
    """The request as the gate sees it, with the model's habit. The conversation's own evidence outranks memory."""
    habit = request.habit or facts.habit
    if request.policy.tools == "guided":  # the user chose the envelope as this model's marker
        return replace(request, known_habit=habit | GUIDED.habit, policy=replace(request.policy, marked_only=()))
    if plan.has(Fix.TOOLS_IN_PROMPT):
        habit = habit - {ENGINE} | facts.prompting.form.habit
    elif plan.is_second_chance and ENGINE not in habit:  # a model that writes its calls as text may have drifted
        habit = Habit()
    return request if habit == request.habit else replace(request, known_habit=habit)
