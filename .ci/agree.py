"""Replay must give a black-box check's figures, and a recording of that check must replay to the calls that were sent.

Usage: agree.py CHECK CASES..., where CHECK is the checking script.
"""

import json
import re
import subprocess
import sys
import tempfile

CALLMEND = ".venv/bin/callmend"


def replay(*paths):
    return json.loads(subprocess.check_output([CALLMEND, "replay", *paths, "--json"]))


def passes(*files):
    """By file, how many cases pass in replay, and of how many."""
    by_file = replay(*files)["labels"]["by_file"]
    return {file: (found["passed"]["count"], found["passed"]["of"]) for file, found in by_file.items()}


def main(check, *files):
    with tempfile.TemporaryDirectory() as folder:
        start = f"{CALLMEND} serve --upstream {{upstream}} --port {{port}} --record {folder}/turns.jsonl"
        printed = subprocess.check_output([sys.executable, "-B", check, *files, "--start", start], text=True)
        recorded = replay(f"{folder}/turns.jsonl")["recorded"]
    checked = {file: (int(n), int(of)) for file, n, of in re.findall(r"^(\S+): (\d+)/(\d+) pass", printed, re.M)}
    replayed = passes(*files)
    print(f"checked:  {checked}\nreplayed: {replayed}\nrecorded: {recorded}")
    turns = 2 * sum(total for _, total in checked.values())  # whole and streamed
    return checked != replayed or recorded != {"replies": turns, "differing": 0}


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
