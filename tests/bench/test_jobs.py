import gzip
import json
import multiprocessing
import os
import signal
import subprocess
from functools import partial

import psutil
import pytest

from callmend.bench import jobs
from callmend.bench.replay import examples
from callmend.bench.traces import parts
from tests.bench.kit import BARE, CALL, TAGGED, case, lines, listed, run, saved
from tests.bench.traces.formats.test_sessions import SESSIONS
from tests.support.process import COMMAND

ROWS = [{"answer": BARE.replace("weather", f"thing{number % 7}"), "latency": number} for number in range(60)]
MIXED = [case(TAGGED, CALL), case("Hi.", CALL), *ROWS, "oops", {"answer": "RUN get_thing1 | a -> 1"}]


@pytest.mark.parametrize(("words", "start"), [(["replay"], "spawn"), (["ab", "--b", "marked", "--ablate"], None)])
def test_two_jobs_give_the_figures_and_the_order_of_one(tmp_path, monkeypatch, capsys, words, start):
    pool = partial(jobs.ProcessPoolExecutor, mp_context=multiprocessing.get_context(start))
    monkeypatch.setattr(jobs, "ProcessPoolExecutor", pool)
    monkeypatch.setattr(parts, "_BLOCK", 200)
    monkeypatch.setattr(examples, "_FIRST_EXAMPLES", 5)
    trace = saved(tmp_path, *MIXED, *SESSIONS["Claude Code"] * 2, *SESSIONS["Hermes"] * 2)

    def with_jobs(count):
        printed = run(monkeypatch, capsys, *words, trace, "--json", "--jobs", count, "--html", tmp_path / "page.html")
        return printed, listed(tmp_path / "page.html")

    (code, out, _), rows = one = with_jobs(1)
    assert (code, json.loads(out)["replies"], len(rows) > 60) == (0, 67, True)
    assert with_jobs(2) == one


def test_a_mistake_that_a_worker_meets_is_named(tmp_path, monkeypatch, capsys):
    path = saved(tmp_path, case(BARE) | {"expected": {"cals": []}})
    code, _, err = run(monkeypatch, capsys, "replay", path, "--jobs", 2)
    assert (code, "Did you mean `calls`?" in err) == (2, True)


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)])
def test_no_worker_outlives_a_run_that_is_stopped(tmp_path, stop, code):
    (path := tmp_path / "long.gz").write_bytes(gzip.compress(lines(case(BARE, CALL)).encode() * 1000) * 1000)
    command = [*COMMAND, "replay", path, "--jobs", "2"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True) as process:
        main = psutil.Process(process.pid)
        while sum(child.num_threads() > 1 for child in main.children(recursive=True)) < 2:
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.02)
        (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)
        # The pipes end only when every worker has closed them too.
        assert (*process.communicate(timeout=60), process.returncode) == (b"", b"", code)
