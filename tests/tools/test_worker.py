import multiprocessing
import operator
import signal
import subprocess
import sys
import time

import numba
import pytest

from tagwright.tools.running import clock as clock_module
from tagwright.tools.running.worker import Failure, Worker


def failure_of(worker, *call, **limits):
    with pytest.raises(Failure) as caught:
        worker.call(*call, **limits)
    return caught.value


def test_a_worker_outlives_an_error_a_kill_and_a_time_limit():
    with Worker(signal.SIGKILL) as worker:
        assert failure_of(worker, operator.truediv, 0).problem == "ZeroDivisionError: division by zero"
        assert "memory" in failure_of(worker, signal.raise_signal).problem
        assert worker.call(operator.add, 1) == 10
        assert failure_of(worker, time.sleep, limit=0.01).status == "timeout"
        assert not multiprocessing.active_children()
        assert failure_of(worker, time.sleep, deadline=time.monotonic()).status == "timeout"
    assert not multiprocessing.active_children()


def test_a_busy_worker_ends_with_a_parent_that_is_killed():
    work = "import time; print('busy', flush=True); time.sleep(90)"
    script = f"from tagwright.tools.running.worker import Worker; Worker({work!r}).call(exec)"
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE, text=True) as parent:
        assert parent.stderr.readline() == "busy\n"
        parent.kill()
        assert parent.communicate(timeout=60)[1] == ""  # The pipe ends when all that hold it have.


def test_the_clock_stands_still_while_numba_compiles(monkeypatch):
    ticks, told, clock = [0], [], clock_module.WorkClock()
    monkeypatch.setattr(clock_module.time, "perf_counter", lambda: ticks[0])

    def tell(stopped):
        told.append(stopped)
        ticks[0] += 100 * stopped

    clock.follow_numba(tell)
    try:
        assert numba.njit(lambda: 1)() == 1
    finally:
        numba.core.event.unregister("numba:compiler_lock", clock)
    ticks[0] += 7
    assert told == [True, False] * (ticks[0] // 100) != []
    assert clock.now() == 7
