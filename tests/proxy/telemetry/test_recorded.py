import pytest

from callmend.proxy.telemetry.recorded import circumstances_in, decisions_in
from callmend.turn.outcome import outcome_of
from callmend.turn.values import Request
from callmend.turn.values.policy import Policy
from tests.support.chat import WAYS

CALL = {"name": "get_weather", "arguments": {"city": "Lisbon"}, "rule": "json"}
CORRECTED = {"name": "get_weather", "rule": "json", "reason": "schema", "attempt": True}


@pytest.mark.parametrize(
    ("attempts", "refusals", "expected"),
    [
        ([{}, {"reason": "bad-call", "second_chance": True}], [CORRECTED], "retried"),
        ([{}, {"reason": "bad-call"}], [CORRECTED], "retried"),
        ([{}, {"reason": "a-reason-that-is-gone"}], [], "retried"),
        ([{"error": "It does not support tools."}, {"reason": "no-tools"}], [], "recovered"),
    ],
)
def test_a_turn_of_an_earlier_release_gets_todays_outcome(attempts, refusals, expected):
    choice = {"content": "", "calls": [CALL], "refusals": refusals}
    entry = {"attempts": attempts, "result": {"outcome": "recovered", "choices": [choice]}}
    outcome = outcome_of(Request(WAYS[0].request(), Policy()), [], decisions_in(entry), circumstances_in(entry))
    assert (outcome.name, outcome.counts.failed) == (expected, 0)
