"""The real data sets load with the counts that their SOURCE.md gives."""

import re

import pytest

from tagwright.data.readers import read_posts, read_vocabulary

SETS = """
    baidu-exam bibtex citeulike-t corel5k debtags delicious esc10 lastfm openclipart
    se-beer se-cooking se-physics se-robotics tib-sid ucf101-mini yso-finna
"""


@pytest.mark.parametrize("name", SETS.split())
def test_posts(shared_data, name):
    source = (shared_data / name / "SOURCE.md").read_text(encoding="utf-8")
    counts = re.search(r"Counts: (.*)", source)[1].replace(",", "")
    parts = "train|dev|test"
    pattern = (
        rf"(?P<size>\d+) (?P<part>{parts})" if " posts (" in counts else rf"(?P<part>{parts}) (?P<size>\d+)"
    )
    sizes = {found["part"]: int(found["size"]) for found in re.finditer(pattern, counts)}
    assert {"train", "test"} <= sizes.keys()
    tags = set()
    for part, size in sizes.items():
        [path] = (shared_data / name).glob(f"{part}.*.gz")
        posts = read_posts(path)
        assert len(posts) == size
        tags.update(*posts.tag_lists())
    assert len(tags) == int(re.search(r"(\d+) (labels|tags)", counts)[1])


@pytest.mark.parametrize(
    ("name", "size"), [("debtags", 650), ("se-beer", 153), ("tib-sid", 35_116), ("yso-finna", 27_754)]
)
def test_vocabularies(shared_data, name, size):
    assert len(read_vocabulary(shared_data / name / "labels.jsonl.gz")) == size
