"""The two APIs that callmend speaks to engines."""

from callmend.adapters.engine_apis.base import EngineApi, Failure, Frame, Usage
from callmend.adapters.engine_apis.chat import ChatEngineApi
from callmend.adapters.engine_apis.ollama import OllamaEngineApi

CHAT = ChatEngineApi()
OLLAMA = OllamaEngineApi()

__all__ = ["CHAT", "OLLAMA", "EngineApi", "Failure", "Frame", "Usage"]
