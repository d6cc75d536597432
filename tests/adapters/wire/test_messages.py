import pytest

from callmend.adapters.wire.messages import looks_failed


@pytest.mark.parametrize(
    "result",
    [
        "Error: no such city",
        "Traceback (most recent call last):\n  File",
        "FileNotFoundError: a.txt",
        "cat: a.txt: No such file or directory",
        "Process exited with code 1",
        "Could not find the text in a.py",
        '{"success": false}',
        '{"output": "", "exit_code": 2}',
    ],
)
def test_failures(result):
    assert looks_failed(result)


@pytest.mark.parametrize(
    "result",
    [
        "pending",
        "Edited a.py:\n    print('not found')",
        "No errors found",
        "12 passed, 0 failed",
        '{"error": null, "exit_code": 0}',
        "Exit code: 0",
        "",
    ],
)
def test_successes(result):
    assert not looks_failed(result)
