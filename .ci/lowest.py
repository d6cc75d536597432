"""Prints each dependency at the lowest version that pyproject.toml admits."""

import tomllib
from pathlib import Path

for requirement in tomllib.loads(Path("pyproject.toml").read_text())["project"]["dependencies"]:
    print(requirement.replace(">=", "==", 1))
