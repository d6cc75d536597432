"""The folder of a run: one line for each finished episode, and its turns as a recording."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from pydantic import TypeAdapter

from callmend.adapters.wire.jsontext import Json, dig, dumps, loads, object_in
from callmend.files import UserError, private, read_text, write_text
from callmend.outputs import EVAL_RESULTS, RECORDING, check_output


class EpisodeKey(NamedTuple):
    """What tells the episodes of a run apart."""

    model: str
    arm: str
    suite: str
    item: str
    trial: int


@dataclass(frozen=True)
class EpisodeResult:
    """How one episode went. `digest` stands for the item's content, so that a changed item is run again."""

    model: str
    arm: str
    suite: str
    item: str
    trial: int
    toolset: str
    digest: str
    passed: bool
    fault: str | None
    steps: int
    tool_errors: int
    forbidden_calls: int
    requests: int
    prompt_tokens: int
    completion_tokens: int
    longest_prompt: int
    cut_replies: int
    seconds: float
    asked: dict[str, Any]
    used: dict[str, Any]

    @property
    def key(self) -> EpisodeKey:
        return EpisodeKey(self.model, self.arm, self.suite, self.item, self.trial)


_RESULT = TypeAdapter(EpisodeResult)


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.turns = path / "turns"
        self._file = path / "results.jsonl"
        check_output("--out", self._file, EVAL_RESULTS)
        self.results: dict[EpisodeKey, EpisodeResult] = {}
        text = read_text(self._file) if self._file.exists() else ""
        self._ends_mid_line = bool(text) and not text.endswith("\n")
        for line in text.split("\n"):
            try:
                result = _RESULT.validate_python(loads(line.encode()))
            except ValueError:
                continue  # cut short by a crash, so that episode is run again
            self.results[result.key] = result

    def recording(self, key: EpisodeKey) -> Path:
        return self.turns / quote(key.model, safe="") / key.arm / key.suite / f"{key.item}.{key.trial}.jsonl"

    def records(self, key: EpisodeKey) -> list[Json]:
        """Read the recorded turns of a finished episode."""
        path = self.recording(key)
        records = [object_in(line) for line in read_text(path).split("\n") if line.strip()]
        is_whole = len(records) == self.results[key].steps
        if not (is_whole and all(dig(record, "request", "messages") for record in records)):
            raise UserError(f"{path} is damaged. Delete it and run the same command, which repeats that episode.")
        return records

    def holds(self, key: EpisodeKey, digest: str) -> bool:
        return key in self.results and self.results[key].digest == digest and self.recording(key).exists()

    def add(self, result: EpisodeResult, records: list[Json]) -> None:
        """Write an episode's recording and then its result, which marks the episode as finished."""
        recording = self.recording(result.key)
        check_output("--out", recording, RECORDING)
        try:
            recording.parent.mkdir(parents=True, exist_ok=True)
            write_text(recording, *(dumps(record).decode() + "\n" for record in records))
            with open(self._file, "ab", opener=private) as file:
                if self._ends_mid_line:
                    file.write(b"\n")
                file.write(dumps(vars(result)) + b"\n")
        except OSError as error:
            raise UserError(f"Cannot write to {self.path}: {error.strerror}. Choose a folder with --out.") from error
        self._ends_mid_line = False
        self.results[result.key] = result
