"""What is known of a model and its engine."""

from dataclasses import dataclass, field

from callmend.adapters.engines.evidence import Prompting
from callmend.adapters.engines.profiles import UNKNOWN, EngineProfile
from callmend.adapters.engines.queries import ModelCard
from callmend.parsers import Habit
from callmend.turn.values.template import TemplateReport


@dataclass(frozen=True)
class ModelFacts:
    """What probes and healthy replies have shown of a model and its engine. An error never adds to it."""

    engine: EngineProfile = UNKNOWN
    card: ModelCard | None = None
    template: TemplateReport = field(default_factory=TemplateReport)  # for the shape of the request at hand
    default_context: int | None = None
    raised_context: int = 0
    reasoning_field: str | None = None
    habit: Habit = frozenset()
    prompting: Prompting = field(default_factory=Prompting)
