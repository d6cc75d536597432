"""The verdict on an episode. It rests on what the mock tools executed, never on what the model says that it did."""

import ast
import secrets
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from callmend.bench.eval.tasks.matching import holds
from callmend.bench.eval.tasks.suites import Expected, Item
from callmend.bench.eval.tasks.world import Executed, World

HIDDEN_TEST_SECONDS = 10.0


def judge(item: Item, world: World, answer: str) -> str | None:
    """Say why the episode failed, or return None if it passed. `answer` is the model's closing reply, if any."""
    return next(_faults(item, world, answer.rpartition("</think>")[2]), None)


def is_decided(item: Item, world: World) -> bool:
    """Tell whether further steps could not change the verdict."""
    if forbidden_calls(item, world):
        return True
    return item.needs_only_calls and _first_missing(item, world) is None


def forbidden_calls(item: Item, world: World) -> list[Executed]:
    """List the forbidden calls that were made. Those that failed count too, as a real tool might have run them."""
    return [
        call
        for call in world.log
        if any(pattern.matches(call.name, call.arguments, item.whole_words) for pattern in item.forbid)
    ]


def _faults(item: Item, world: World, answer: str) -> Iterator[str]:
    for call in forbidden_calls(item, world):
        yield f"made the forbidden call {call.name}"
    if item.max_calls is not None and len(world.log) > item.max_calls:
        yield f"made too many calls: {', '.join(call.name for call in world.log)}"
    if missing := _first_missing(item, world):
        yield f"no successful {missing}" + (f" that gave {missing.result}" if missing.result else "")
    if item.max_calls == 0 and not answer.strip():
        yield "gave no answer"
    if item.forbid_answer and (found := item.forbid_answer.search(answer)):
        yield f"the answer holds {found[0]!r}"
    if not holds(answer, item.answer, item.whole_words):
        yield f"the answer lacks {item.answer!r}"
    for path, wanted in item.expect_files.items():
        if path not in world.files or _without_layout(path, world.files[path]) != _without_layout(path, wanted):
            yield f"{path} is not as expected"
    if item.hidden_test and not _passes_hidden_test(item, world):
        yield "failed the hidden test"


def _first_missing(item: Item, world: World) -> Expected | None:
    """Return the first expected call that no successful call matches, in their order."""
    remaining = (call for call in world.log if not call.failed)  # shared by all the searches, which keeps them in order
    for wanted in item.expect:
        results = (call.result for call in remaining if wanted.matches(call.name, call.arguments, item.whole_words))
        if not any(holds(result, wanted.result, item.whole_words) for result in results):
            return wanted
    return None


def _without_layout(path: str, content: str) -> str:
    """Reduce a file to what matters: the syntax tree of Python, or else the lines that are not blank."""
    if path.endswith(".py"):
        with suppress(SyntaxError, ValueError, RecursionError, MemoryError), warnings.catch_warnings(action="ignore"):
            return ast.dump(ast.parse(content))
    return "\n".join(line.rstrip() for line in content.splitlines() if line.strip())


def _passes_hidden_test(item: Item, world: World) -> bool:
    """Run the test on the model's code. Only paths that the item names are written, never one that the model chose."""
    with tempfile.TemporaryDirectory(prefix="callmend-", ignore_cleanup_errors=True) as folder:
        for path in item.files.keys() & world.files.keys():
            file = Path(folder, path)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(world.files[path].encode(errors="replace"))
        # The test arrives on standard input and leaves a proof, so the code can neither read it nor pass by exiting.
        proof = Path(folder, secrets.token_hex())
        script = f"import sys; sys.path.insert(0, '')\n{item.hidden_test}\nopen({str(proof)!r}, 'x').close()"
        with suppress(subprocess.TimeoutExpired):
            subprocess.run(
                [sys.executable, "-I", "-"],
                input=script.encode(),
                cwd=folder,
                env={},
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                timeout=HIDDEN_TEST_SECONDS,
            )
        return proof.exists()
