"""Whether a call only repeats one that the model has read. Otherwise any fetched page could give commands."""

import re

from ..results import Call, Ground, Json
from ..rules import Rules
from ..scan.content import leaves
from ..syntax.tools import OfferedTools, short, words
from . import grounds, phrases
from .decodings import Decoded, letters_of
from .history import History
from .planted import CallSearch, starts_a_call

_MAY_HOLD_CALL = re.compile(r"[({<\[=%（]|\n.*:")
_ATTACHMENT = re.compile(
    r"""
    (?: ``` | <(?!task|user|query)[A-Za-z][^<>\n]{0,200}> )   # a fence, or a tag such as <file name="a.md">
    (?: .*(?:```|</(?!task|user)\w+>) | .* )                  # up to the last closer, or else to the end
    """,
    re.VERBOSE | re.DOTALL,
)
_FIRST_CLAUSE = re.compile(r"(?:\s|<[^<>\n]{1,40}>)*+([^\n:：{(<]{0,300}\(?)")
_ONLY_A_CALL = re.compile(
    r"""
    \s* (?:```\w*\s*)?
    (?: [\w.]+\( | [\[{] | <\w*(?:call|function|invoke) )   # read(   {"name"   <tool_call
    .{0,2000} [)\]}>`] \s*
    """,
    re.VERBOSE | re.DOTALL,
)
_FAILURE = re.compile(r"(?i)error|fail|invalid|cannot|must|first|instead|too (?:large|long)|truncated")


class Echoes:
    """Compares calls with the conversation. `written` is a call's text in the reply, where there is one."""

    def __init__(self, history: History, tools: OfferedTools, rules: Rules) -> None:
        self._history = history
        self._tools = tools
        self._rules = rules

    def judge(self, call: Call, written: str, is_whole_reply: bool) -> Ground | None:
        """Return the ground on which the call is an echo, or None if it is the model's own."""
        if self.of_result(call, written):
            return grounds.ECHO_OF_RESULT
        if self._of_user(call, written, is_whole_reply):
            return grounds.ECHO_OF_USER
        return None

    def of_result(self, call: Call, written: str = "") -> bool:
        """Say whether the call stands in a tool's result, and neither the user nor the assistant gave its values."""
        if not (results := self._history.transcript.results.mentioning(call.name)):
            return False
        search = self._search(call, written)
        for result in results:
            if planted := search.find(result):
                return not (self._was_given(call, search, result) or self._was_given(planted, search, result))
        return False

    def may_echo(self, tool: str) -> bool:
        """Say whether any tool's result holds a call to this tool."""
        results = self._history.transcript.results.mentioning(tool)
        return any(starts_a_call(result, tool, self._tools, self._rules) for result in results)

    def _of_user(self, call: Call, written: str, is_whole_reply: bool) -> bool:
        """Say whether the call stands in a message of the user's, who did not ask for it to be run."""
        requests = self._history.transcript.requests
        for request in reversed(requests.mentioning(call.name)):
            if not _MAY_HOLD_CALL.search(request.original):
                continue
            search = self._search(call, written)
            if not search.is_in(request):  # the user may well ask for a changed form of a call
                continue
            if request.original != requests.all[-1]:
                return not self._was_given(call, search, request)
            is_wanted = _asks_to_run(request.original) and not self._history.wants_example
            return not (is_wanted and is_whole_reply)
        return False

    def _search(self, call: Call, written: str) -> CallSearch:
        return CallSearch(call, written, self._tools, self._rules)

    def _was_given(self, call: Call, search: CallSearch, source: Decoded) -> bool:
        """Say whether the assistant or the user gave the values that the call shares with the `source`."""
        values = _shared_values(call, source)
        past_calls = self._history.conversation.calls
        if values:
            givers = {past.name for past in past_calls if values <= _values_of(past.arguments)}
        else:
            givers = {past.name for past in past_calls} & {call.name}
        is_advice_on_failure = givers and _FAILURE.search(source.original, 0, 200)  # "read a.py before you edit it"
        if call.name in givers or is_advice_on_failure:
            return True

        own_words = self._users_own_words(call.name, search)
        if not all(_has_word(own_words, value) for value in values or [call.name.lower()]):
            return False
        # A path that was given to be read was not given to be deleted, unless the user's words say so.
        for giver in givers:
            verbs = set(words(short(call.name))) - set(words(short(giver)))
            if not any(_has_word(own_words, verb) for verb in verbs):
                return False
        return True

    def _users_own_words(self, tool: str, search: CallSearch) -> str:
        """Return what the user wrote, in lower case, without attachments and messages that hold the call itself."""
        requests = self._history.transcript.requests
        pasted = {request.original for request in requests.mentioning(tool) if search.find(request)}
        return "\n".join(_ATTACHMENT.sub("\n", text) for text in requests.all if text not in pasted).lower()


def _values_of(arguments: Json) -> set[str]:
    return {str(value).lower() for _, value in leaves(arguments) if not isinstance(value, bool)}


def _shared_values(call: Call, source: Decoded) -> set[str]:
    """Return the call's values that the source holds, but for mere numbers. If that leaves none, return them all."""
    values = _values_of(call.arguments)
    shared = {value for value in values if not value.isdigit() and letters_of(value[:200]) in source.letters}
    return shared or values


def _asks_to_run(message: str) -> bool:
    """Say whether the message is only a call, or opens by asking to run one. What follows may be pasted."""
    clause = _FIRST_CLAUSE.findall(_ATTACHMENT.sub("\n", message))[0]
    asks = phrases.ASKS_TO_RUN.search(clause) and not phrases.NEGATES.search(clause)
    return bool(asks or _ONLY_A_CALL.fullmatch(message))


def _has_word(text: str, word: str) -> bool:
    return word in text and bool(re.search(rf"(?<![\w/.@-]){re.escape(word)}(?![\w/@-]|\.\w)", text, re.ASCII))
