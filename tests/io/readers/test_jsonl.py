import pytest

from tagwright.errors import DataError
from tagwright.io.readers import read_posts


def test_tags_and_ids_stay_as_they_were_written(saved):
    line = '{"id": 1.10, "tags": ["007", 7, 1.10, "null", "NA", "a,b", "c#", "two words", "🍞"]}'
    posts = read_posts(saved(line, "posts.jsonl"))
    assert posts.strings("id") == ["1.10"]
    assert posts.tag_lists() == [("007", "7", "1.10", "null", "NA", "a,b", "c#", "two words", "🍞")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_rows_may_differ_in_their_keys(saved, encoding):
    text = '{"text": "é\u2028b", "tags": null}\r\n\r\n{"Title": "t", "TAGS": ["x"], "text": NaN, "other": {}}'
    assert read_posts(saved(text.encode(encoding), "posts.jsonl")).columns == {
        "text": ["é\u2028b", ""],
        "tags": [(), ("x",)],
        "title": ["", "t"],
    }


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"text": "cut sho', "is not JSON"),
        ("[", "is not JSON"),
        ('"loaf"', "is not a JSON object"),
        ('{"text": ["a"]}', "in text, .* is not text"),
        ('{"tags": [["a"]]}', "in tags, .* is not text"),
        pytest.param('{"a":' * 100_000, "is nested too deeply", id="deep"),
        pytest.param('{"a":' * 101 + "1" + "}" * 101, "past 100 levels", id="just too deep"),
    ],
)
def test_a_bad_line_is_named(saved, line, message):
    with pytest.raises(DataError, match=f"posts.jsonl, line 3: .*{message}"):
        read_posts(saved('{"text": "fine"}\n\n' + line, "posts.jsonl"))
