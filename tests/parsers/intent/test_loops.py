"""A reply that repeats a call without end gives it once, and a stream can tell early."""

import pytest

from callmend.parsers import Context, Scanner
from tests.parsers.kit import TOOLS, calls, scan
from tests.parsers.syntaxes import SYNTAXES

MAIL = ("write_file", {"path": "a.txt", "content": "hello"})
READ = ("read", {"path": "b.txt"})


def stopped(text):
    """Stream until the loop is plain. Gives the scanner, and how much it took."""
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
