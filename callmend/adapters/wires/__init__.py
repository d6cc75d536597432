"""The two APIs that callmend speaks to engines."""

from callmend.adapters.wires.base import Failure, Frame, Usage, Wire
from callmend.adapters.wires.chat import ChatWire
from callmend.adapters.wires.ollama import OllamaWire

CHAT = ChatWire()
OLLAMA = OllamaWire()

__all__ = ["CHAT", "OLLAMA", "Failure", "Frame", "Usage", "Wire"]
