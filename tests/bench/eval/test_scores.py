import pytest

from callmend.bench.eval.folder import EpisodeResult
from callmend.bench.eval.report import describe_run
from callmend.bench.eval.scores import model_figures
from callmend.bench.stats import wilson

ASKED = {"temperature": 0, "seed": 42, "max_tokens": 100}


def trials(arm, item, *passes, context=4096, cut=0, model="m"):
    costs = dict.fromkeys(("steps", "requests", "prompt_tokens", "completion_tokens", "tool_errors"), 1)
    rest = {"toolset": "", "digest": "", "fault": "wrong", "forbidden_calls": 0, "longest_prompt": 2048, "asked": ASKED}
    rest |= costs | {"cut_replies": cut, "used": {"context": context}}
    return [
        EpisodeResult(model, arm, "s", item, n, passed=bool(passed), seconds=n, **rest)
        for n, passed in enumerate(passes, 1)
    ]


def test_trials_are_averaged_and_do_not_narrow_the_interval():
    figures = model_figures(trials("auto", "a", 1, 1, 1) + trials("auto", "b", 1, 0, 0))["arms"]["auto"]
    assert (figures["items"], figures["requests"], figures["median_seconds"]) == (2, 6, 2)
    assert figures["passed"] == pytest.approx(4 / 3)
    assert figures["interval"] == pytest.approx(wilson(4 / 3, 2))


def test_arms_are_compared_item_by_item():
    scores = {"direct": [1, 0, 0, 1], "auto": [0, 1, 1, 1]}
    results = [
        r for arm, own in scores.items() for item, passed in enumerate(own) for r in trials(arm, str(item), passed)
    ]
    arms = model_figures(results)["arms"]
    assert arms["auto"]["against_direct"] == {"gained": 2, "lost": 1, "p": pytest.approx(1), "within_noise": True}
    assert arms["direct"]["against_direct"] is None


def of_twenty(model, **passed):
    scores = [(arm, str(item), item < count) for arm, count in passed.items() for item in range(20)]
    return [result for score in scores for result in trials(*score, model=model)]


def closing(**passed):
    return " ".join(describe_run(of_twenty("m", **passed), []).closing)


def test_each_model_is_ranked_by_its_best_arm():
    results = of_twenty("prompted", direct=0, prompt=14) + of_twenty("healthy", direct=20, prompt=2)
    report = describe_run(results, [])
    assert (
        report.answer == "The best model is healthy, with 20 of 20 in direct. It clearly beats prompted (14 in prompt)."
    )
    assert [row[:2] for row in report.tables[0].rows] == [["1. healthy", "direct"], ["2. prompted", "prompt"]]


def test_a_lead_in_the_total_is_not_clear_where_most_items_went_the_other_way():
    spiky = [trials("auto", str(item), *[item < 5] * 5, model="spiky") for item in range(25)]
    steady = [trials("auto", str(item), item >= 5, 0, 0, 0, 0, model="steady") for item in range(25)]
    answer = describe_run([result for own in spiky + steady for result in own], []).answer
    assert answer.startswith("The best model is spiky")
    assert answer.endswith("The difference from steady (4 in auto) is within the noise.")


def test_the_best_mode_is_named_with_the_leads_that_may_be_chance():
    assert closing(direct=20, parse=20, prompt=9, guided=15, auto=10) == (
        'The best mode for m is tools = "guided", with 15 of 20. It clearly beats prompt (9).'
        " The difference from auto (10) is within the noise. But the model passed more in direct (20) and parse (20)."
    )


def test_a_tie_goes_to_auto_and_one_mode_is_no_contest():
    assert 'tools = "auto"' in closing(prompt=9, guided=9, auto=9)
    assert closing(direct=3, guided=9) == ""


def test_no_mode_is_best_where_none_passed_anything():
    assert closing(prompt=0, auto=0) == ""


def test_limits_that_may_have_cost_points_are_pointed_out():
    def notes(**facts):
        return " ".join(describe_run(trials("auto", "a", 0, **facts), []).notes)

    assert notes() == ""
    assert "filled the loaded context" in notes(context=2048)
    assert "--max-tokens" in notes(cut=1)
