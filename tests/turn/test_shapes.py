from itertools import combinations

import pytest

from callmend.turn.template import samples
from callmend.turn.values.shapes import Feature, shape_of

ROLES = {"s": "system", "d": "developer", "u": "user", "a": "assistant", "t": "tool"}


@pytest.mark.parametrize(
    ("initials", "features"),
    [
        ("suauau", set()),
        ("sdu", {Feature.SECOND_SYSTEM, Feature.DEVELOPER_ROLE}),
        ("sus", {Feature.LATE_SYSTEM}),
        ("usu", {Feature.LATE_SYSTEM, Feature.REPEATED_ROLE}),
        ("sau", {Feature.GREETING}),
    ],
)
def test_the_features_of_a_chat(initials, features):
    assert shape_of([{"role": ROLES[initial], "content": "Hi"} for initial in initials], has_tools=False) == features


def test_a_sample_task_has_the_shape_that_it_stands_for():
    for features in combinations(set(Feature) - {Feature.TOOLS}, 2):
        shape = frozenset({Feature.TOOLS, *features})
        assert shape_of(samples.task(shape)[-1]["messages"], has_tools=True) == shape
