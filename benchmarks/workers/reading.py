"""tagwright's readers on one file."""

import time

from benchmarks.workers.measuring import Figures, peak_memory
from tagwright.io.read import read_posts


def read(threads: int, path: str) -> Figures:
    start = time.process_time()
    posts = read_posts(path)
    return {"posts": len(posts), "time": time.process_time() - start, "peak": peak_memory()}
