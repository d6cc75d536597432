"""A small chat template, which can be given the faults that real ones have, and engines that render with it."""

import json
import re
from dataclasses import dataclass

from tests.support.engine import OLLAMA


class Refusal(Exception):
    pass


@dataclass(frozen=True)
class Template:
    """With the defaults, it shows everything. Call it with a request to get the prompt."""

    tools: str = "first"  # or "never", "dumped", "beside the last message", "beside the last user message"
    calls: str = "always"  # or "never", "without text", "in place of text", "only the first"
    system: str = "in place"  # or "never", "only the first", "at the top", "beside the last message"
    shows_results: bool = True
    closes_last_turn: bool = False
    refuses: str | None = None  # a pattern over the initials of the roles, with "A" for a turn with two calls
    refuses_long_ids: bool = False

    def __call__(self, request):
        messages = request["messages"]
        self._check(messages)
        last_user = max((at for at, message in enumerate(messages) if message["role"] == "user"), default=-1)
        tools = f"<tools>{json.dumps(request['tools'])}</tools>" if request.get("tools") else ""
        system = "".join(message["content"] for message in messages if message["role"] == "system")
        prompt = {"first": tools, "dumped": tools + "<nil>"}.get(self.tools, "")
        if self.system == "at the top":
            prompt += system
        for at, message in enumerate(messages):
            is_last = at == len(messages) - 1
            if at == last_user and self.tools == "beside the last user message":
                prompt += tools
            if at == last_user and is_last and self.tools == "beside the last message":
                prompt += tools
            if at == last_user and is_last and self.system == "beside the last message":
                prompt += system
            if self._shows(message["role"], at):
                prompt += f"<{message['role']}>{self._body(message, shows_thought=at > last_user)}</turn>"
        if messages[-1]["role"] == "assistant":
            return prompt if self.closes_last_turn else prompt.removesuffix("</turn>")
        if messages[-1]["role"] == "system" and self.system == "at the top":
            return prompt
        return prompt + "<assistant>"

    def _check(self, messages):
        initials = "".join("A" if len(m.get("tool_calls", ())) > 1 else m["role"][0] for m in messages)
        if self.refuses and re.search(self.refuses, initials):
            raise Refusal("These roles are not supported.")
        if self.refuses_long_ids and any(len(message.get("tool_call_id", "")) > 9 for message in messages):
            raise Refusal("An id must have nine characters.")

    def _shows(self, role, at):
        if role == "system":
            return self.system == "in place" or (self.system == "only the first" and at == 0)
        return role in ("user", "assistant") or (role == "tool" and self.shows_results)

    def _body(self, message, shows_thought):
        text = message.get("content") or ""
        thought = message.get("reasoning_content") or message.get("thinking") or ""
        calls = [call["function"] for call in message.get("tool_calls", ())]
        if self.calls == "never" or (self.calls == "without text" and text):
            calls = []
        if self.calls == "only the first":
            calls = calls[:1]
        if self.calls == "in place of text" and calls:
            text = ""
        return (thought if shows_thought else "") + text + "".join(map(_written, calls))


def _written(function):
    arguments = function["arguments"]
    return f"<do>{function['name']} {arguments if isinstance(arguments, str) else json.dumps(arguments)}</do>"


def as_llama_server(engine, template, model_path="m.gguf"):
    """Make the engine a llama-server with this template. Returns the list of requests that it renders."""
    rendered = []

    def apply(exchange):
        rendered.append(exchange.asked)
        try:
            return exchange.json({"prompt": template(exchange.asked)})
        except Refusal as refusal:
            return exchange.refuse(500, str(refusal))

    engine.answers("/props", {"chat_template": "...", "model_path": model_path})
    engine.routes["/apply-template"] = apply
    return rendered


def as_ollama(engine, template):
    """Make the engine an Ollama with this template. Returns the list of requests that it renders."""
    rendered = []

    def chat(exchange):
        if not exchange.asked.get("_debug_render_only"):
            return engine.script(exchange)
        rendered.append(exchange.asked)
        try:
            return exchange.json({"_debug_info": {"rendered_template": template(exchange.asked)}})
        except Refusal as refusal:
            return exchange.refuse(500, str(refusal))

    engine.answers("/api/version", {"version": "0.24.0"})
    engine.routes[OLLAMA] = chat
    return rendered
