import gzip
import io
import sys

import pytest

from tagwright.errors import DataError
from tagwright.io.inputs import ReadReport
from tagwright.io.read import read_posts, read_posts_with_reports
from tagwright.io.schema import ReadOptions


def test_a_legacy_code_page_needs_its_name(saved):
    path = saved(("text\n" + "plain\n" * 5000 + "crème\n").encode("cp1252"))
    with pytest.raises(DataError, match=r"line 5002: .*--encoding"):
        read_posts(path)
    marked = saved("text\nbrûlée".encode("utf-8-sig"), "marked.csv")
    assert read_posts([path, marked], ReadOptions(encoding="cp1252")).strings("text")[-2:] == [
        "crème",
        "brûlée",
    ]


def test_standard_input_is_read_and_reported_on(monkeypatch):
    content = gzip.compress("text;tags\ncrème;a|b\n".encode("utf-16"))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    posts, [report] = read_posts_with_reports("-")
    assert posts.columns == {"text": ["crème"], "tags": [("a", "b")]}
    assert report == ReadReport(
        "standard input",
        format="CSV",
        gzipped=True,
        encoding="utf-16",
        delimiter=";",
        columns={"text": "text", "tags": "tags"},
        separators={"tags": "'|'"},
        rows=1,
    )


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(("encoding", "tag"), [("cp1252", "café"), ("cp1251", "чай"), ("gbk", "面包")])
def test_a_utf8_file_is_not_read_in_the_encoding_of_another(tmp_path, pack, encoding, tag):
    content = "text,tags\n" + "plain,x\n" * 10_000 + f"last,{tag}\n"
    paths = [tmp_path / "old.csv", tmp_path / "new.csv"]
    for path, own in zip(paths, (encoding, "utf-8"), strict=True):
        path.write_bytes(pack(content.encode(own)))
    assert set(read_posts(paths, ReadOptions(encoding=encoding)).tag_lists()) == {("x",), (tag,)}
