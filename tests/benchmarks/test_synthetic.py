import numpy as np

import tagwright
from benchmarks.corpus import read_posts
from benchmarks.synthetic import World

WORLD = World(tags=3000, words=1500)


def test_the_seed_decides_the_posts():
    first, again, other = (world.posts(200)[0] for world in (WORLD, WORLD, WORLD._replace(seed=1)))
    assert all(map(np.array_equal, first, again))
    assert not np.array_equal(first.indices[:100], other.indices[:100])


def test_every_tag_is_used_and_a_few_are_common():
    uses = WORLD.posts(3000)[1].column_counts()
    assert uses.min() == 1
    assert np.median(uses) <= 2
    assert uses.max() > 40


def test_the_words_tell_the_tags():
    train, test = ([each.to_scipy() for each in WORLD.posts(3000, part)] for part in (0, 1))
    assert tagwright.TagClassifier().fit(*train).score(*test, k=1) > 0.3


def test_the_texts_are_the_same_posts(tmp_path):
    features, tags = WORLD.posts(20)
    posts = read_posts(WORLD.write(tmp_path / "posts.jsonl.gz", 20))
    assert [len(set(post["text"].split())) for post in posts] == features.lengths().tolist()
    assert [int(tag) for post in posts for tag in post["tags"]] == tags.indices.tolist()
