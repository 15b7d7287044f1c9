import pytest

from tagwright.errors import DataError
from tagwright.io.read import read_posts
from tagwright.io.schema import ReadOptions

TAGS = ("007", "null", "no", "1.10", "c#")


@pytest.mark.parametrize(
    "matter",
    [
        "---\ntags: [007, null, no, 1.10, c#]\n---",
        "---\r\nTags:\r\n  - 007\r\n  - null\r\n  - '#no'\r\n  -\r\n  - 1.10 #version\r\n  - c#\r\n---",
        "\ufeff---\ntags: 007 null no 1.10 c#\ndate: {{date}}\n...",
        "---\ntags: 007, null, no, 1.10, c#\ncategory: [a, b]\ndescription: other\n---",
        '+++\ntags = ["007", "null", "no", 1.10, "c#"]\ndate = 2024-01-31T09:30:00Z\n+++',
        '{"tags": ["007", "null", "no", 1.10, "c#"]}',
    ],
)
def test_every_kind_of_front_matter_gives_the_same_tags(saved, tmp_path, matter):
    path = saved(f"{matter}\nA loaf\n---\nof rye\n", "Rye bread.md")
    for posts in map(read_posts, (tmp_path, path)):
        assert posts.tag_lists() == [TAGS]
        assert (posts.strings("title"), posts.strings("text")) == (["Rye bread"], ["A loaf\n---\nof rye"])


def test_a_folder_is_read_at_any_depth_without_what_is_hidden(saved, tmp_path):
    for folder in ("deep", ".trash"):
        (tmp_path / folder).mkdir()
        saved("---\ntitle: Cold\ntag: ice cream\n---\n", f"{folder}/b.md")
    saved("No front matter", "a.md"), saved("---\ntags: null\n---\n", "c.md"), saved(b"\xff", "photo.jpg")
    posts = read_posts(tmp_path)
    assert (posts.strings("id"), posts.strings("title")) == (
        ["a.md", "c.md", "deep/b.md"],
        ["a", "c", "Cold"],
    )
    assert posts.tag_lists() == [(), (), ("ice cream",)]


def test_other_files_of_a_site_are_not_posts(saved, tmp_path):
    (tmp_path / "_posts").mkdir()
    saved("User-agent: *", "robots.txt"), saved("---\ntags: a\n---\n", "_posts/a.md")
    assert read_posts(tmp_path).strings("id") == ["_posts/a.md"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("---\ntags: [a]\n", "is not closed"),
        ("---\ntags: [a]\ntitle: a: b\n---\n", "at line 3"),
        ("---\ntags: #a #b\n---\n", "starts a comment"),
        ("---\ntags:\n - a\n - #b\n---\n", "starts a comment"),
        ("---\ntags: a\ntags: b\n---\n", "tags twice"),
        ("---\ntags: &a [*a]\n---\n", "is not text"),
        ("---\ndate: soon\n---\n", "is not a date"),
        ("---\na: " + "[" * 200 + "\n---\n", "nested too deeply"),
        ("+++\na = " + "[" * 100_000 + "\n+++\n", "nested too deeply"),
        ("+++\ntags = [a]\n+++\n", "cannot be read"),
    ],
    ids=range(10),
)
def test_a_bad_note_is_named_or_skipped(saved, tmp_path, text, message):
    saved(text, "bad.md"), saved("---\ntags: [a]\n---\n", "good.md")
    with pytest.raises(DataError, match=f"bad.md: .*{message}"):
        read_posts(tmp_path)
    assert read_posts(tmp_path, ReadOptions(skip_bad_rows=True)).strings("id") == ["good.md"]
