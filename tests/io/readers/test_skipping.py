import pytest

from tagwright.io.readers import ReadOptions, read_posts_with_accounts
from tagwright.io.readers.account import with_skipped

SKIPPING = ReadOptions(skip_bad_rows=True)


@pytest.mark.parametrize(
    ("name", "content", "lines"),
    [
        ("a.csv", "tags,time\n1,\n9,soon\n2,\n9,,9\n3,\n", [3, 5]),
        ("quotes.csv", 'tags,time\n1,\n"9,\n2,\n9,"x\n3,\n', [3, 5]),
        ("a.jsonl", '{"tags": 1}\n{"time": "soon"}\n\n{"tags": 2}\n{"tags\n{"tags": 3}', [2, 5]),
        ("a.json", '[{"tags": 1}, {"time": "soon"}, {"tags": 2}, null, {"tags": 3}]', [2, 4]),
        ("a.txt", "5 4 4\n1 0:1\n9 0:1\n\n2 0:1\nx\n3 0:1\n", [3, 6]),
    ],
)
def test_bad_rows_are_counted_and_keep_their_places(saved, caplog, name, content, lines):
    posts, accounts = read_posts_with_accounts(saved(content, name), SKIPPING)
    assert [row.line for row in accounts[0].skipped] == lines
    results = with_skipped(posts.tag_lists(), accounts, lambda row: None)
    assert list(results) == [("1",), None, ("2",), None, ("3",)]
    assert "read 3 and skipped 2 bad rows" in caplog.text


def test_a_skipped_row_keeps_its_id(saved):
    _, [account] = read_posts_with_accounts([{"id": 7, "text": ["a"], "time": "soon"}], SKIPPING)
    assert [(row.id, row.reason[:7]) for row in account.skipped] == [("7", "in text")]
    _, [account] = read_posts_with_accounts(saved("id,text\n007,flat, loaf\n"), SKIPPING)
    assert [row.id for row in account.skipped] == ["007"]
