"""The speed and memory of `callmend replay` on one large file: one job, two jobs, and another checkout side by side.

usage: python -m benchmarks.replay [--against CHECKOUT] [--replies N] [FILE...]

The files are JSON Lines, plain or gzipped; the default is the bundled samples. CHECKOUT is run with this Python.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from callmend.bench.samples import SAMPLES
from callmend.files import read_text

ROOT = Path(__file__).parents[1]
ROUNDS = 3


class Run(NamedTuple):
    """The cost of one whole command, start-up included. The memory is that of its largest process."""

    seconds: float
    cpu_seconds: float
    megabytes: float
    replies: int


def measure(checkout: Path, trace: Path, *options: str) -> Run:
    command = [sys.executable, "-c", "from callmend.cli import main; main()", "replay", str(trace), "--json", *options]
    began = time.perf_counter()
    with subprocess.Popen(command, cwd=checkout, stdout=subprocess.PIPE) as run:
        assert run.stdout
        printed = run.stdout.read()
        usage = os.wait4(run.pid, 0)[2]
    seconds = time.perf_counter() - began
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)  # macOS counts bytes, Linux KB
    return Run(seconds, usage.ru_utime + usage.ru_stime, megabytes, json.loads(printed)["replies"])


def write(trace: Path, paths: list[Path], replies: int) -> None:
    """Write a trace of lines from all over the files."""
    child = os.fork()  # a measured command's peak memory starts from this process's, which must stay small
    if not child:
        lines = [line + "\n" for path in paths for line in read_text(path).split("\n") if line]
        lines *= math.ceil(replies / len(lines))
        with trace.open("w", encoding="utf-8") as file:
            file.writelines(lines[position * len(lines) // replies] for position in range(replies))
        os._exit(0)
    os.waitpid(child, 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path, default=list(SAMPLES.values()))
    parser.add_argument("--against", type=Path)
    parser.add_argument("--replies", type=int, default=13_000)
    given = parser.parse_args()
    ways = {"One job": (ROOT, "--jobs", "1"), "Two jobs": (ROOT, "--jobs", "2")}
    if given.against:
        ways["The other checkout"] = (given.against,)

    with tempfile.TemporaryDirectory() as folder:
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = folder
        for checkout, *_ in ways.values():  # so that no timed run has to compile
            measure(checkout, SAMPLES["lab"])
        trace = Path(folder, "trace.jsonl")
        write(trace, given.files, given.replies)
        rounds = [[measure(checkout, trace, *options) for checkout, *options in ways.values()] for _ in range(ROUNDS)]
        runs = {name: sorted(each)[ROUNDS // 2] for name, *each in zip(ways, *rounds, strict=True)}
        write(trace, given.files, given.replies * 5)
        runs["Two jobs, five times the input"] = measure(ROOT, trace, "--jobs", "2")

    print("| Run | Replies | Seconds | CPU s | Replies a second | Peak MB |\n|---|---|---|---|---|---|")
    for name, (seconds, cpu, megabytes, replies) in runs.items():
        print(f"| {name} | {replies:,} | {seconds:.1f} | {cpu:.1f} | {replies / seconds:,.0f} | {megabytes:.0f} |")
    one = runs["One job"]
    print(f"\nTwo jobs are {one.seconds / runs['Two jobs'].seconds:.2f} times as fast as one.")
    if other := runs.get("The other checkout"):
        by_clock = other.seconds / one.seconds
        by_cpu = other.cpu_seconds / one.cpu_seconds
        print(f"One job is {by_clock:.2f} times as fast as {given.against}, and {by_cpu:.2f} times by CPU time.")


if __name__ == "__main__":
    main()
