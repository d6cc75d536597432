"""Work on several cores, with the results in order and only a few tasks in memory at once."""

import gc
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from multiprocessing import active_children, parent_process
from typing import Any, Generic, Self, TypeVar

from callmend.files import UserError

State = TypeVar("State")
Task = TypeVar("Task", bound=Callable[..., Any])
_AHEAD = 3  # tasks for each worker, so that none waits for a slow one
_GARBAGE = 50_000  # new objects between two collections: a task makes many, and they all die with it
_state: Any = None  # of this process, if it is a worker


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Workers(Generic[State]):
    """A task is called with its worker's copy of `state`. A single job runs in this process."""

    def __init__(self, jobs: int, state: State) -> None:
        self._jobs = jobs
        self._state = state
        self._pool = ProcessPoolExecutor(jobs, initializer=_start, initargs=(state,)) if jobs > 1 else None

    def __enter__(self) -> Self:
        self._thresholds = gc.get_threshold()
        gc.set_threshold(_GARBAGE)
        return self

    def __exit__(self, *_: object) -> None:
        gc.set_threshold(*self._thresholds)
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
            for worker in active_children():  # after a Ctrl-C while it starts, the pool forgets its workers
                worker.terminate()

    def results(self, tasks: Iterable[Task]) -> Iterator[tuple[Task, Any]]:
        if not self._pool:
            yield from ((task, task(self._state)) for task in tasks)
            return
        waiting: deque[tuple[Task, Future[Any]]] = deque()
        try:
            for task in tasks:
                waiting.append((task, self._pool.submit(_run, task)))
                if len(waiting) >= _AHEAD * self._jobs:
                    task, future = waiting.popleft()
                    yield task, future.result()
            yield from ((task, future.result()) for task, future in waiting)
        except BrokenProcessPool as error:
            raise UserError("A worker was killed, perhaps for lack of memory. Try fewer --jobs.") from error


def _start(state: object) -> None:
    """Set a worker up. It leaves Ctrl-C to the main process, and does not outlive that."""
    global _state
    _state = state
    gc.set_threshold(_GARBAGE)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := parent_process():
        parent.join()
        os._exit(1)


def _run(task: Callable[[Any], object]) -> object:
    return task(_state)
