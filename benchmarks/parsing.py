"""What the parser costs: on prose, on typical replies, and on replies and results built to be slow.

usage: python benchmarks/parsing.py     Exits with 1 if four times the text takes more than eight times as long.
"""

import json
import re
import sys
import time

from callmend import Rules, Stream
from callmend.bench.samples import SAMPLES, sample_cases

SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}, "content": {"type": "string"}}}
TOOLS = [{"name": name, "parameters": SCHEMA} for name in ("write_file", "get_weather")]
PROSE = "The harbour stays open until late, and the ferry (weather allowing) leaves at nine. "
LOOPS = ["{", "[", "(", " ", "\n", "a", "a.", "'", "`", "<", "<a>", "```\n", "<tool_call>", "<function=", '{"name": ']
LOOPS += ["write_file(", "\nwrite_file(", "\nwrite_file()", 'write_file(path="a"b', '<tool_call>{"a"b</tool_call>']
LOOPS += ["<function=write_file><parameter=path>a", "</parameter>", "<write_file><path>", "I'll run write_file(path='"]
OPENERS = ["x ", "<function=write_file><parameter=path>", "<write_file><path>", '{"name": "write_file", "arguments": ']
ESCAPES = ["\\", "%", "&", "&#9", "<span ", "\n1 ", '""a', "\u200b", "write_file path='a.txt' "]
CALL = "write_file(path='a.txt')"


def after_reading(page):
    """Make a conversation whose result holds the call's name and value, so that the page has to be parsed."""
    return [{"role": "tool", "content": f"write_file a.txt {page}"}]


def chunked(text):
    return [text[at : at + 64] for at in range(0, len(text), 64)]


def seconds(chunks, tools=TOOLS, messages=()):
    start = time.thread_time()
    stream = Stream(tools, messages)
    for chunk in chunks:
        stream.feed(chunk)
    stream.finish()
    return time.thread_time() - start


def best(*arguments):
    return min(seconds(*arguments) for _ in range(3))


def main():
    tokens = re.findall(r" ?\w+| ?\S", PROSE * 500)
    print(f"prose: {best(tokens) / len(tokens) * 1e6:.1f} µs a token")
    cases = [case for name in SAMPLES for case in sample_cases(name)]
    times = sorted(best([case["output"]], case["tools"], case["messages"]) for case in cases)
    print(f"a sample reply, whole: median {times[len(times) // 2] * 1e6:.0f} µs")
    for lines in (5_000, 50_000):
        call = json.dumps({"name": "write_file", "arguments": {"content": 'print("{x}", [1])\n' * lines}})[:-2] + ",}}"
        print(f"one argument of {len(call) // 1000} KB with a trailing comma: {best(chunked(call)) * 1e3:.0f} ms")

    samples = [rule.sample for rule in Rules.builtin().known]
    loops = [(opener, unit) for opener in OPENERS for unit in LOOPS]
    loops += [("", unit) for sample in samples for unit in (sample, sample.partition("Paris")[0])]
    rows = []
    for opener, unit in loops:
        small, large = (seconds(chunked(opener + unit * (length // len(unit)))) for length in (25_000, 100_000))
        rows.append((large, large / max(small, 0.005), opener + unit))
    for unit in LOOPS + ESCAPES + samples:
        small, large = (seconds([CALL], TOOLS, after_reading(unit * (n // len(unit)))) for n in (25_000, 100_000))
        rows.append((large, large / max(small, 0.005), f"a result: {unit}"))
    for large, growth, text in {*sorted(rows)[-3:], *(row for row in rows if row[1] > 8)}:
        print(f"100 KB of {text!r}: {large:.2f} s, {growth:.1f} times the time for 25 KB")
    return int(any(growth > 8 for _, growth, _ in rows))


if __name__ == "__main__":
    sys.exit(main())
