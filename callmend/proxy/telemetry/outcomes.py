"""What became of a reply's calls. The log, the metrics, the inspector and replay all count by these words."""

from typing import NamedTuple

from callmend.parsers import ENGINE, Reason, Refusal
from callmend.turn.values import Decision


class CallCounts(NamedTuple):
    """Recovered calls were read from text. Repaired ones had their form mended, whoever parsed them."""

    recovered: int = 0
    repaired: int = 0
    failed: int = 0


def count_calls(*decisions: Decision) -> CallCounts:
    calls = [call for decision in decisions for call in decision.calls]
    return CallCounts(
        recovered=sum(call.rule != ENGINE for call in calls),
        repaired=sum(bool(call.repairs) for call in calls),
        failed=sum(has_failed(refusal, decision) for decision in decisions for refusal in decision.refusals),
    )


def has_failed(refusal: Refusal, decision: Decision) -> bool:
    """Whether the model meant it to run, as opposed to a quotation or an example."""
    is_later_step = refusal.row == "after-refused" or (refusal.reason == Reason.PLACEHOLDER and bool(decision.calls))
    return refusal.attempt or is_later_step or refusal.reason in (Reason.CUT_OFF, Reason.UNMARKED)
