"""A process that runs calls one at a time, so that a crash or a time limit costs only the call."""

import gc
import logging
import math
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

from tagwright.errors import TagwrightError

Result = TypeVar("Result")
Status = Literal["refused", "failed", "timeout"]

logger = logging.getLogger(__name__)

_LONGEST_WAIT = 60
"""Seconds. A pipe cannot be polled for an infinite time."""
_MEMORY_REMEDY = "use fewer threads or smaller settings"


class Failure(Exception):
    def __init__(self, status: Status, problem: str) -> None:
        super().__init__(status, problem)
        self.status = status
        self.problem = problem

    @classmethod
    def of(cls, error: Exception) -> Self:
        if isinstance(error, TagwrightError):
            return cls("refused", str(error))
        if isinstance(error, MemoryError):
            return cls("failed", f"it ran out of memory; {_MEMORY_REMEDY}")
        return cls("failed", " ".join(f"{type(error).__name__}: {error}".split()))


class Worker:
    """Calls get `shared` as their first argument. It is sent once to a process, as that starts."""

    def __init__(self, shared: Any) -> None:
        self._shared = shared
        self._running: tuple[BaseProcess, Connection] | None = None
        self.compiled = False
        """Whether the present process has compiled kernels, which leaves it holding more memory."""
        self.notes: list[str] = []
        """The methods' warnings during the latest call."""
        self._told = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def call(
        self,
        function: Callable[..., Result],
        *arguments: Any,
        limit: float = math.inf,
        deadline: float = math.inf,
    ) -> Result:
        """`limit` is in seconds, without starting or compiling. `deadline` is on `time.monotonic`."""
        self.notes = []
        try:
            starting, pipe = not self._running, self._pipe()
            pipe.send((function, arguments))
            result: Result = self._answer(pipe, limit, deadline, stopped=starting)
        except (EOFError, ConnectionError):
            raise Failure("failed", _cause_of_death(self.stop(patience=1))) from None
        return result

    def stop(self, patience: float = 0) -> int | None:
        """End the process, and return its exit code."""
        if not self._running:
            return None
        (process, pipe), self._running, self.compiled = self._running, None, False
        process.join(patience)
        process.kill()
        process.join()
        pipe.close()
        return process.exitcode

    def _pipe(self) -> Connection:
        if not self._running:
            # Not a fork: after one, OpenMP hangs, and the parent's memory would count as the child's.
            context = multiprocessing.get_context("spawn")
            ours, theirs = context.Pipe()
            process = context.Process(target=_serve, args=(theirs,), daemon=True)
            with theirs, _deaf_to_ctrl_c():
                process.start()
                self._running = process, ours
            ours.send(self._shared)
        return self._running[1]

    def _answer(self, pipe: Connection, left: float, deadline: float, stopped: bool) -> Any:
        while True:
            since = time.monotonic()
            wait = min(deadline - since, math.inf if stopped else left)
            heard = pipe.poll(max(0, min(wait, _LONGEST_WAIT)))
            left -= 0 if stopped else time.monotonic() - since
            if not heard:
                if wait > _LONGEST_WAIT:
                    continue
                self.stop()
                raise Failure("timeout", "it ran out of time")
            match pipe.recv():
                case "stopped", stopped:
                    pass
                case "compiling", notice:
                    if not self._told:
                        logger.warning(notice)
                    self.compiled = self._told = True
                case "note", note:
                    self.notes.append(note)
                case "failure", failure:
                    raise failure
                case _, result:
                    return result


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """A child inherits this from its first instant. It is the parent that decides when it ends."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


def _cause_of_death(code: int | None) -> str:
    if code == -9:
        return f"its process was killed, most likely for want of memory; {_MEMORY_REMEDY}"
    cause = signal.strsignal(-code) if code and code < 0 else f"exit status {code}"
    return f"its process crashed ({cause})"


class _Relay(logging.Handler):
    """The child's end of the pipe, which any of its threads may write to."""

    def __init__(self, pipe: Connection) -> None:
        super().__init__(logging.WARNING)
        self._pipe = pipe
        self._sending = threading.Lock()

    def send(self, kind: str, value: Any) -> None:
        with self._sending:
            self._pipe.send((kind, value))

    def emit(self, record: logging.LogRecord) -> None:
        if record.name.startswith("tagwright.kernels"):
            self.send("compiling", record.getMessage())
        elif record.name.startswith("tagwright.methods"):
            self.send("note", record.getMessage())


def _serve(pipe: Connection) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    os.dup2(2, 1)  # Whatever a library prints is no part of the results.
    with suppress(OSError):  # If memory runs out, Linux is to kill this process and not the parent.
        Path("/proc/self/oom_score_adj").write_text("1000")
    relay = _Relay(pipe)
    logging.getLogger("tagwright").addHandler(relay)
    with suppress(EOFError, OSError):
        shared = pipe.recv()
        from tagwright.tools.running.clock import clock  # Only now, so the parent is not kept waiting.

        clock.follow_numba(lambda stopped: relay.send("stopped", stopped))
        gc.freeze()  # Or else each full collection would walk the shared data, on some method's time.
        while True:
            function, arguments = pipe.recv()
            relay.send("stopped", False)
            try:
                relay.send("result", function(shared, *arguments))
            except Exception as error:
                relay.send("failure", Failure.of(error))


def _end_with_parent() -> None:
    """Even with one that was killed outright."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
