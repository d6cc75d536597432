"""A command that runs as if the shell had started it: with the terminal, the signals and the exit code."""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import NoReturn

_PASSED_ON = ("SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGTSTP", "SIGUSR1", "SIGUSR2")
_TYPED = ("SIGINT", "SIGQUIT", "SIGTSTP")


def run_child(words: Sequence[str], variables: Mapping[str, str]) -> int:
    """Run a command. Return its exit code, or minus the signal that ended it. Raises `OSError` if it cannot start."""
    if sys.platform == "win32":
        signal.signal(signal.SIGINT, lambda *_: None)  # the console sends it to the command too
        return subprocess.call([shutil.which(words[0]) or words[0], *words[1:]], env=variables)
    with _signals() as next_signal:
        child = subprocess.Popen(words, env=variables, close_fds=False)
        while child.returncode is None:
            number = next_signal()
            if number == signal.SIGCHLD:
                _follow(child)
            # A terminal sends these to both of us, and agents take a second Ctrl-C as the wish to quit.
            elif not (number.name in _TYPED and _has_terminal()):
                os.kill(child.pid, number)
    return child.returncode


def end_like_child(code: int) -> NoReturn:
    """End this process as the command ended: with its exit code, or by its signal.

    A shell stops a loop at Ctrl-C only if its command dies of the signal. An exit code of 130 does not count.
    """
    if code < 0 and sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core dump of ours would hold prompts and keys
        with suppress(OSError):  # SIGKILL takes no handler
            signal.signal(-code, signal.SIG_DFL)
        signal.raise_signal(-code)
    sys.exit(code if code >= 0 else 128 - code)


def _follow(child: subprocess.Popen[bytes]) -> None:
    """Note the command's exit code if it has ended, or stop with it if it was suspended."""
    has_changed, status = os.waitpid(child.pid, os.WNOHANG | os.WUNTRACED)
    if has_changed and not os.WIFSTOPPED(status):
        child.returncode = os.waitstatus_to_exitcode(status)
    elif has_changed and _has_terminal():  # the shell gets the terminal back only once we stop too
        signal.raise_signal(signal.SIGSTOP)


@contextmanager
def _signals() -> Iterator[Callable[[], signal.Signals]]:
    """Catch signals for the length of a block, and yield a function that waits for the next one.

    They come through a pipe, as one that lands on the proxy's thread would not wake the main thread.
    """
    # What we were told to ignore, as by nohup, stays ignored for the command.
    passed_on = [signal.Signals[name] for name in _PASSED_ON]
    numbers = [number for number in passed_on if signal.getsignal(number) != signal.SIG_IGN]
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    with ExitStack() as undo:
        undo.callback(os.close, reading)
        undo.callback(os.close, writing)
        undo.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(writing))
        for number in (*numbers, signal.SIGCHLD):
            undo.callback(signal.signal, number, signal.signal(number, lambda *_: None))
        yield lambda: signal.Signals(os.read(reading, 1)[0])


def _has_terminal() -> bool:
    """Tell whether we are in a terminal's foreground."""
    try:
        with open(os.ctermid(), "rb", buffering=0) as terminal:  # noqa: PTH123
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
