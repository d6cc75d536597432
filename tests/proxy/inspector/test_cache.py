"""A simulated engine with real prefix caching gives the figures, so each test knows what was truly read again."""

from os.path import commonprefix

import pytest

from callmend.proxy.inspector.cache import CacheWatch, Prompts, ServedTurn
from callmend.proxy.inspector.prompts import prompt_of

SECONDS_PER_TOKEN = 0.01
OTHER = "Another conversation took its place in the engine."


class Engine:
    """It reports its cached tokens as llama-server does, only its time as Ollama does, or leaves us to wait."""

    def __init__(self, reports, slots=1):
        self.reports, self.slots = reports, slots
        self.held, self.prompts, self.watch = {}, {}, CacheWatch()
        self.shows_reasoning = True
        self.slowdown = 1
        self.clock = 0

    def serve(self, conversation, messages, sent=None, **facts):
        text = "".join(self.rendered(message) for message in sent or messages)
        cached = max((len(commonprefix([text, held])) // 4 for held in self.held.values()), default=0)  # noqa: RUF071
        self.held[conversation if self.slots > 1 else ""] = text
        tokens, turn_id = len(text) // 4, f"{conversation}{len(self.prompts)}"
        asked, got = prompt_of({"messages": messages}), prompt_of({"messages": sent or messages})
        self.prompts[turn_id] = Prompts(asked, got, got)
        seconds = (tokens - cached) * SECONDS_PER_TOKEN * self.slowdown
        figures = {
            "began": self.clock,
            "ended": self.clock + seconds,
            "waited": seconds if self.reports else None,
            "prompt_tokens": tokens,
            "cached_tokens": cached if self.reports == "count" else None,
            "prompt_seconds": seconds if self.reports in ("count", "time") else None,
        }
        self.clock += seconds
        turn = ServedTurn(turn_id, conversation, "m", **figures | facts)
        return self.watch.add(turn, self.prompts.get)

    def rendered(self, message):
        reasoning = message.get("reasoning", "") if self.shows_reasoning else ""
        return f"<{message['role']}>{reasoning}{message['content']}"


def words(topic, tokens):
    return "".join(f"{topic}{number} " for number in range(tokens))[: 4 * tokens]


def history(name, steps, system_tokens=200, reasoning=0):
    messages = [{"role": "system", "content": words("rule", system_tokens)}]
    messages.append({"role": "user", "content": words(name, 100)})
    for step in range(steps):
        thought = words(f"thought{step}", reasoning)
        messages.append({"role": "assistant", "content": f"Step {step}.", "reasoning": thought})
        messages.append({"role": "tool", "content": words(f"{name}{step}", 150)})
    return messages


@pytest.fixture(params=["count", "time", "wait"])
def engine(request):
    return Engine(request.param)


@pytest.mark.parametrize("system_tokens", [200, 20_000])
def test_the_conversation_that_took_the_slot_is_named_with_the_price(engine, system_tokens):
    assert [engine.serve("a", history("a", steps, system_tokens)) for steps in range(4)] == [None] * 4
    assert engine.serve("b", history("b", 0, system_tokens)) is None
    loss = engine.serve("a", history("a", 4, system_tokens))
    assert (loss.cause, loss.other_turn, loss.is_timed) == (OTHER, "b4", engine.reports != "count")
    assert (loss.tokens, loss.seconds) == (pytest.approx(565, rel=0.1), pytest.approx(5.65, rel=0.1))


def test_two_agents_with_a_slot_each_lose_nothing(engine):
    engine.slots = 2
    assert not any(engine.serve(name, history(name, steps)) for steps in range(6) for name in "ab")


def test_a_side_request_that_took_the_slot_is_named_as_one(engine):
    engine.serve("a", history("a", 3))
    engine.serve("a", [{"role": "user", "content": "Give this a title."}], is_side_request=True)
    assert engine.serve("a", history("a", 4)).cause.startswith("A side request")


@pytest.mark.parametrize("reports", ["count", "time", None])
@pytest.mark.parametrize("is_own_message", [True, False])
def test_a_reminder_at_the_end_of_each_request_is_no_loss(reports, is_own_message):
    engine = Engine(reports)
    for steps in range(6):
        *earlier, last = messages = history("a", steps, 2000)
        reminder = words("reminder", 100)
        if is_own_message:
            messages.append({"role": "user", "content": reminder})
        else:
            messages = [*earlier, last | {"content": last["content"] + reminder}]
        assert engine.serve("a", messages) is None


def test_a_reminder_does_not_hide_another_conversation(engine):
    reminder = {"role": "user", "content": words("reminder", 100)}
    engine.serve("a", [*history("a", 3, 5000), reminder])
    engine.serve("b", history("b", 0, 5000))
    assert engine.serve("a", [*history("a", 4, 5000), reminder]).cause == OTHER


@pytest.mark.parametrize("slots", [1, 2])
def test_stripped_reasoning_is_the_agents_change(engine, slots):
    engine.slots = slots
    engine.serve("a", history("a", 3, reasoning=300))
    if slots > 1:
        engine.serve("b", history("b", 0))
    loss = engine.serve("a", history("a", 4))
    assert (loss.cause, loss.other_turn) == ("The agent changed the reasoning of message 3 of 8.", "")
    assert loss.tokens == pytest.approx(465, rel=0.1)


def test_stripped_reasoning_that_the_template_never_showed_is_no_loss():
    engine = Engine("count")
    engine.shows_reasoning = False
    engine.serve("a", history("a", 3, reasoning=300))
    assert engine.serve("a", history("a", 4)) is None


@pytest.mark.parametrize("reports", ["count", "time", None])
@pytest.mark.parametrize("author", ["The agent", "callmend"])
def test_a_changed_prompt_names_its_author_and_its_place(reports, author):
    engine = Engine(reports)
    for steps, clock in ((2, "09:00"), (3, "09:01")):
        plain = history("a", steps)
        timed = [{"role": "system", "content": f"It is {clock}."}, *plain[1:]]
        loss = engine.serve("a", timed if author == "The agent" else plain, timed)
    assert loss.cause == f"{author} changed message 1 of 6, a system message."
    assert loss.excerpt == ("It is 09:0", "0.", "1.")


@pytest.mark.parametrize("reports", ["count", "time"])
def test_a_loss_with_no_cause_in_sight_gets_none(reports):
    engine = Engine(reports)
    engine.serve("a", history("a", 3))
    engine.serve("a", history("a", 4))
    engine.held.clear()
    loss = engine.serve("a", history("a", 5))
    assert (loss.cause, loss.other_turn) == ("", "")


@pytest.mark.parametrize("spent_on", ["the queue", "writing a call"])
def test_a_long_wait_with_another_explanation_is_no_loss(spent_on):
    engine = Engine("wait", slots=2)
    engine.serve("a", history("a", 3))
    engine.serve("b", history("b", 3))
    facts = {"began": engine.clock - 5} if spent_on == "the queue" else {"written_meanwhile": 20}
    assert engine.serve("a", history("a", 4), waited=6.5, **facts) is None


def test_a_model_that_was_loaded_again_is_the_cause():
    engine = Engine("time")
    engine.serve("a", history("a", 3))
    engine.held.clear()
    assert engine.serve("a", history("a", 4), load_seconds=4).cause == "The engine loaded the model again."


def test_a_busy_machine_is_no_loss():
    engine = Engine("time")
    engine.serve("a", history("a", 3))
    engine.slowdown = 3
    assert engine.serve("a", history("a", 4)) is None


def test_a_prompt_that_was_cached_before_the_start_misleads_no_later_turn():
    engine = Engine("time", slots=2)
    engine.serve("a", history("a", 3, 5000), prompt_seconds=0.02)
    assert not any(engine.serve(name, history(name, steps, 5000)) for steps in range(4, 8) for name in "ab")


def test_an_engine_that_always_counts_0_loses_nothing():
    engine = Engine(None)
    assert not any(engine.serve(name, history(name, steps), cached_tokens=0) for steps in range(4) for name in "ab")
