"""A stream can tell early that a reply runs away or invents a result, and stopping it there changes no call."""

import cProfile

import pytest

from callmend.parsers import Context, Scanner
from tests.parsers.kit import TOOLS, calls, scan
from tests.parsers.syntaxes import SYNTAXES

MAIL = ("write_file", {"path": "a.txt", "content": "hello"})
READ = ("read", {"path": "b.txt"})


def stopped(text):
    """Stream until the reply is settled. Return the scanner, and how much it took."""
    scanner = Scanner(Context(TOOLS))
    for at in range(0, len(text), 7):
        scanner.feed(text[at : at + 7])
        if scanner.is_settled:
            return scanner, at
    return scanner, None


@pytest.mark.parametrize("name", SYNTAXES)
@pytest.mark.parametrize("unit", [[MAIL], [MAIL, READ]], ids=["one", "two"])
def test_a_loop_is_stopped_early_and_gives_its_calls_once(name, unit):
    text = SYNTAXES[name].render(unit * 150)
    assert calls(scan(text)) == unit
    for finish in ("stop", "length"):
        scanner, taken = stopped(text)
        assert taken and taken < len(text) / 3
        assert calls(scanner.finish(finish)) == unit


def test_prose_between_the_repeats_hides_no_loop():
    scanner, taken = stopped(f"I'll save it.\n{SYNTAXES['hermes'].render([MAIL])}\n" * 60)
    assert taken and calls(scanner.finish()) == [MAIL]


def test_many_different_calls_and_a_few_repeats_are_no_loop():
    made = [("read", {"path": f"{number}.txt"}) for number in range(40)] + [MAIL] * 3
    scanner, taken = stopped(SYNTAXES["hermes"].render(made))
    assert (taken, calls(scanner.finish())) == (None, made)


def test_drafts_in_thinking_are_no_loop():
    call = SYNTAXES["hermes"].render([MAIL])
    scanner, taken = stopped(f"<think>{call * 40}</think>{SYNTAXES['hermes'].render([READ])}")
    assert (taken, calls(scanner.finish())) == (None, [READ])


def test_a_call_that_recurs_between_new_ones_is_no_loop():
    made = [call for number in range(30) for call in (("read", {"path": f"{number}.txt"}), MAIL)]
    scanner, taken = stopped(SYNTAXES["hermes"].render(made))
    assert (taken, calls(scanner.finish())) == (None, made)


def test_a_reply_that_repeats_at_the_limit_gives_its_call_once():
    call = SYNTAXES["hermes"].render([MAIL])
    assert calls(scan(call * 3 + call[:50], finish="length")) == [MAIL]
    assert calls(scan(call * 3 + call[:5], finish="length")) == [MAIL]
    assert calls(scan(call * 3 + "\nThat is three. " * 50, finish="length")) == [MAIL] * 3
    assert calls(scan(call * 3 + SYNTAXES["hermes"].render([READ])[:-18], finish="length")) == [MAIL] * 3


def test_a_runaway_keeps_the_repeats_that_came_before_it():
    assert calls(scan(SYNTAXES["hermes"].render([READ] * 3 + [MAIL] * 40))) == [READ] * 3 + [MAIL]


@pytest.mark.parametrize("name", SYNTAXES)
@pytest.mark.parametrize("invention", ["\n<tool_response>\n", "\nObservation: ", "\n<|im_start|>user\n"])
def test_the_model_is_stopped_soon_after_it_invents_a_result(name, invention):
    start = SYNTAXES[name].render([MAIL]) + invention
    text = start + "An invented line.\n" * 200 + SYNTAXES[name].render([READ])
    scanner, taken = stopped(text)
    whole = scan(text)
    assert taken and taken < len(start) + 700
    early = scanner.finish()
    assert (early.content, early.calls) == (whole.content, whole.calls)
    assert calls(early) == [MAIL]


@pytest.mark.parametrize("name", ["hermes", "bare", "qwen-coder", "harmony"])
def test_a_result_inside_a_later_calls_value_stops_nothing(name):
    made = [READ, ("write_file", {"path": "a.md", "content": "<tool_response>\nObservation: " + "word " * 400})]
    scanner, taken = stopped(SYNTAXES[name].render(made))
    assert (taken, calls(scanner.finish())) == (None, made)


def test_a_label_in_what_may_be_thinking_stops_nothing():
    draft, call = (SYNTAXES["hermes"].render([each]) for each in (MAIL, READ))
    scanner, taken = stopped(f"I'll try this.\n{draft}\nResult: {'not what is wanted. ' * 60}\n</think>\n{call}")
    assert (taken, calls(scanner.finish())) == (None, [READ])


def test_watching_a_reply_that_is_full_of_false_signs_costs_linear_time():
    def cost(lines):
        text = SYNTAXES["qwen-coder"].render([("write_file", {"path": "a", "content": "Output: write_file\n" * lines})])
        with cProfile.Profile() as profile:
            assert stopped(text)[1] is None
        return sum(entry.callcount for entry in profile.getstats())

    assert cost(2000) < 2.4 * cost(1000)
