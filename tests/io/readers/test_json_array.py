import json

import pytest

from tagwright.errors import DataError
from tagwright.io.readers import json_array, read_posts

ROWS = [{"id": 7, "text": 'a "b" ]', "tags": ["007"], "views": None}, {"id": "8", "text": "é", "tags": []}]
SAVED_AS = {
    "one line": json.dumps(ROWS),
    "indented": json.dumps(ROWS, indent=2).replace("\n", "\r\n").encode("utf-16"),
    "a last comma": json.dumps(ROWS)[:-1] + ",]",
    "objects in a row": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "an array a page": "\n".join(json.dumps([row]) for row in ROWS),
    "wrapped": json.dumps({"items": ROWS, "page": 1}),
    "wrapped and indented": json.dumps({"posts": ROWS}, indent=1),
}


@pytest.mark.parametrize("piece", [1, 5, 1 << 16])
@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS)
def test_every_layout_gives_the_same_posts_wherever_it_is_cut(saved, monkeypatch, content, piece):
    monkeypatch.setattr(json_array, "_PIECE", piece)
    assert read_posts(saved(content, "posts.json")).columns == read_posts(ROWS).columns


def test_one_post_with_a_list_of_objects_is_not_unwrapped(saved):
    posts = read_posts(saved('{"title": "loaf", "comments": [{"text": "flat"}]}', "post.json"))
    assert posts.columns == {"title": ["loaf"]}


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        (',\n{"text": "cut sho', "line 3: is not JSON .* cut short"),
        ("", "line 2: is not JSON"),
        ('\n{"text": "b"}]', "line 3: is not JSON .expecting ','"),
        (",\n\n3]", "line 4, item 2: '3' is not a JSON object"),
        (',\n{"time": "soon"}]', "line 3, item 2: in time"),
        pytest.param("," + "[" * 100_000, "line 2, item 2: is nested too deeply", id="deep"),
    ],
)
def test_a_fault_is_named(saved, rest, message):
    with pytest.raises(DataError, match=f"posts.json, {message}"):
        read_posts(saved('[\n{"text": "a"}' + rest, "posts.json"))
