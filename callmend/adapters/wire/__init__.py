"""The wire formats that callmend speaks to engines: JSON, messages, calls, events and errors."""

from callmend.adapters.wire.base import TEXT_ENDS, EngineApi, Event, Usage
from callmend.adapters.wire.chat import ChatEngineApi
from callmend.adapters.wire.chat_over_ollama import ChatOverOllama
from callmend.adapters.wire.failure import Failure
from callmend.adapters.wire.ollama import OllamaEngineApi

CHAT = ChatEngineApi()
OLLAMA = OllamaEngineApi()

__all__ = ["CHAT", "OLLAMA", "TEXT_ENDS", "ChatOverOllama", "EngineApi", "Event", "Failure", "Usage"]
