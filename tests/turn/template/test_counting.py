import json

import pytest

from callmend.turn.template.counting import examine_by_counting
from tests.support.templates import Refusal, Template


@pytest.mark.parametrize("tokens_in", [lambda prompt: len(prompt.split()), lambda prompt: len(prompt) // 4])
@pytest.mark.parametrize(
    ("template", "fixes", "counts"),
    [
        (Template(), set(), 2),
        (Template(tools="never"), {"no-tools"}, 4),
        (Template(tools="beside the last message"), {"no-tools"}, 4),
        (Template(tools="never", refuses="t"), {"no-tools"}, 5),
        (Template(shows_results=False), {"results-as-user"}, 5),
        (Template(calls="never"), {"calls-as-text"}, 6),
        (lambda request: "the same count for any request", set(), 3),
        (lambda request: json.dumps([request, request]), set(), 2),
    ],
)
async def test_a_part_that_costs_no_tokens_is_hidden(tokens_in, template, fixes, counts):
    counted = []

    async def count(request):
        counted.append(request)
        try:
            return tokens_in(template(request))
        except Refusal:
            return None

    assert ((await examine_by_counting(count)).fixes, len(counted)) == (fixes, counts)
