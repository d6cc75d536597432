"""Each file of labelled cases must pass at least its percentage in replay.

Usage: floors.py FILE=PERCENT...
"""

import sys

from agree import passes


def main(*arguments):
    floors = dict(argument.rsplit("=", 1) for argument in arguments)
    passed = {file: 100 * count / of for file, (count, of) in passes(*floors).items()}
    for file, floor in floors.items():
        print(f"{file}: {passed[file]:.2f}% pass, and {floor}% must")
    return any(passed[file] < float(floor) for file, floor in floors.items())


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
