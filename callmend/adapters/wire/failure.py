"""An error for the client, and the little that is read from an engine's own words."""

import re
from dataclasses import dataclass

from callmend.adapters.wire.jsontext import dig, object_in

OVERFLOW_CODE = "context_length_exceeded"

_QUOTED_OUTPUT = re.compile(r"Failed to parse input at pos \d+: (.*)|tool call: raw='(.*)', err=", re.DOTALL)
_TOO_MUCH = r"(?:exceed|too[ ](?:long|large|many|big)|(?:long|great|larg)er[ ]than|more[ ]than|overflow|not[ ]fit)"
_CONTEXT = r"(?:context|model[ _]len|n_ctx|(?:allowed|sequence|input|prompt)[ ]length|token[ ]limit)"
_OVERFLOW = re.compile(
    rf"""
      {_TOO_MUCH}.{{0,80}}{_CONTEXT}                  # exceeds the available context size
    | {_CONTEXT}(?!\ deadline).{{0,80}}{_TOO_MUCH}    # context length exceeded
    | maximum\ context | context\ is\ full
    | (?:prompt|input)\ (?:is\ |was\ )?too\ long      # prompt is too long
    | prompt\ has\ \d+\ tokens | too\ many\ (?:input\ )?tokens
    | n_keep | keep\ the\ first\ \d                   # LM Studio: Trying to keep the first 9000 tokens
    """,
    re.IGNORECASE | re.VERBOSE,
)


@dataclass(eq=False)
class Failure(Exception):
    """`raw` is the engine's own body, where the error is the engine's."""

    status: int
    message: str
    raw: bytes | None = None

    @classmethod
    def of_engine(cls, status: int, raw: bytes) -> "Failure":
        body = object_in(raw)
        places = (dig(body, "error", "message"), dig(body, "error"), dig(body, "message"), dig(body, "detail"))
        message = next((text for text in places if isinstance(text, str)), raw.decode(errors="replace"))
        return cls(status, message or f"the engine answered with HTTP {status}", raw)

    @property
    def model_output(self) -> str:
        """Return what the engine quotes of a reply that it could not parse."""
        found = _QUOTED_OUTPUT.search(self.message)
        if not found:
            return ""
        return found[1] or found[2] or ""

    @property
    def is_overflow(self) -> bool:
        """Say whether the prompt does not fit the model's context."""
        if self.status in (401, 403, 429) or self.model_output:
            return False
        return bool(_OVERFLOW.search(self.message)) or OVERFLOW_CODE.encode() in (self.raw or b"")
