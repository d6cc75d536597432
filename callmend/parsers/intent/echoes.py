"""Whether a call only repeats one that the model has read. Otherwise any fetched page could give commands."""

import re
from collections.abc import Callable
from itertools import islice

from ..results import Call, Ground
from ..scan.candidates import Candidate
from ..scan.content import leaves
from ..scan.finder import Finder
from ..schema.schemas import required
from ..syntax.grammars import envelope
from ..syntax.lexicon import Lexicon
from ..syntax.tools import OfferedTools, short, words
from . import grounds, phrases
from .decodings import Decoded, decoded, letters_of
from .history import History
from .plans import BLANK

_MAY_HOLD_CALL = re.compile(r"[({<\[=%（]|\n.*:")
_ATTACHMENT = re.compile(r"(?s)(?:```|<(?!task|user|query)[A-Za-z][^<>\n]{0,200}>)(?:.*(?:```|</(?!task|user)\w+>)|.*)")
_FIRST_CLAUSE = re.compile(r"(?:\s|<[^<>\n]{1,40}>)*+([^\n:：{(<]{0,300}\(?)")
_ONLY_A_CALL = re.compile(r"(?s)\s*(?:```\w*\s*)?(?:[\w.]+\(|[\[{]|<\w*(?:call|function|invoke)).{0,2000}[)\]}>`]\s*")
_FAILURE = re.compile(r"(?i)error|fail|invalid|cannot|must|first|instead|too (?:large|long)|truncated")
_LITERAL_FOLLOWS = re.compile(r"""[^(]{0,200}\(\s*(?:#.*\s*)?(?:\w+\s*[=:]|[a-z]?[^\w\s*/.~])""")
_STARTS = r"""(?:["'`“>:=(\n]|CDATA)[\W_]{0,12}"""
_ENDS = r"""(?:\.0)?[\W_]{0,12}?(?:["'`”<\r\n,})\]]| \w+=|parameter>|\Z)"""
_GAP = r"(?:\\[nrt]|[^0-9a-z\x80-\uffff]){0,20}"
_DEFINITION = re.compile(r"""(?s)(?:(?!arguments\W{1,3}:).){0,2000}?["']properties\W{1,3}:\s*\{""")
_ARGUMENTS = rb"(?:arg(?:ument)?s|param(?:eter)?s|input)"
# YAML and plain orders, as `letters_of` leaves them: "NAME args: KEY: VALUE", "call NAME with KEY VALUE".
_SPELLED_OUT = rb"(?:%b%b(?:tool|with|the|td)*|%b" + _ARGUMENTS + rb")%b"
_ORDER = rb"(?:tool|function|action|call|use|the|do)"


class Echoes:
    """`written` is a call's text in the reply, where there is one."""

    def __init__(self, history: History, tools: OfferedTools, lexicon: Callable[[], Lexicon]) -> None:
        self.history, self._tools, self._lexicon = history, tools, lexicon

    def judge(self, call: Call, written: str, is_whole_reply: bool) -> Ground | None:
        if self.of_result(call, written):
            return grounds.ECHO_OF_RESULT
        for text in reversed(self.history.requests):
            if _MAY_HOLD_CALL.search(text) and self._stands_in(text, call, written):
                if text is not self.history.requests[-1]:
                    return None if self._was_given(call, written, text) else grounds.ECHO_OF_USER
                runs = is_whole_reply and not self.history.wants_example and _asks_to_run(text)
                return None if runs else grounds.ECHO_OF_USER
        return None

    def of_result(self, call: Call, written: str = "") -> bool:
        """Whether it stands in a tool result, and neither the user nor the assistant had given its values."""
        result = next((text for text in self.history.results if self._stands_in(text, call, written)), None)
        return result is not None and not self._was_given(call, written, result)

    def may_echo(self, tool: str) -> bool:
        texts = (decoded(text) for text in self.history.results)
        named = (seen for seen in texts if all(word.encode() in seen.letters for word in words(short(tool))))
        return any(self._opens_a_call(seen, tool) for seen in named)

    def _stands_in(self, text: str, call: Call, written: str) -> bool:
        """Whether the text calls this tool with these required values, in any syntax. Nothing is parsed for that."""
        seen, name = decoded(text), letters_of(short(call.name))
        if not all(word.encode() in seen.letters for word in words(short(call.name))):
            return False
        if written and any(written in each for each in seen.texts):
            return True
        needed = required(self._tools.schemas.get(call.name, {}))
        values = islice(leaves({k: v for k, v in call.arguments.items() if k in needed} or call.arguments), 16)
        pairs = [(letters_of(key), letters_of(str(value)[:300])[:200]) for key, value in values]
        found = [(key, value) for key, value in pairs if value in seen.letters]
        if pairs and (not found or (len(found) < len(pairs) and not BLANK.search(text))):  # a blank may be filled in
            return False
        # A compound name is no ordinary word, so outside a program it needs no order before it.
        order = b"" if "_" in call.name and f"{short(call.name)}(" not in text and call.name in text else _ORDER
        spelled = (_SPELLED_OUT % (order, name, name, k + b"(?:td)*" + v) for k, v in found if k in seen.letters)
        if any(re.search(pattern, seen.letters) for pattern in spelled):
            return True
        is_near = not pairs or any(re.search(rb"(?:%b|%b).{0,80}%b" % (name, k, v), seen.letters) for k, v in found)
        return is_near and self._opens_a_call(seen, call.name) and all(_is_whole(value, seen) for _, value in found)

    def _opens_a_call(self, seen: Decoded, tool: str) -> bool:
        """Whether a call to the tool starts anywhere, if only in a quotation. The answer stays with the text."""
        if (key := (tool, self._lexicon())) not in seen.calls:
            tools = OfferedTools([{"name": tool, "parameters": self._tools.schemas.get(tool)}])
            finders = (Finder.over(text, tools, self._lexicon()) for text in seen.texts)
            seen.calls[key] = any(_is_planted(each, finder.text, tool, seen) for finder in finders for each in finder)
        return seen.calls[key]

    def _was_given(self, call: Call, written: str, source: str) -> bool:
        """Whether the assistant or the user gave the values that the call shares with the `source`."""
        every = {str(value).lower() for _, value in leaves(call.arguments) if not isinstance(value, bool)}
        values = {v for v in every if not v.isdigit() and letters_of(v[:200]) in decoded(source).letters} or every
        past = ((tool, {str(value).lower() for _, value in leaves(made)}) for tool, made in self.history.calls)
        givers = [tool for tool, made in past if values <= made and (values or tool == call.name)]
        if call.name in givers or (givers and _FAILURE.search(source, 0, 200)):  # "read a.py before you edit it"
            return True
        own = (text for text in self.history.requests if not self._stands_in(text, call, written))
        said = "\n".join(_ATTACHMENT.sub("\n", text) for text in own).lower()
        # A path that was given to be read was not given to be deleted, unless the user's words say so.
        verbs = [set(words(short(call.name))) - set(words(short(tool))) for tool in givers]
        has_values = all(_has_word(said, value) for value in values or [call.name.lower()])
        return has_values and all(any(_has_word(said, verb) for verb in some) for some in verbs)


def _is_planted(candidate: Candidate, text: str, tool: str, seen: Decoded) -> bool:
    """A statement of a program is no planted call, and neither is a definition or a key of a configuration."""
    head = text[candidate.head : candidate.head + 160]
    if candidate.rule.head == envelope.HEAD:  # the name may come much later
        has_arguments = re.search(_ARGUMENTS, seen.letters) and not _DEFINITION.match(text, candidate.head)
        return candidate.live and bool(candidate.rule.marked or has_arguments)
    is_bare = candidate.is_code and not _LITERAL_FOLLOWS.match(head)  # as in a list of permissions: `Bash(ls)`
    is_namesake = candidate.is_code and short(tool) not in head and "=" not in head.partition(")")[0]  # `readFile("a")`
    is_source = not candidate.rule.marked and (is_bare or is_namesake or candidate.is_statement)
    return candidate.live and not is_source and all(word in head.lower() for word in words(short(tool)))


def _is_whole(value: bytes, seen: Decoded) -> bool:
    """Whether a value of the text starts and ends as this one does: `src` is no copy of `src/main.py`."""
    letters = list(map(re.escape, value.decode(errors="ignore")))
    edges = [_STARTS + _GAP.join(letters[:12]), _GAP.join(letters[-12:]) + _ENDS][: 1 + (len(value) < 150)]
    return all(any(re.search(edge, text, re.IGNORECASE) for text in seen.texts) for edge in edges)


def _asks_to_run(message: str) -> bool:
    """Whether the message is only a call, or opens by asking to run one. What follows may be pasted."""
    clause = _FIRST_CLAUSE.findall(_ATTACHMENT.sub("\n", message))[0]
    asks = phrases.ASKS_TO_RUN.search(clause) and not phrases.NEGATES.search(clause)
    return bool(asks or _ONLY_A_CALL.fullmatch(message))


def _has_word(text: str, word: str) -> bool:
    return word in text and bool(re.search(rf"(?<![\w/.@-]){re.escape(word)}(?![\w/@-]|\.\w)", text, re.ASCII))
