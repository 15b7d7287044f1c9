"""Compare the time to decode 12-megapixel JPEGs with the time to encode them, and measure memory.

The pictures are mosaics of corel5k's, with a sensor's grain. Times are medians, and nothing is cached.
"""

import tempfile
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

import numpy as np

from benchmarks.corpus import Corpus, read_posts
from benchmarks.processes import measure
from benchmarks.report import duration, megabytes, ratio, say, table

_ACROSS, _DOWN, _TILE = 4000, 3000, 500
_GRAIN = 3
"""Of a sensor, in levels of 255. Without it the files would be too small, and too quick to decode."""
_DISTINCT = 10


def add_options(command: ArgumentParser) -> None:
    command.add_argument(
        "--set", default="corel5k", help="whose pictures make the mosaics (default: corel5k)"
    )
    command.add_argument("--files", type=int, default=50, help="and then ten times as many (default: 50)")


def run(options: Namespace) -> Iterator[str]:
    say("Making the pictures")
    photos, rows = list(_mosaics(Corpus(options.data / options.set))), []
    with tempfile.TemporaryDirectory() as scratch:
        for count in (options.files, 10 * options.files):
            files = [Path(scratch, f"{number}.jpg") for number in range(count)]
            for number, file in enumerate(files):  # Bytes after its end make each file another.
                file.write_bytes(photos[number % len(photos)] + b"%d" % number)
            say(f"Encoding {count} files")
            figures = measure("ours.picture_vectors", options.threads, folder=scratch)
            rows.append(
                {
                    "files": f"{count:,}",
                    "decoding one": duration(figures["decode"]),
                    "encoding one": duration(figures["encode"]),
                    "decoding / encoding": ratio(figures["decode"], figures["encode"]),
                    "all": duration(figures["all"]),
                    "peak memory": megabytes(figures["peak"]),
                }
            )
    size = megabytes(sum(map(len, photos)) // len(photos))
    yield f"Synthetic JPEGs of {_ACROSS} x {_DOWN} pixels and {size}."
    yield table(rows)


def _mosaics(corpus: Corpus) -> Iterator[bytes]:
    from PIL import Image

    random = np.random.default_rng(0)
    tiles = (corpus.folder / post["image"] for post in read_posts(corpus.file("train")))
    for _ in range(_DISTINCT):
        mosaic, file = Image.new("RGB", (_ACROSS, _DOWN)), BytesIO()
        for top in range(0, _DOWN, _TILE):
            for left in range(0, _ACROSS, _TILE):
                mosaic.paste(Image.open(next(tiles)).resize((_TILE, _TILE)), (left, top))
        grainy = np.asarray(mosaic) + random.normal(0, _GRAIN, (_DOWN, _ACROSS, 1))
        Image.fromarray(grainy.clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=92)
        yield file.getvalue()
