"""Several calls in one reply: which of them run, and that a batch never has a hole."""

import pytest

from callmend.parsers import Context, Scanner
from tests.parsers.kit import TOOLS, calls, envelope, scan, tagged

A, B, C = (("write_file", {"path": f"{name}.py", "content": "x"}) for name in "abc")
MISFIT = tagged("write_file", path="b.py", text="x")
UNKNOWN = tagged("save", path="b.py", content="x")
UNREADABLE = '<tool_call>{"name": "write_file", "arguments": {"path": "b.py", "content": @@ ]]</tool_call>'
GAPS = ["\n", "\nNow I'll write the next one.\n"]


def marked(call):
    return tagged(call[0], **call[1])


def bare(call):
    return envelope(call[0], **call[1])


def for_the_gate(text):
    scanner = Scanner(Context(TOOLS))
    scanner.feed(text)
    return scanner.finish(fills_holes=True)


def grounds(result):
    return [refusal.row for refusal in result.refusals]


@pytest.mark.parametrize("gap", GAPS)
@pytest.mark.parametrize("broken", [MISFIT, UNKNOWN, UNREADABLE], ids=["misfit", "unknown", "unreadable"])
@pytest.mark.parametrize("before", [[], [A]], ids=["first", "second"])
def test_a_batch_ends_before_a_broken_call(before, broken, gap):
    result = scan(gap.join([*map(marked, before), broken, marked(C)]))
    assert (calls(result), grounds(result)[1:]) == (before, ["after-refused"])


@pytest.mark.parametrize("gap", GAPS)
@pytest.mark.parametrize("broken", [MISFIT, UNKNOWN], ids=["misfit", "unknown"])
@pytest.mark.parametrize("before", [[], [A]], ids=["first", "second"])
def test_a_caller_that_fills_holes_gets_the_calls_after_a_marked_misfit(before, broken, gap):
    result = for_the_gate("Writing.\n" + gap.join([*map(marked, before), broken, marked(C)]))
    [misfit] = result.refusals
    assert (result.content, calls(result)) == ("Writing.", [*before, C])
    assert (misfit.attempt, misfit.marked, misfit.arguments["path"]) == (True, True, "b.py")
    assert misfit.span < result.calls[-1].span


@pytest.mark.parametrize("broken", [("write_file", {"path": "b.py", "text": "x"}), ("save", B[1])], ids=ascii)
@pytest.mark.parametrize("before", [[], [A]], ids=["first", "second"])
def test_an_unmarked_misfit_keeps_its_place_in_a_batch_too(before, broken):
    text = "\n".join(map(bare, [*before, broken, C]))
    result = for_the_gate(text)
    assert (calls(result), [refusal.attempt for refusal in result.refusals]) == ([*before, C], [True])
    assert calls(scan(text)) == before


def test_an_unmarked_call_to_no_tool_is_void_once_the_model_starts_again():
    result = for_the_gate(f"{bare(('save', A[1]))}\n\nThere is no such tool. Let me try again:\n\n{bare(A)}")
    assert (calls(result), [refusal.attempt for refusal in result.refusals]) == ([A], [False])


def test_the_step_after_an_unmarked_call_to_no_tool_waits_for_it():
    result = for_the_gate(f"{bare(('save', A[1]))}\n\nNow I'll write the next one:\n\n{bare(B)}")
    assert (calls(result), grounds(result)) == ([], ["unknown-tool", "after-refused"])


def test_an_unknown_name_in_a_list_of_calls_is_a_misfit():
    result = for_the_gate('<|tool_call_start|>[read(path="a"), save(path="b"), read(path="c")]<|tool_call_end|>')
    assert [call.arguments["path"] for call in result.calls] == ["a", "c"]
    assert [(refusal.name, refusal.attempt) for refusal in result.refusals] == [("save", True)]


@pytest.mark.parametrize("size", [None, 1])
@pytest.mark.parametrize("before", [[], [A]], ids=["first", "second"])
def test_markers_around_text_that_no_rule_reads_end_the_batch(before, size):
    text = "\n".join([*map(marked, before), "<tool_call>copy the old one first</tool_call>", marked(C)])
    result = scan(text, size=size)
    assert (calls(result), grounds(result)) == (before, ["malformed", "after-refused"])


def test_the_batch_ends_at_an_open_quote_that_has_swallowed_the_next_call():
    unclosed = r'<tool_call>{"name": "run_shell", "arguments": {"command": "copy a D:\"}}</tool_call>'
    assert calls(for_the_gate("\n".join([marked(A), unclosed, marked(B), marked(C)]))) == [A]


def test_the_calls_past_an_unreadable_one_keep_their_places_for_its_correction():
    result = for_the_gate(marked(A) + UNREADABLE + MISFIT + marked(C))
    assert calls(result) == [A, C]
    assert [(each.attempt, each.arguments is None) for each in result.refusals] == [(True, True), (True, False)]


def test_a_misfit_that_the_model_has_put_right_needs_no_correction():
    result = for_the_gate(f"{MISFIT}\nSorry, I'll try again.\n{marked(B)}")
    assert (calls(result), [refusal.attempt for refusal in result.refusals]) == ([B], [False])


@pytest.mark.parametrize("first", [marked(A), MISFIT], ids=["call", "misfit"])
def test_each_call_after_an_invented_result_is_refused_for_that(first):
    result = for_the_gate(f"{first}\n<tool_response>ok</tool_response>\n{marked(C)}\n{UNKNOWN}")
    assert C not in calls(result)
    assert [(each.row, each.attempt) for each in result.refusals[-2:]] == [("after-invented-turn", False)] * 2


@pytest.mark.parametrize("write", [marked, bare])
@pytest.mark.parametrize(
    "token",
    ["<|im_start|>", "<|im_end|>", "<|eot_id|>", "<|endoftext|>", "</s>", "<end_of_turn>", "<｜end▁of▁sentence｜>"],
)
@pytest.mark.parametrize("space", ["", "\n"])
def test_a_stray_token_only_separates_calls(write, token, space):
    assert calls(scan(f"{write(A)}{space}{token}{space}{write(B)}")) == [A, B]


def test_the_items_of_a_list_of_calls_all_run_once_the_first_does():
    text = f"Here are the function calls:\n\n1. One file:\n{bare(A)}\n\n2. Another file:\n{bare(B)}"
    assert calls(scan(text, "Write x to a.py and b.py.")) == [A, B]


@pytest.mark.parametrize("gap", ["\n", "\nAnd once more.\n", "<|im_end|>\n<|im_start|>assistant\n"])
def test_equal_marked_calls_all_run(gap):
    assert calls(scan(gap.join([marked(A)] * 32) + marked(B))) == [A] * 32 + [B]


@pytest.mark.parametrize("writers", [(marked, bare), (bare, marked)], ids=["marked first", "marked last"])
def test_a_call_restated_without_its_marker_runs_once(writers):
    result = scan("\n\n".join(write(A) for write in writers))
    assert (calls(result), grounds(result)) == ([A], ["restated"])


@pytest.mark.parametrize("restated", [f"\n\n[{bare(A)}]", f"[{bare(A)}]", f"\n\n{bare(A)}"], ids=ascii)
def test_a_marker_with_no_closer_does_not_vouch_for_a_restatement(restated):
    assert calls(scan(f"[TOOL_CALLS][{bare(A)}, {bare(A)}]{restated}")) == [A, A]


@pytest.mark.parametrize(
    "question",
    [
        "Do you want this to run?",
        "Let me know if I should run this:",
        "Tell me whether to run this:",
        "Kan dit zo?",
        "これでよろしいですか。",
        "**Ready?**",
    ],
)
def test_a_question_just_before_an_unmarked_call_withholds_it(question):
    result = scan(f"{question}\n\n{bare(A)}", habit=frozenset({"json"}))
    assert [(refusal.row, refusal.attempt) for refusal in result.refusals] == [("withheld", False)]


@pytest.mark.parametrize(
    ("request_text", "habit", "is_attempt"),
    [("Resize it.", set(), True), ("Resize it.", {"engine"}, False), ("Give me that step as JSON.", set(), False)],
)
def test_json_that_names_no_tool_is_an_attempt_only_if_it_could_be_one(request_text, habit, is_attempt):
    [refusal] = scan(envelope("resize", width=100), request_text, habit=frozenset(habit)).refusals
    assert refusal.attempt == is_attempt
