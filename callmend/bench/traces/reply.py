"""What every trace is read into."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from callmend.adapters.jsontext import Json
from callmend.adapters.response.repair import RawChoice

UNSTATED = "unstated"


class Record(NamedTuple):
    """One JSON object of a trace. Records with the same `group` stood in the same array."""

    value: Json
    where: str
    group: int | str = 0


class Problem(NamedTuple):
    """A line, or the rest of a file, that was skipped."""

    where: str
    cause: str


@dataclass(slots=True)
class TraceReply:
    """One reply of a model, with the request that it answers. A trace without schemas has no `tools` in `request`."""

    where: str
    request: dict[str, Json]
    raw: RawChoice
    model: str = UNSTATED
    category: str = UNSTATED
    run: str = UNSTATED
    file: str = ""
    error: str = ""
    seconds: float | None = None
    time: float | None = None  # in seconds since 1970
    ran: Sequence[Json] = ()  # a harness's calls that came before this, its final text
    offered: Sequence[str] = ()  # tools that are known by name only
    expected_tools: Sequence[str] = ()
    label: Json = None  # `expected` of a labelled case
    sent: Sequence[Json] | None = None  # the calls that the proxy made of it when it was recorded
