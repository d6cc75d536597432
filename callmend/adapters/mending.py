"""One choice of a reply, mended: text becomes calls, and the engine's own calls are fitted to their schemas."""

import logging
from dataclasses import dataclass, field, replace

from callmend.adapters.ask import Ask
from callmend.adapters.calls import new_id, tool_call, with_function
from callmend.adapters.edits import mend_edit
from callmend.adapters.history import name_of
from callmend.adapters.jsontext import Json, dig
from callmend.adapters.policy import Policy
from callmend.parsers import Call, Reason, Refusal, Result, Scanner, fit_call

log = logging.getLogger("callmend")


@dataclass(frozen=True)
class Said:
    """One choice, as the engine gave it."""

    content: str = ""
    reasoning: str = ""
    tool_calls: list[Json] = field(default_factory=list)
    finish_reason: str | None = "stop"

    @property
    def is_cut(self) -> bool:
        """Whether something other than the model ended it."""
        return self.finish_reason in ("length", "abort", "error", "content_filter", "repetition")


@dataclass(frozen=True)
class Mended:
    """One choice, as the client gets it. `tool_calls` is `calls` for the wire, and any that we could not mend."""

    content: str
    calls: tuple[Call, ...] = ()
    refusals: tuple[Refusal, ...] = ()
    dropped: str = ""
    tool_calls: list[Json] = field(default_factory=list)
    finish_reason: str | None = "stop"

    @classmethod
    def untouched(cls, said: Said) -> "Mended":
        return cls(said.content, tool_calls=said.tool_calls, finish_reason=said.finish_reason)


class Mender:
    """Fails open: after a fault of ours, the choice goes through as the engine gave it."""

    def __init__(self, ask: Ask) -> None:
        self._ask = ask
        self._scanner = Scanner(ask.context) if ask.wants_calls else None

    @property
    def is_working(self) -> bool:
        return self._scanner is not None

    def feed(self, text: str) -> str:
        """The text that is known to be prose by now."""
        try:
            return self._scanner.feed(text) if self._scanner else ""
        except Exception:
            log.exception("scanning failed, so the reply goes through unchanged")
            self._scanner = None
            return ""

    def finish(self, said: Said, trusts_text: bool = True) -> Mended:
        try:
            if self._scanner:
                drafts = "" if said.tool_calls else said.reasoning
                scanned = self._scanner.finish("length" if said.is_cut else "stop", drafts)
                return _mended(self._ask, said, scanned if trusts_text else Result(said.content))
        except Exception:
            log.exception("mending failed, so the reply goes through unchanged")
            self._scanner = None
        return Mended.untouched(said)


def mend(request: Json, said: Said, policy: Policy) -> Mended:
    """What the proxy makes of a whole choice, short of asking again."""
    mender = Mender(Ask(request, policy))
    mender.feed(said.content)
    return mender.finish(said)


def _mended(ask: Ask, said: Said, scanned: Result) -> Mended:
    fitted = [(_fitted(ask, said, call), call) for call in said.tool_calls]
    found = _in_text(ask, said, scanned, [verdict for verdict, _ in fitted if isinstance(verdict, Call)])
    refusals = (*found.refusals, *(verdict for verdict, _ in fitted if isinstance(verdict, Refusal)))

    going: list[tuple[Call | Refusal, Json]] = [(call, None) for call in found.calls]
    going += [pair for pair in fitted if isinstance(pair[0], Call) or pair[0].reason != Reason.CUT_OFF]
    was_cut = len(going) < len(found.calls) + len(fitted)
    going = [pair for pair in going if ask.allows(pair[0].name)] or going
    if ask.one_call:
        going = ([pair for pair in going if isinstance(pair[0], Call)] or going)[:1]
    if ask.policy.mend_edits:
        going = [(_with_edit_mended(ask, verdict), original) for verdict, original in going]

    calls = tuple(verdict for verdict, _ in going if isinstance(verdict, Call))
    tool_calls = [_for_the_wire(verdict, original) for verdict, original in going]
    finish_reason = "tool_calls" if going else "length" if was_cut else said.finish_reason
    return Mended(found.content, calls, refusals, found.dropped, tool_calls, finish_reason)


def _fitted(ask: Ask, said: Said, call: Json) -> Call | Refusal:
    may_be_cut = said.is_cut and call is said.tool_calls[-1]
    arguments = dig(call, "function", "arguments")
    verdict = fit_call(name_of(call), "" if arguments is None else arguments, ask.context, cut=may_be_cut)
    return _not_chosen(ask, verdict) if isinstance(verdict, Call) and not ask.allows(verdict.name) else verdict


def _in_text(ask: Ask, said: Said, scanned: Result, engine_calls: list[Call]) -> Result:
    """The calls in the text that count."""
    if not scanned.calls:
        return scanned
    allowed = [call for call in scanned.calls if ask.allows(call.name)]
    refusals = (*scanned.refusals, *(_not_chosen(ask, call) for call in scanned.calls if not ask.allows(call.name)))
    # Beside calls that the engine parsed, an unmarked one is the model talking about them.
    is_talk = said.tool_calls and not all(call.marked for call in allowed)
    if is_talk or not allowed:
        return Result(said.content, refusals=refusals)
    made = [(call.name, call.arguments) for call in engine_calls]
    return replace(scanned, calls=tuple(c for c in allowed if (c.name, c.arguments) not in made), refusals=refusals)


def _not_chosen(ask: Ask, call: Call) -> Refusal:
    detail = f"This turn allows only {', '.join(map(name_of, ask.allowed_tools()))}, not {call.name}."
    return Refusal(call.name, call.rule, Reason.UNKNOWN_TOOL, detail, call.span, attempt=True)


def _with_edit_mended(ask: Ask, verdict: Call | Refusal) -> Call | Refusal:
    return (isinstance(verdict, Call) and mend_edit(verdict, ask.tools, ask.messages)) or verdict


def _for_the_wire(verdict: Call | Refusal, original: Json) -> Json:
    if isinstance(verdict, Refusal) or (original and not verdict.repairs):
        return original
    if original:
        return with_function(original, name=verdict.name, arguments=verdict.arguments)
    return {"index": 0} | tool_call(new_id(), verdict.name, verdict.arguments)
