"""The APIs that clients speak. Each either is the engine's own, or is translated to and from Chat Completions."""

from callmend.adapters.dialects.anthropic import Messages
from callmend.adapters.dialects.base import Dialect, OllamaAsIs, OpenAIAsIs
from callmend.adapters.dialects.ollama import OllamaOverChat
from callmend.adapters.dialects.responses import Responses

__all__ = ["Dialect", "Messages", "OllamaAsIs", "OllamaOverChat", "OpenAIAsIs", "Responses"]
