"""A child process that runs one call at a time, so that a crash or a timeout loses only that call.

`compare` and `tune` train in it. A general process pool would not do: the time limit has to pause while
Numba compiles, and a busy child has to exit when its parent is killed.
"""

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

from numba.core import event

from tagwright.errors import TagwrightError

Result = TypeVar("Result")
Status = Literal["refused", "failed", "timeout"]

logger = logging.getLogger(__name__)

_MAX_POLL_SECONDS = 60  # A pipe cannot be polled with an infinite timeout.
_MEMORY_REMEDY = "use fewer threads or smaller settings"


class Failure(Exception):
    """The reason why a call gave no result. The status `refused` means that the user can fix it."""

    def __init__(self, status: Status, problem: str) -> None:
        super().__init__(status, problem)
        self.status = status
        self.problem = problem

    def __str__(self) -> str:
        return f"{self.status}: {self.problem}"

    @classmethod
    def from_error(cls, error: Exception) -> Self:
        if isinstance(error, TagwrightError):
            return cls("refused", str(error))
        if isinstance(error, MemoryError):
            return cls("failed", f"it ran out of memory; {_MEMORY_REMEDY}")
        return cls("failed", " ".join(f"{type(error).__name__}: {error}".split()))


class Worker:
    """Runs calls in a child process, which starts on the first call and again after a crash or a timeout.

    Attributes:
        has_compiled: Whether the current process has compiled kernels, which leaves it holding more memory.
        warnings: What the methods logged during the latest call.
    """

    def __init__(self, data: Any) -> None:
        """`data` is sent to each process once, and is the first argument of every call."""
        self.has_compiled = False
        self.warnings: list[str] = []
        self._data = data
        self._child: tuple[BaseProcess, Connection] | None = None
        self._logged_compiling = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def call(
        self,
        function: Callable[..., Result],
        *arguments: Any,
        timeout: float = math.inf,
        deadline: float = math.inf,
    ) -> Result:
        """Return `function(data, *arguments)`, computed in the child.

        Args:
            function: A function that the child can import by name.
            *arguments: Its arguments after the worker's data.
            timeout: The seconds that it may take, not counting the child's start or compilation.
            deadline: The `time.monotonic()` at which it is stopped in any case.

        Raises:
            Failure: The function raised an error or ran out of time, or the process died.
        """
        self.warnings = []
        try:
            is_starting, pipe = not self._child, self._connect()
            pipe.send((function, arguments))
            result: Result = self._receive(pipe, timeout, deadline, paused=is_starting)
        except (EOFError, ConnectionError):
            raise Failure("failed", _describe_exit(self.stop(grace_seconds=1))) from None
        return result

    def stop(self, grace_seconds: float = 0) -> int | None:
        """Kill the child, if there is one, and return its exit code."""
        if not self._child:
            return None
        (process, pipe), self._child, self.has_compiled = self._child, None, False
        process.join(grace_seconds)
        process.kill()
        process.join()
        pipe.close()
        return process.exitcode

    def _connect(self) -> Connection:
        if not self._child:
            # After a fork OpenMP would hang, and the parent's memory would count as the child's.
            context = multiprocessing.get_context("spawn")
            parent_end, child_end = context.Pipe()
            process = context.Process(target=_serve, args=(child_end,), daemon=True)
            with child_end, _ignore_sigint():
                process.start()
                self._child = process, parent_end
            parent_end.send(self._data)
        return self._child[1]

    def _receive(self, pipe: Connection, seconds_left: float, deadline: float, paused: bool) -> Any:
        """Handle the child's messages until the result comes. `seconds_left` stands still while `paused`."""
        while True:
            started = time.monotonic()
            wait = min(deadline - started, math.inf if paused else seconds_left)
            has_message = pipe.poll(max(0, min(wait, _MAX_POLL_SECONDS)))
            seconds_left -= 0 if paused else time.monotonic() - started
            if not has_message:
                if wait > _MAX_POLL_SECONDS:
                    continue
                self.stop()
                raise Failure("timeout", "it ran out of time")
            match pipe.recv():
                case "paused", paused:
                    pass
                case "compiling", notice:
                    if not self._logged_compiling:
                        logger.warning(notice)
                    self.has_compiled = self._logged_compiling = True
                case "warning", warning:
                    self.warnings.append(warning)
                case "failure", failure:
                    raise failure
                case _, result:
                    return result


class WorkTimer(event.Listener):  # type: ignore[misc]
    """A timer that pauses while Numba compiles a kernel or loads one from its cache."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._depth = 0
        self._paused_at = self._paused_seconds = 0.0
        self._notify: Callable[[bool], None] = lambda paused: None

    def now(self) -> float:
        return time.perf_counter() - self._paused_seconds

    def watch_numba(self, notify: Callable[[bool], None]) -> None:
        """Start to follow the compiler. `notify` gets True at each pause, and False at its end."""
        self._notify = notify
        event.register("numba:compiler_lock", self)

    def on_start(self, started: Any) -> None:
        with self._lock:  # Numba's lock is re-entrant, and several threads may be waiting for it.
            self._depth += 1
            if self._depth == 1:
                self._paused_at = time.perf_counter()
                self._notify(True)

    def on_end(self, ended: Any) -> None:
        with self._lock:
            self._depth -= 1
            if not self._depth:
                self._paused_seconds += time.perf_counter() - self._paused_at
                self._notify(False)


timer = WorkTimer()
"""What functions that run in a worker time themselves with."""


class _Sender(logging.Handler):
    """The child's end of the pipe. Any thread may send on it, and it forwards the methods' warnings."""

    def __init__(self, pipe: Connection) -> None:
        super().__init__(logging.WARNING)
        self._pipe = pipe
        self._send_lock = threading.Lock()

    def send(self, kind: str, value: Any) -> None:
        with self._send_lock:
            self._pipe.send((kind, value))

    def emit(self, record: logging.LogRecord) -> None:
        if record.name.startswith("tagwright.kernels"):
            self.send("compiling", record.getMessage())
        elif record.name.startswith("tagwright.methods"):
            self.send("warning", record.getMessage())


def _serve(pipe: Connection) -> None:
    """Run calls until the pipe closes. This is the child's main function."""
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    os.dup2(2, 1)  # What a library prints must not get into the results on standard output.
    with suppress(OSError):  # If memory runs out, Linux should kill this process and not the parent.
        Path("/proc/self/oom_score_adj").write_text("1000")
    sender = _Sender(pipe)
    logging.getLogger("tagwright").addHandler(sender)
    with suppress(EOFError, OSError):
        data = pipe.recv()
        timer.watch_numba(lambda paused: sender.send("paused", paused))
        gc.freeze()  # Otherwise each full collection would walk the data, and add to a method's time.
        while True:
            function, arguments = pipe.recv()
            sender.send("paused", False)
            try:
                sender.send("result", function(data, *arguments))
            except Exception as error:
                sender.send("failure", Failure.from_error(error))


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


@contextmanager
def _ignore_sigint() -> Iterator[None]:
    """Ignore Ctrl-C for a moment. A child that starts meanwhile inherits this, so only its parent ends it."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def _describe_exit(code: int | None) -> str:
    if code == -9:
        return f"its process was killed, most likely for lack of memory; {_MEMORY_REMEDY}"
    cause = signal.strsignal(-code) if code and code < 0 else f"exit status {code}"
    return f"its process crashed ({cause})"
