"""Facts about a reply, under the many spellings that people give them."""

import json
import math
import re
from datetime import datetime
from functools import lru_cache

from callmend.adapters.wire.jsontext import Json, dig
from callmend.bench.traces.reply import UNSTATED

MODEL = ("model", "modelname", "modelid", "modelinfo", "llm")
CATEGORY = ("category", "suite", "kind", "cat", "tasktype", "testtype", "benchmark")
RUN = ("run", "runid", "runname", "trial")
ERROR = ("error", "err", "errormessage", "errormsg", "exception")
TOOLS = ("tools", "functions", "availabletools", "offeredtools")
_TIME = ("timestamp", "time", "createdat", "created", "datetime", "date")
_YEAR_2001 = 1e9
_YEAR_2286 = 1e10
_LATENCY = ("latency", "elapsed", "duration", "wall", "walltime", "elapsedtime", "responsetime")
_SECONDS_PER_UNIT = {
    **{name + unit: 1e-3 for name in (*_LATENCY, "time", "") for unit in ("ms", "millis")},
    **{name + unit: 1.0 for name in (*_LATENCY, "time", "") for unit in ("seconds", "secs", "sec", "s")},
    **dict.fromkeys(_LATENCY, 1.0),
    "totalduration": 1e-9,  # Ollama's
}
LATENCY = tuple(_SECONDS_PER_UNIT)


@lru_cache(maxsize=1024)
def folded(key: str) -> str:
    return re.sub(r"[\s_()-]", "", key).lower()


@lru_cache(maxsize=256)
def _folded(keys: tuple[str, ...]) -> list[str]:
    return list(map(folded, keys))


class Fields:
    """The fields of some objects, named without case or separators. An earlier object overrides a later one."""

    def __init__(self, *sources: Json) -> None:
        self._values: dict[str, Json] = {}
        for source in sources:
            if isinstance(source, dict):
                values = dict(zip(_folded(tuple(source)), source.values(), strict=True))
                if self._values:
                    values = self._values | values | {k: v for k, v in self._values.items() if v is not None}
                self._values = values

    def has(self, *names: str) -> bool:
        return not self._values.keys().isdisjoint(names)

    def get(self, *names: str) -> Json:
        for name in names:
            if (value := self._values.get(name)) is not None:
                return value
        return None

    def name(self, *names: str) -> str:
        value = self.get(*names)
        if isinstance(value, dict):
            value = value.get("id") or value.get("name")
        return (str(value).strip() if isinstance(value, (str, int, float)) else "") or UNSTATED

    def id(self) -> str:
        value = self.get("id", "taskid", "caseid", "testid")
        return str(value) if isinstance(value, str | int) else ""

    def error(self) -> str:
        if not (error := self.get(*ERROR)):
            return ""
        text = dig(error, "message") or dig(error, "data", "message") or error
        return text.strip() if isinstance(text, str) else json.dumps(text, ensure_ascii=False)

    def seconds(self) -> float | None:
        for name, value in self._values.items():
            if name in _SECONDS_PER_UNIT and not isinstance(value, bool):
                try:
                    seconds = float(value) * _SECONDS_PER_UNIT[name]
                except (TypeError, ValueError, OverflowError):
                    continue
                if 0 <= seconds < math.inf:
                    return seconds
        return None

    def time(self) -> float | None:
        """Read the time from ISO 8601, or from seconds or milliseconds since 1970."""
        value = self.get(*_TIME)
        value = value.get("created") if isinstance(value, dict) else value
        if isinstance(value, int | float):
            return next((value / unit for unit in (1, 1000) if _YEAR_2001 * unit < value < _YEAR_2286 * unit), None)
        try:
            return datetime.fromisoformat(value).timestamp() if isinstance(value, str) else None
        except (ValueError, OverflowError, OSError):
            return None

    def shared(self) -> dict[str, Json]:
        """Return the fields that hold for every reply inside this object, as its error and its time do not."""
        return {name: self._values[name] for name in (*MODEL, *CATEGORY, *RUN, *TOOLS) if name in self._values}

    def facts(self) -> dict[str, Json]:
        """Return keyword arguments for a `TraceReply`."""
        names = {"model": self.name(*MODEL), "category": self.name(*CATEGORY), "run": self.name(*RUN)}
        return names | {"error": self.error(), "seconds": self.seconds(), "time": self.time()}
