"""A message's content: its text, the answer after its thinking, and whether it says anything at all."""

import json
import re
from collections.abc import Iterator

from ..results import Json
from ..syntax.builtin import THOUGHT_ENDS, THOUGHT_STARTS

_END = f"(?:{'|'.join(THOUGHT_ENDS)})"
_THOUGHT = re.compile(rf"\s*(?:{'|'.join(THOUGHT_STARTS)}).*?(?:{_END}|\Z)", re.DOTALL)
# The prompt may hold the opening tag. A closing tag in the middle of a sentence is only spoken of.
_LONE_END = re.compile(rf"\n{_END}|{_END}(?=[\n<{{\[])")
_FRAME_WORD = r"(?<=\|>) ?(?:assistant|analysis|commentary|final|response|message|think|tools?)(?=\s*(?:<|\Z))"
_ONLY_MARKUP = re.compile(rf"(?:{_FRAME_WORD}|\s|<[^<>\n]{{1,40}}>|\[/[A-Z_]{{1,40}}\]|◁/think▷)*+")
_FRAMES = re.compile(
    r"""
      (?: <\|content_thinking\|> | <\|channel\|>\ ?analysis\ ?<\|message\|> | \ ?to=self<\|message\|> )
      (?:(?!<\|e).)*                                                    # a thought, up to a token such as <|end|>
    | <\|channel>thought .*? (?:<channel\|>\s*|\Z)                      # Gemma's thought
    | <\|open\|>think<\|sep\|> .*? (?:<\|close\|>think<\|sep\|>|\Z)
    | <\|(?:START_THINKING|inner_prefix)\|> .*? (?:<\|(?:END_THINKING|inner_suffix)\|>|\Z)
    | <\|im_start\|>\w+\n?                                              # <|im_start|>assistant
    | \Aall\n                                                           # functionary's recipient of prose
    | <\|(?:start|channel|open|close)\|>\ ?\w+\ ?                       # <|channel|>final
    | \ ?to=user
    | <\|\w+\|>                                                         # any other special token
    """,
    re.VERBOSE | re.DOTALL,
)
_MARKERS = re.compile(
    r"""
    (?: \s*
        (?: <[|｜][^<>\n]{0,60}>?                            # <|tool_call_end|>
          | </?[\w:｜]{0,30}(?:call|function)\w*[|=]?>?      # </tool_call>
          | \[TOOL_CALLS\]
        )
    ){1,8} \s*
    """,
    re.VERBOSE,
)
# The model has begun to write the tool's result, or the user's next turn.
INVENTED_TURN = re.compile(
    r"""
      <[|｜]?(?:\w{1,20}:)?(?:start_)?(?:(?:tool|function)[_▁ ]?)?(?:response|result|output|observation)s?
      (?:[_▁]begin)?(?:[|｜]?>|\ \w+=)                                   # <tool_response>
    | (?:<\|im_start\|>|<\|start(?:_header_id)?\|>|<start_of_turn>)
      \s?(?:user|tool|ipython|system|functions)                         # <|im_start|>user
    | <[|｜]?(?:user|human)[|｜]?>                                        # <|user|>
    | \[(?:INST|TOOL_RESULTS?|[A-Z -]{0,40}USER[A-Z ]{0,20})\b          # [TOOL_RESULTS]
    | <jupyter_
    | ```(?:tool_)?(?:outputs?|results?|response)\b                     # ```tool_output
    | ^(?:user|human|tool|system)\r?$                                   # a role whose token the engine removed
    | <returncode>
    | ^[ \t#*\[]{0,40}(?:(?:tool|function)[ _])?
      (?:observation|output|result|response|user|human|instruction|question)s?\**[:\]]      # Observation:
    """,
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)


def text_of(content: Json, with_data: bool = False) -> str:
    """Return the text of a string or a list of parts. `with_data` adds, as JSON, what is neither text nor an image."""
    if isinstance(content, str):
        return content
    texts = []
    if not isinstance(content, list):
        content = [content] if with_data else []
    for part in content:
        if isinstance(part, dict) and isinstance(part.get("text"), str):
            texts.append(part["text"])
        elif with_data and part and not _is_image(part):
            texts.append(part if isinstance(part, str) else dumped(part))
    return "\n".join(texts)


def _is_image(part: Json) -> bool:
    return isinstance(part, dict) and "image" in str(part.get("type"))


def dumped(value: Json) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, default=str)
    except (ValueError, TypeError, RecursionError):
        return ""


def leaves(value: Json) -> Iterator[tuple[str, Json]]:
    """Yield the strings, numbers and constants in a value, each with the key above it."""
    stack = [("", value)]
    while stack:
        key, item = stack.pop()
        if isinstance(item, dict):
            stack += reversed(item.items())
        elif isinstance(item, list):
            stack += [(key, each) for each in reversed(item)]
        else:
            yield key, item


def answer_in(content: str) -> str:
    """Return the content, stripped, without any thinking that the engine left in it."""
    if thought := _THOUGHT.match(content):
        return content[thought.end() :].strip()
    return _LONE_END.split(content)[-1].strip()


def is_only_markup(text: str, start: int = 0) -> bool:
    """Whether the text from `start` on is nothing but tags, special tokens with their channel words, and space."""
    return _ONLY_MARKUP.fullmatch(text, start) is not None


def unframed(content: str) -> str:
    """Return a series of messages without their frames, and without those that are thinking."""
    return _FRAMES.sub("", content)


def is_stray_marker(text: str) -> bool:
    """Whether the text is only what an engine leaves of the markers around a call that it has parsed."""
    return len(text) < 500 and _MARKERS.fullmatch(text) is not None
