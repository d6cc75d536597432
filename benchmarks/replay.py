"""The speed and memory of `callmend replay`, on some traces and on ten times as much.

usage: python -m benchmarks.replay [FILE...]     JSON Lines, plain or gzipped; the default is the bundled samples
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from callmend.bench.samples import SAMPLES
from callmend.files import read_text

ROUNDS = {1: 3, 10: 1}  # by copies of the input: a long run is its own average


def measure(trace: Path) -> tuple[int, float, float]:
    """Replies, CPU seconds and peak megabytes of the whole command, start-up and page included."""
    command = [sys.executable, "-c", "from callmend.cli import main; main()", "replay", str(trace), "--json"]
    with subprocess.Popen(
        [*command, "--html", f"{trace}.html"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as run:
        assert run.stdout
        replies = json.load(run.stdout)["replies"]
        usage = os.wait4(run.pid, 0)[2]
    return replies, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def write(trace: Path, paths: list[Path], copies: int) -> None:
    """In a process of its own, since a child's peak memory starts from its parent's."""
    if not (child := os.fork()):
        text = "\n".join(map(read_text, paths)) + "\n"
        with trace.open("w", encoding="utf-8") as file:
            file.writelines([text] * copies)
        os._exit(0)
    os.waitpid(child, 0)


def main() -> None:
    paths = [Path(word) for word in sys.argv[1:]] or list(SAMPLES.values())
    print("| Input | Replies | CPU s | Replies a second | Peak MB |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for copies, rounds in ROUNDS.items():
            write(trace := Path(folder, "trace.jsonl"), paths, copies)
            replies, seconds, memory = sorted(measure(trace) for _ in range(rounds))[rounds // 2]
            print(f"| {copies}x | {replies:,} | {seconds:.1f} | {replies / seconds:,.0f} | {memory:.0f} |", flush=True)


if __name__ == "__main__":
    main()
