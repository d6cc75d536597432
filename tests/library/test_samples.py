"""The public API, on the bundled samples."""

import pytest

import callmend
from callmend.bench.samples import SAMPLES, sample_cases


@pytest.mark.parametrize("sample", SAMPLES)
def test_the_samples(sample):
    for case in [case for case in sample_cases(sample) if case["tools"] and not case.get("engine_calls")]:
        ending = {"finish_reason": case["finish_reason"], "reasoning": case.get("reasoning", "")}
        result, expected = callmend.parse(case["output"], case["tools"], case["messages"], **ending), case["expected"]
        assert [{"name": call.name, "arguments": call.arguments} for call in result.calls] == expected["calls"], case[
            "id"
        ]
        assert all(text in result.content for text in expected.get("keeps", ())), case["id"]
        assert not any(text in result.content for text in expected.get("drops", ())), case["id"]
