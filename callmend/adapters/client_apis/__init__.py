"""The APIs that clients speak. Each either is the engine's own, or is translated to and from Chat Completions."""

from callmend.adapters.client_apis.anthropic import Messages
from callmend.adapters.client_apis.base import ChatPassThrough, ClientApi, OllamaPassThrough
from callmend.adapters.client_apis.ollama import OllamaOverChat
from callmend.adapters.client_apis.responses import Responses

__all__ = ["ChatPassThrough", "ClientApi", "Messages", "OllamaOverChat", "OllamaPassThrough", "Responses"]
