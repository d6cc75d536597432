"""The form of prompt in which a call stands between tags, and an answer is plain words."""

from dataclasses import dataclass

from callmend.adapters.jsontext import Json
from callmend.adapters.request import ChatRequest
from callmend.adapters.rewrite.prompt import Form, as_json

_INSTRUCTIONS = """\
You are a helpful assistant with access to these {noun}s, whose signatures stand within <{noun}s></{noun}s> XML tags:
<{noun}s>
{tools}
</{noun}s>

To call a {noun}, return a JSON object with its name and arguments within <{noun}_call></{noun}_call> XML tags:
<{noun}_call>
{{"name": <function-name>, "arguments": <args-json-object>}}
</{noun}_call>
If none of the listed {noun}s does what the user asks, do not call one: answer in plain words."""


@dataclass(frozen=True)
class Tagged(Form):
    noun: str

    def instructions(self, request: ChatRequest) -> str:
        return _INSTRUCTIONS.format(noun=self.noun, tools="\n".join(map(as_json, request.tools)))

    def said(self, request: ChatRequest, text: str, calls: list[Json]) -> str:
        written = "\n".join(self._between("call", as_json(call)) for call in calls)
        return "\n\n".join(filter(None, [text, written]))

    def result(self, name: str, text: str) -> str:
        return self._between("response", text)

    def stops(self, request: ChatRequest) -> list[str]:
        """A small model writes a second call at once, with a guess for the first one's result, or loops on the tag."""
        opening, closing = f"<{self.noun}_call>", f"</{self.noun}_call>"
        second_call = [] if request.asks_for_several else [f"{closing}\n{opening}", f"{closing}\n\n{opening}"]
        return [*second_call, f"{opening}\n" * 4]

    def _between(self, kind: str, text: str) -> str:
        return f"<{self.noun}_{kind}>\n{text}\n</{self.noun}_{kind}>"


# Many models were trained on this one. An engine's own parser may consume it, though, even in a request without tools.
FAMILIAR = Tagged("tool")
UNPARSED = Tagged("function")
