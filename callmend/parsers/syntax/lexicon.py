"""One regular expression for everything that can begin a call, in two forms: for whole and for unfinished text."""

import re
from collections.abc import Iterable
from enum import Enum, auto
from functools import cached_property, lru_cache

from . import builtin
from .grammars import NAME
from .reading import Rule

_LONGEST_RUN = 120
_PIECE = re.compile(
    r"""
      (?P<kept> \(\?<[!=](?:\\.|\[(?:\\.|[^\]])*\]|[^)])*\) | \(\?i?: | \| )    # a look-behind, (?: or |
    | (?P<group> \((?:\?P<\w+>|(?!\?)) )                                        # the start of a capture
    | (?P<unsupported> \(\? | [$^] | \\[bBAZ1-9] )                              # a flag, an anchor or a reference
    | (?P<atom> \[\^?\]?(?:\\.|[^\]])*\] | \\x.. | \\u.... | \\. | . )          # [a-z], an escape or a character
      (?P<count> [*+?] | \{\d*,?\d*\} )?
      (?P<mode> [+?]? )                                                         # possessive or lazy
    """,
    re.VERBOSE | re.DOTALL,
)
_SEVERAL = re.compile(r"\{(?![01]?[,}])")
_STARTS_WITH_NAME = re.compile(r"(?:\(\?<!.*?\))?" + re.escape(f"(?P<name>{NAME})"))
_STARTS_WITH_WORD = re.compile(
    r"(?:\(\?<[!=].*?\)|\(\?P<\w+>|\(\?i?:|\()*(?:\\[wd]|\w|\[[^\]]*(?:a-z|A-Z|\\w))", re.ASCII
)


class Token(Enum):
    """What a token means that is no head of a call. `builtin` has the patterns of each kind."""

    LEAD_IN = auto()
    ASSIGNMENT = auto()
    FENCE = auto()
    THOUGHT_START = auto()
    THOUGHT_END = auto()
    FRAME = auto()


def rewritten(pattern: str, partial: bool) -> str:
    """Rewrite a pattern without captures and with every repeat bounded, so that a search stays linear.

    With `partial`, each atom also matches the end of the text. A match that reaches the end then means "more text
    is needed", and any other outcome is the one that the whole text will give.
    """

    def rewrite(piece: re.Match[str]) -> str:
        if piece["unsupported"]:
            raise re.error(f"{piece[0]!r} is not supported: use no anchors, look-ahead, flags or back-references")
        if not piece["atom"]:
            return piece["kept"] or "(?:"
        count = piece["count"] or ""
        bounded = {"*": f"{{0,{_LONGEST_RUN}}}", "+": f"{{1,{_LONGEST_RUN}}}"}.get(count, count)
        atom = piece["atom"] + bounded + piece["mode"]
        if partial and _SEVERAL.match(count) and piece["atom"] != ")":
            return rf"(?:{atom}|{piece['atom']}{{0,{_LONGEST_RUN}}}\Z)"
        optional = piece["atom"] == ")" or count in ("*", "?") or not piece.start()
        return rf"(?:{atom}|\Z)" if partial and not optional else atom

    return _PIECE.sub(rewrite, pattern)


def _any(patterns: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.ASCII)


class Lexicon:
    """The tokens of a set of rules. Where several match at one place, the first listed wins."""

    def __init__(self, rules: tuple[Rule, ...]) -> None:
        self._rules: dict[str, list[Rule]] = {}
        for rule in rules:
            self._rules.setdefault(rule.head, []).append(rule)
        wrappers = [wrapper for rule in rules for wrapper in rule.wrappers if not wrapper.startswith("```")]
        tokens: dict[str, Token | str] = {builtin.FENCE: Token.FENCE}
        tokens |= dict.fromkeys(builtin.THOUGHT_STARTS, Token.THOUGHT_START)
        tokens |= dict.fromkeys(builtin.THOUGHT_ENDS, Token.THOUGHT_END)
        tokens |= dict.fromkeys(builtin.FRAME_STARTS, Token.FRAME)
        for head, sharing in self._rules.items():
            is_own_marker = all(rule.marked and not rule.wrappers for rule in sharing)
            if is_own_marker:  # it must win over a wrapper that begins the same way
                tokens[head] = head
        tokens |= dict.fromkeys((*builtin.LEAD_INS, *wrappers), Token.LEAD_IN)
        tokens |= {head: head for head in self._rules}
        tokens |= dict.fromkeys(builtin.PUNCTUATION, Token.LEAD_IN)
        # Tokens that begin with any word come last, so that a fixed keyword wins over a tool's name.
        self.named_heads = [head for head in self._rules if _STARTS_WITH_NAME.match(head)]
        self._keywords = [p for p in tokens if _STARTS_WITH_WORD.match(p) and p not in self.named_heads]
        self._names = [*self.named_heads, builtin.ASSIGNMENT]
        self._signs = [pattern for pattern in tokens if pattern not in self._keywords + self._names]
        tokens[builtin.ASSIGNMENT] = Token.ASSIGNMENT
        self.meanings = [tokens[pattern] for pattern in self._signs + self._keywords + self._names]
        self.heads = {head: re.compile(head, re.ASCII) for head in self._rules}
        self._wrappers = {rule.name: _any(rule.wrappers) for rule in rules if rule.wrappers}
        closers = "|".join([*(rule.closer for rule in rules if rule.closer), *builtin.CLOSERS])
        self.closers = re.compile(rf"(?:\s{{0,200}}(?:{closers})){{0,24}}")

    @cached_property
    def whole(self) -> re.Pattern[str]:
        return self._compiled(partial=False)

    @cached_property
    def partial(self) -> re.Pattern[str]:
        return self._compiled(partial=True)

    @cached_property
    def keyword(self) -> re.Pattern[str]:
        """Matches where a token begins, or may begin, with a fixed word."""
        return _any(rewritten(pattern, partial=True) for pattern in self._keywords)

    def _compiled(self, partial: bool) -> re.Pattern[str]:
        """Join all tokens into one pattern. Each ends in an empty group, whose number gives its meaning."""
        signs, keywords, names = (
            "|".join(f"{rewritten(pattern, partial)}()" for pattern in kind)
            for kind in (self._signs, self._keywords, self._names)
        )
        prose = r"[A-Za-z]++,? [a-z]++[ ,.][a-z ]"  # the look-aheads only skip most prose quickly
        words = rf"(?<![\w-])(?=\w)(?:{keywords}|(?!{prose})(?:{names}))"
        return re.compile(rf"(?=[^\w\s])(?:{signs})|{words}", re.ASCII)

    def rule(self, head: str, markup: str) -> Rule | None:
        """Return the rule for a head, given the markup in and before it."""
        for rule in self._rules[head]:
            if not rule.wrappers or self._wrappers[rule.name].search(markup):
                return rule
        return None


@lru_cache(maxsize=16)
def lexicon_of(rules: tuple[Rule, ...]) -> Lexicon:
    return Lexicon(rules)
