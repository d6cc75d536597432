"""The APIs that clients speak. Each either is the engine's own, or is translated to and from Chat Completions."""

from callmend.adapters.clients.anthropic import Messages
from callmend.adapters.clients.base import ChatPassThrough, ClientApi, OllamaPassThrough
from callmend.adapters.clients.ollama import OllamaOverChat
from callmend.adapters.clients.responses import Responses

__all__ = ["ChatPassThrough", "ClientApi", "Messages", "OllamaOverChat", "OllamaPassThrough", "Responses"]
