import threading
import time
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from threadpoolctl import threadpool_info, threadpool_limits

from tagwright.core.runtime import Runtime, limit_blas_threads
from tagwright.errors import SettingsError


def test_results_keep_the_order_of_the_jobs_whichever_ends_first():
    last_ran = threading.Event()

    def run(job):
        if job == 0:
            assert last_ran.wait(60), "the jobs did not run side by side"
        if job == 4:
            last_ran.set()
        return job * 10

    assert Runtime(threads=2).map(run, range(5)) == [0, 10, 20, 30, 40]


@pytest.mark.parametrize("threads", [1, 3])
def test_a_failure_reaches_the_caller(threads):
    with pytest.raises(ZeroDivisionError):
        Runtime(threads).map(lambda job: 1 / job, [2, 1, 0, 3])


@pytest.mark.parametrize("threads", [1, 3])
def test_only_named_stages_are_shown_and_they_advance_to_their_total(threads):
    events = []

    @contextmanager
    def progress(stage, total):
        events.append((stage, total))
        yield events.append

    runtime = Runtime(threads, progress=progress)
    runtime.map(abs, range(3), "Counting")
    runtime.map(abs, range(3))
    runtime.quiet().map(abs, range(3), "Hidden")
    assert events == [("Counting", 3), 1, 1, 1]


@settings(deadline=None)
@given(st.integers(0, 5000), st.integers(64, 2000), st.integers(1, 9))
def test_chunks_cover_every_row_once_in_even_runs(count, max_size, threads):
    chunks = Runtime(threads).chunks(count, max_size, min_size=16)
    sizes = [len(chunk) for chunk in chunks]
    assert [row for chunk in chunks for row in chunk] == list(range(count))
    assert max(sizes) <= min(max_size, min(sizes) + 1)


@pytest.mark.parametrize("threads", [1, 3])
def test_stream_keeps_the_order_and_starts_only_a_few_jobs_ahead(threads):
    jobs = iter(range(100))
    results = Runtime(threads).stream(lambda job: -job, jobs)
    assert [next(results) for _ in range(3)] == [0, -1, -2]
    assert next(jobs) <= 3 + 2 * threads


def test_random_numbers_depend_on_the_seed_and_the_job_alone():
    def draw(threads, seed, job):
        return Runtime(threads, seed).random(job).random()

    assert draw(1, 5, 2) == draw(4, 5, 2)
    assert len({draw(1, 5, 2), draw(1, 5, 3), draw(1, 6, 2)}) == 3


@pytest.mark.parametrize("wrong", [{"threads": 0}, {"seed": -1}])
def test_values_out_of_range_are_refused(wrong):
    with pytest.raises(SettingsError, match=next(iter(wrong))):
        Runtime(**wrong)


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def test_blas_stays_on_one_thread_until_its_last_user_is_done():
    with threadpool_limits(2, "blas"):
        before, first, second = blas_threads(), limit_blas_threads(), limit_blas_threads()
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert blas_threads() <= {1}
        assert blas_threads() == before


def test_work_in_the_background_stops_when_its_caller_is_interrupted():
    def work(runtime):
        for _ in runtime.track(range(10**7), "Counting", 10**7):
            pass

    with pytest.raises(KeyboardInterrupt), Runtime(2).in_background(work) as background:
        raise KeyboardInterrupt
    assert isinstance(background.exception(), CancelledError)


def test_work_in_the_background_takes_the_place_of_a_thread_until_it_is_done():
    background, together = Future(), threading.Barrier(2, timeout=10)
    runtime = Runtime(2, background=background)
    assert len(set(runtime.map(lambda _: time.sleep(0.002) or threading.get_ident(), range(8)))) == 1

    def work(job):
        if not job:
            background.set_result(None)
        return together.wait()

    assert sorted(runtime.map(work, range(2))) == [0, 1]
