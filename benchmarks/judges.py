"""Outside judges score a real model, directly and through callmend. Each scores by code, and none is ours."""

import argparse
import json
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import httpx

from benchmarks.rig import callmend


def tool_loops(tools, url, model, is_short):
    """Run tool-eval-bench, and add up its points, since its own total leaves out scenarios that end in an error."""
    command = [tools / "tool-eval-bench", "run", "--base-url", url, "--model", model, "--json-file", "scores.json"]
    command += ["--seed", "42", "--timeout", "1800", "--backend-kwargs", '{"max_tokens": 256}']
    command += ["--no-probe-engine", "--no-warmup", "--no-preflight"]
    if is_short:
        command.append("--short")
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        scores = Path(folder, "scores.json")
        if not scores.exists():
            sys.exit(f"tool-eval-bench failed:\n{done.stderr[-1000:]}")
        points = [scenario["points"] for scenario in json.loads(scores.read_text())["scores"]["scenario_results"]]
    return {f"tool-eval-bench, {len(points)} scenarios, of 100": round(50 * sum(points) / len(points))}


def berkeley(tools, url, model, is_short):
    command = [tools / "python", Path(__file__).with_name("berkeley.py"), url, model, "5" if is_short else "20"]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit("The Berkeley leaderboard's judge failed.")
    return {f"Berkeley `{name}`, of {len(right)}": sum(right) for name, right in json.loads(done.stdout).items()}


JUDGES = {"tool-eval-bench": tool_loops, "berkeley": berkeley}


def main():
    parser = argparse.ArgumentParser(prog="make judges", description=__doc__)
    parser.add_argument("environment", type=Path, help="the virtual environment that holds the judges")
    parser.add_argument("upstream", help="the engine, such as http://127.0.0.1:11434")
    parser.add_argument("model")
    parser.add_argument("--short", action="store_true", help="about a quarter of each judge's cases")
    parser.add_argument("--judge", choices=JUDGES, help="run only this one")
    parser.add_argument("--serve", default="", metavar="FLAGS", help='such as --serve="--prompt-form general"')
    options = parser.parse_args()
    engine = SimpleNamespace(url=options.upstream.rstrip("/").removesuffix("/v1"))
    try:
        httpx.get(f"{engine.url}/v1/models").raise_for_status()
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        sys.exit(f"No engine answers at {engine.url}: {error}. Start one, or set UPSTREAM.")

    with callmend(engine, *shlex.split(options.serve)) as proxy:
        print(f"| {options.model} | Direct | Through callmend |\n|---|--:|--:|", flush=True)
        for judge in [JUDGES[options.judge]] if options.judge else JUDGES.values():
            direct, proxied = (
                judge(options.environment.absolute() / "bin", f"{server.url}/v1", options.model, options.short)
                for server in (engine, proxy)
            )
            for row, score in direct.items():
                print(f"| {row} | {score} | {proxied[row]} |", flush=True)


if __name__ == "__main__":
    main()
