"""Which rewrite each faulty template gets."""

import pytest

from callmend.turn.template.defects import Rendering
from callmend.turn.template.search import examine
from callmend.turn.values.shapes import AGENT_SHAPES, Feature
from callmend.turn.values.template import DefectKind
from tests.support.templates import Refusal, Template

PLAIN = {Feature.TOOLS}
PROSE = PLAIN | {Feature.TEXT_BESIDE_CALL}
PARALLEL = PLAIN | {Feature.PARALLEL_CALLS}
SYSTEM_NOTES = PLAIN | {Feature.LATE_SYSTEM, Feature.SYSTEM_AFTER_RESULT}
USER_NOTES = PLAIN | {Feature.USER_AFTER_RESULT}


async def report_on(template, shape):
    def rendering(request):
        try:
            return Rendering(template(request))
        except Refusal as refusal:
            return Rendering(refusal=str(refusal))

    async def render(requests):
        return list(map(rendering, requests))

    return await examine(frozenset(shape), render)


@pytest.mark.parametrize("shape", [*AGENT_SHAPES, set(Feature) - {Feature.DEVELOPER_ROLE}])
async def test_a_template_that_shows_everything_gets_no_rewrite(shape):
    report = await report_on(Template(), shape)
    assert (report.defects, report.fixes) == ((), frozenset())


@pytest.mark.parametrize(
    ("template", "shape", "problem", "step", "fixes"),
    [
        (Template(tools="never"), PLAIN, DefectKind.HIDES_TOOLS, 1, "no-tools"),
        (Template(tools="beside the last message"), PLAIN, DefectKind.HIDES_TOOLS, 2, "tools-repeated"),
        (Template(tools="beside the last user message"), USER_NOTES, DefectKind.MOVES_TEXT, 3, "user-in-result"),
        (Template(calls="never"), PLAIN, DefectKind.HIDES_CALL, 2, "calls-as-text"),
        (Template(calls="never"), PROSE, DefectKind.HIDES_CALL, 2, "calls-as-text"),
        (Template(calls="without text"), PROSE, DefectKind.HIDES_CALL, 2, "some-calls-as-text"),
        (Template(calls="in place of text"), PROSE, DefectKind.HIDES_TEXT_BESIDE_CALL, 2, "some-calls-as-text"),
        (Template(calls="only the first"), PARALLEL, DefectKind.HIDES_CALL, 2, "some-calls-as-text"),
        (Template(shows_results=False), PLAIN, DefectKind.HIDES_RESULT, 2, "results-as-user"),
        (Template(system="never"), PLAIN, DefectKind.HIDES_SYSTEM, 1, "no-system"),
        (Template(system="only the first"), SYSTEM_NOTES, DefectKind.HIDES_SYSTEM, 1, "one-system"),
        (Template(system="at the top"), SYSTEM_NOTES, DefectKind.OPENS_NO_TURN, 1, "one-system"),
        (Template(system="only the first"), {Feature.SECOND_SYSTEM}, DefectKind.HIDES_SYSTEM, 1, "one-system"),
        (Template(), {Feature.DEVELOPER_ROLE}, DefectKind.HIDES_SYSTEM, 1, "one-system"),
        (Template(refuses=".s"), SYSTEM_NOTES, DefectKind.REFUSES, 1, "one-system"),
        (Template(refuses="uu"), PLAIN | {Feature.REPEATED_ROLE}, DefectKind.REFUSES, 1, "merged-runs"),
        (Template(refuses="^s?a"), {Feature.GREETING}, DefectKind.REFUSES, 1, "user-first"),
        (Template(refuses="A|tt"), PARALLEL, DefectKind.REFUSES, 2, "one-call-a-turn"),
        (Template(refuses="tu", refuses_long_ids=True), USER_NOTES, DefectKind.REFUSES, 2, "short-ids user-in-result"),
        (Template(tools="never", refuses="s|t"), PLAIN, DefectKind.REFUSES, 1, "no-system no-tools"),
        (
            Template(tools="beside the last message", system="beside the last message"),
            PLAIN,
            DefectKind.HIDES_TOOLS,
            2,
            "no-system tools-repeated",
        ),
    ],
)
async def test_only_what_is_missing_is_put_back(template, shape, problem, step, fixes):
    report = await report_on(template, shape)
    assert (report.defects[0].problem, report.defects[0].step) == (problem, step)
    assert sorted(report.fixes) == fixes.split()
    # This template drops the thoughts before a user's turn, which is where a result may have to stand.
    is_result_in_users_turn = report.fixes & {"no-tools", "results-as-user"} and not template.refuses
    left = {DefectKind.HIDES_THOUGHT} if is_result_in_users_turn else set()
    assert {defect.problem for defect in report.remaining} == left


@pytest.mark.parametrize("template", [Template(calls="without text"), Template(refuses="A|uu|.s|tu|^s?a")])
async def test_a_fault_that_this_shape_does_not_meet_changes_nothing(template):
    assert (await report_on(template, PLAIN)).fixes == frozenset()


async def test_a_defect_holds_the_prompt_that_proves_it():
    defect, *_ = (await report_on(Template(calls="never"), PLAIN)).defects
    assert "sample-result-10" in defect.prompt
    assert defect.detail not in defect.prompt
    assert (defect.detail, str(defect)) == ("sample-call-10", "At step 2, the template hides a past call.")


async def test_text_that_would_close_the_models_turn_goes_into_its_thought():
    def template(request):
        """It shows a result only after a call, and opens no turn after one that had text beside it."""
        replies = [message for message in request["messages"] if message["role"] == "assistant"]
        prompt = Template(shows_results=all(reply.get("tool_calls") for reply in replies))(request)
        return prompt.removesuffix("<assistant>") if replies and replies[-1]["content"] else prompt

    report = await report_on(template, PROSE)
    assert (report.fixes, report.remaining) == ({"text-in-thought"}, ())


async def test_a_struct_dump_is_reported_and_left_alone():
    report = await report_on(Template(tools="dumped"), PLAIN)
    assert ([defect.problem for defect in report.remaining], report.fixes) == ([DefectKind.DUMPS_TOOLS], frozenset())


async def test_the_templates_own_syntax_for_calls_is_read_from_its_prompts():
    report = await report_on(Template(calls="without text"), PROSE)
    assert report.call_syntax == "<do>{name} {arguments}</do>"


async def test_text_beside_a_call_stays_hidden_if_showing_it_would_teach_another_syntax():
    def with_arguments_in_words(request):
        return Template(calls="in place of text")(request).replace('{"word": ', "word is ")

    report = await report_on(with_arguments_in_words, PROSE)
    assert (report.call_syntax, report.fixes) == (None, frozenset())


@pytest.mark.parametrize("closes", [False, True])
async def test_it_tells_whether_a_prefill_is_continued(closes):
    assert (await report_on(Template(closes_last_turn=closes), PLAIN)).continues_prefill is not closes
