import multiprocessing
import operator
import signal
import subprocess
import sys
import time

import numba
import pytest

from tagwright.tools.worker import Failure, Worker, WorkTimer


def catch_failure(worker, *call, **limits):
    with pytest.raises(Failure) as caught:
        worker.call(*call, **limits)
    return caught.value


def test_a_worker_survives_an_error_a_kill_and_a_timeout():
    with Worker(signal.SIGKILL) as worker:
        assert catch_failure(worker, operator.truediv, 0).problem == "ZeroDivisionError: division by zero"
        assert "memory" in catch_failure(worker, signal.raise_signal).problem
        assert worker.call(operator.add, 1) == 10
        assert catch_failure(worker, time.sleep, timeout=0.01).status == "timeout"
        assert not multiprocessing.active_children()
        assert catch_failure(worker, time.sleep, deadline=time.monotonic()).status == "timeout"
    assert not multiprocessing.active_children()


def test_a_busy_worker_ends_with_a_parent_that_is_killed():
    work = "import time; print('busy', flush=True); time.sleep(90)"
    script = f"from tagwright.tools.worker import Worker; Worker({work!r}).call(exec)"
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE, text=True) as parent:
        assert parent.stderr.readline() == "busy\n"
        parent.kill()
        assert parent.communicate(timeout=60)[1] == ""  # The pipe ends when all that hold it have.


def test_the_timer_pauses_while_numba_compiles(monkeypatch):
    seconds, pauses, timer = [0], [], WorkTimer()
    monkeypatch.setattr(time, "perf_counter", lambda: seconds[0])

    def notify(paused):
        pauses.append(paused)
        seconds[0] += 100 * paused

    timer.watch_numba(notify)
    try:
        assert numba.njit(lambda: 1)() == 1
    finally:
        numba.core.event.unregister("numba:compiler_lock", timer)
    seconds[0] += 7
    assert pauses == [True, False] * (seconds[0] // 100) != []
    assert timer.now() == 7
