from types import SimpleNamespace

from callmend.bench.eval.folder import EpisodeKey
from callmend.bench.eval.run import seconds_for, timing_sample
from callmend.bench.eval.tasks.suites import load_suite

ITEM = load_suite("everyday")[0]
EPISODES = {EpisodeKey("m", arm, "s", str(number), 1): ITEM for arm in ("direct", "auto") for number in range(13)}


def test_each_arm_has_its_own_pace_and_loading_the_model_does_not_count():
    timed = timing_sample(EPISODES)
    results = [
        SimpleNamespace(key=key, seconds=seconds, steps=1)
        for key, seconds in zip(timed, (60, 1, 1, 20, 2, 4), strict=True)
    ]
    rest = {key: item for key, item in EPISODES.items() if key not in timed}
    assert seconds_for(rest, results) == 10 * 1 + 10 * 3
