"""A file of labelled cases, whose labels can be read and set."""

import io
import json
from pathlib import Path

from callmend.adapters.wire.jsontext import Json
from callmend.bench.traces.formats.own import is_case
from callmend.bench.traces.records import read_records
from callmend.bench.traces.reply import Record
from callmend.files import UserError, read_text, write_text
from callmend.turn.gate import decide
from callmend.turn.values import Output, Request
from callmend.turn.values.policy import Policy


def read_cases(path: Path) -> list[dict[str, Json]]:
    """Read a file of cases. Every line must be one, or saving the file again would lose it."""
    if path.suffix.lower() == ".gz":
        raise UserError(f"{path} would be saved again as plain text. Unpack it first.")
    text = read_text(path)
    cases = []
    for item in read_records(io.StringIO(), str(path), len(text), text):
        if not isinstance(item, Record):
            raise UserError(f"{item.where}: {item.cause}. Mend or remove that line.")
        if not is_case(item.value):
            raise UserError(f"{item.where} is no labelled case. The extract command makes cases of a trace.")
        cases.append(item.value)
    return cases


def case_line(case: Json) -> str:
    """Write a case as a line. A lone surrogate becomes an escape, since UTF-8 cannot hold it."""
    return json.dumps(case, ensure_ascii=False).encode(errors="backslashreplace").decode() + "\n"


def write_cases(path: Path, cases: list[dict[str, Json]]) -> None:
    write_text(path, "".join(map(case_line, cases)))


def calls_in(written: str, tools: Json) -> list[Json]:
    """Read calls that a user typed, in any syntax of the built-in rules. They must fit the case's tools."""
    read = decide(Request({"tools": tools}, Policy()), Output(written))
    if read.refusals or not read.calls or read.dropped.strip() or read.content.strip():
        names = ", ".join(str(tool.get("function", tool).get("name")) for tool in tools if isinstance(tool, dict))
        cause = " ".join(refusal.detail for refusal in read.refusals[:1]) or f"The case's tools are: {names or 'none'}."
        raise UserError(f"""Cannot read {written} as a call, such as get_weather(city="Paris"). {cause}""")
    return [{"name": call.name, "arguments": call.arguments} for call in read.calls]
