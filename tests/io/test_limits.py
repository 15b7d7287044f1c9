import gzip

import polars as pl
import pytest

from tagwright.errors import DataError
from tagwright.io import limits
from tagwright.io.read import read_posts


@pytest.fixture
def low_limit(monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 1_000_000)


def test_gzip_that_unpacks_too_far_is_refused_before_it_is_parsed(saved, low_limit):
    with pytest.raises(DataError, match="unpacks to more than"):
        read_posts(saved(gzip.compress(b"not JSON" + b"\n" * 10_000_000), "posts.jsonl.gz"))


def test_either_the_size_or_the_ratio_may_be_high(saved, low_limit):
    alike = b"text\n" + (b"a" * 9_000 + b"\n") * 100
    varied = b"text\n" + b"".join(b"%100d\n" % number for number in range(20_000))
    assert [len(read_posts(saved(gzip.compress(content)))) for content in (alike, varied)] == [100, 20_000]


def test_a_workbook_that_unpacks_too_far_is_refused(saved, workbook, low_limit):
    rows = [["text"], *([f"{number}{'a' * 30_000}"] for number in range(200))]
    with pytest.raises(DataError, match="unpacks to more than"):
        read_posts(saved(workbook(rows), "posts.xlsx"))


@pytest.mark.parametrize(("text", "rows"), [("a" * 10_000, 1_000), ("", 1_000_000)], ids=["long", "many"])
def test_parquet_that_unpacks_too_far_is_refused(tmp_path, low_limit, text, rows):
    pl.select(text=pl.repeat(text, rows)).write_parquet(tmp_path / "posts.parquet")
    with pytest.raises(DataError, match="unpacks to more than"):
        read_posts(tmp_path / "posts.parquet")


def test_an_array_may_be_longer_than_a_record_but_its_items_may_not(saved):
    item = '{"text": "%s"}' % ("a" * (limits.MAX_RECORD_LENGTH // 2))
    assert len(read_posts(saved(f"[{item},{item},{item}]", "posts.json"))) == 3
    with pytest.raises(DataError, match="item 1: is longer than"):
        read_posts(saved('[{"text": "' + "a" * limits.MAX_RECORD_LENGTH, "posts.json"))
