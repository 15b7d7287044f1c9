"""The real data sets load with the counts that their SOURCE.md gives."""

import re

import pytest

from tagwright.io.read import read_posts, read_posts_with_reports, read_vocabulary

MULAN = "bibtex birds corel5k emotions enron genbase medical scene yeast"
SETS = """
    baidu-exam bibtex citeulike-t corel5k debtags delicious esc10 lastfm openclipart
    se-beer se-cooking se-physics se-robotics tib-sid ucf101-mini yso-finna
"""


@pytest.mark.parametrize("name", SETS.split())
def test_post_and_tag_counts_match(shared_data, name):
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
def test_vocabulary_sizes_match(shared_data, name, size):
    assert len(read_vocabulary(shared_data / name / "labels.jsonl.gz")) == size


def mean_tags(*parts):
    return sum(len(tags) for posts in parts for tags in posts.tag_lists()) / sum(map(len, parts))


@pytest.mark.parametrize("name", MULAN.split())
def test_mulan_counts_match(shared_data, name):
    folder = shared_data / "mulan-arff"
    row = re.search(rf"\| {name} \|(.*)", (folder / "SOURCE.md").read_text(encoding="utf-8"))[1]
    train, test, features, labels, mean = map(float, row.split("|")[:5])
    paths = [folder / name / f"{name}-{part}.arff.gz" for part in ("train", "test")]
    parts, reports = zip(*map(read_posts_with_reports, paths), strict=True)
    assert list(map(len, parts)) == [train, test]
    assert len({tag for posts in parts for tags in posts.tag_lists() for tag in tags}) == labels
    assert mean_tags(*parts) == pytest.approx(mean, abs=0.006)
    # A nominal attribute is a feature for each of its values, and a note then counts the attributes.
    width, last_note = parts[0].features.width, reports[0][0].notes[-1]
    assert width == features or last_note.startswith(f"{features:,.0f} attributes make {width:,} features")


def test_unsplit_arff_counts_match(shared_data):
    posts = read_posts(shared_data / "mulan-arff" / "slashdot" / "slashdot.arff.gz")
    assert (len(posts), posts.features.width, round(mean_tags(posts), 2)) == (3782, 1079, 1.18)
    posts = read_posts(shared_data / "mulan-arff" / "meka-music" / "Music.arff.gz")
    assert (len(posts), len(set().union(*posts.tag_lists()))) == (592, 6)


@pytest.mark.parametrize(("name", "size", "labels"), [("bibtex", 7395, 159), ("delicious", 16_105, 983)])
def test_an_xc_split_file_gives_the_published_split(shared_data, name, size, labels):
    folder = shared_data / name
    assert len(read_posts(folder / "data.txt.gz")) == size
    assert read_posts(folder / "tstSplit.txt.gz").columns == read_posts(folder / "test.txt.gz").columns
    assert len(read_vocabulary(folder / "label_names.txt.gz")) == labels


def test_a_stack_exchange_dump_agrees_with_the_tables_made_from_it(shared_data):
    dump, table = (read_posts(shared_data / "se-beer" / name) for name in ("Posts.xml", "train.jsonl.gz"))
    tags_of = dict(zip(table.strings("id"), table.tag_lists(), strict=True))
    assert len(dump) == 107
    assert list(map(set, dump.tag_lists())) == [set(tags_of[post]) for post in dump.strings("id")]


def test_hetrec_counts_and_names_match(shared_data):
    posts = read_posts(shared_data / "lastfm" / "raw" / "user_taggedartists.dat")
    assert (len(posts), sum(map(len, posts.tag_lists()))) == (106, 199)  # The 200th line is the header.
    assert (posts.strings("title")[0], posts.tag_lists()[0][0]) == ("Morcheeba", "chillout")
