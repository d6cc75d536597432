"""A scripted Ollama whose template can be given one flaw after another."""

import json
from dataclasses import dataclass

from callmend.bench.doctor.visit import visiting
from callmend.settings import Settings

CALL = ("get_weather", {"city": "Paris"})


class Refusal(Exception):
    pass


@dataclass(frozen=True)
class ChatTemplate:
    """With no field set, it shows all of every task."""

    call: str = '<tool_call>{"name": "NAME", "arguments": ARGS}'
    generation: str = ""
    preamble: str = ""
    hides_tools: bool = False
    hides_tools_after_result: bool = False
    hides_results: bool = False
    hides_call_beside_text: bool = False
    gathers_system_messages: bool = False
    refuses_two_users: bool = False
    dumps_tools: bool = False

    def __call__(self, request):
        messages = request["messages"]
        roles = [message["role"] for message in messages]
        if self.refuses_two_users and "user user" in " ".join(roles):
            raise Refusal("roles must\nalternate")
        if self.gathers_system_messages:
            messages = sorted(messages, key=lambda message: message["role"] != "system")
        shows_tools = not (self.hides_tools or (self.hides_tools_after_result and "tool" in roles))
        tools = request.get("tools", []) if shows_tools else []
        parts = [self.preamble, *map(self._tool, tools), *map(self._turn, messages)]
        return "".join(parts) + "<|assistant|>" + self.generation

    def _tool(self, tool):
        function = tool["function"]
        return f"{{{function['description']} {{object <nil>}}}}\n" if self.dumps_tools else json.dumps(function) + "\n"

    def _turn(self, message):
        if message["role"] == "tool" and self.hides_results:
            return ""
        text = message["content"]
        calls = [] if text and self.hides_call_beside_text else message.get("tool_calls", [])
        for call in calls:
            function = call["function"]
            text += self.call.replace("NAME", function["name"]).replace("ARGS", json.dumps(function["arguments"]))
        return f"<|{message['role']}|>{text}<|end_of_turn|>\n"


def makes_the_call(exchange):
    exchange.say(calls=[CALL])


def as_ollama(engine, reply=makes_the_call, context=32768, **flaws):
    template = ChatTemplate(**flaws)

    def script(exchange):
        if not exchange.asked.get("_debug_render_only"):
            return reply(exchange)
        try:
            return exchange.json({"_debug_info": {"rendered_template": template(exchange.asked)}})
        except Refusal as refusal:
            return exchange.refuse(400, str(refusal))

    engine.script = script
    engine.answers("/api/version", {"version": "0.24.0"})
    engine.answers("/api/ps", {"models": [{"name": "m:latest", "context_length": context}]})


async def examine(engine, **settings):
    async with visiting(Settings(upstream=engine.url, **settings)) as doctor:
        return await doctor.examine("m")
