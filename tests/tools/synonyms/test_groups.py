import random

import numpy as np
import pytest

from tagwright.core.runtime import Runtime
from tagwright.io.read import read_posts
from tagwright.io.schema import ReadOptions
from tagwright.tools.synonyms.groups import Link, cluster_links, find_synonyms
from tagwright.tools.synonyms.scoring import find_candidate_pairs

DRAW = random.Random(0)
WORDS = ["".join(DRAW.choices("bcdfghklmnprtvz", k=7)) for _ in range(500)]


def posts_on(topic, tags, count=30, also=None):
    """Each topic has four words of its own, and every post has some stray ones."""
    draw = random.Random(f"{topic} {tags}")
    own = [word for each in (topic, also) if each is not None for word in WORDS[4 * each : 4 * each + 4]]
    return [
        {
            "text": " ".join([w for w in own if draw.random() < 0.7] + draw.sample(WORDS[200:], 8)),
            "tags": tags,
        }
        for _ in range(count)
    ]


def site(*parts):
    others = [post for topic in range(20, 50) for post in posts_on(topic, [WORDS[topic][::-1]])]
    return [post for part in parts for post in part] + others


def find_groups(posts, threshold=0.1, threads=1):
    return find_synonyms(posts, ReadOptions(), threshold, Runtime(threads))


def find_tag_sets(posts):
    return [{group.tag, *group.aliases} for group in find_groups(posts)]


def test_unrelated_names_with_the_same_use_are_grouped_under_the_commoner():
    (group,) = find_groups(site(posts_on(0, ["aubergine"], 20), posts_on(0, ["eggplant"], 30)))
    assert (group.tag, group.aliases) == ("eggplant", ["aubergine"])
    assert group.score > 0.5
    assert sum(word in group.evidence for word in WORDS[:4]) == 3
    assert "30 and 20, 0 shared" in group.evidence


def test_three_names_make_one_group():
    names = ["scallion", "leek", "cibol"]
    assert find_tag_sets(site(*(posts_on(0, [name]) for name in names))) == [set(names)]


def test_tags_that_go_together_stay_apart():
    assert not find_tag_sets(
        site(posts_on(0, ["bread"]), posts_on(0, ["yeast"]), posts_on(0, ["bread", "yeast"]))
    )


def test_a_narrower_tag_stays_apart():
    assert not find_tag_sets(site(posts_on(0, ["bread"]), posts_on(0, ["sourdough"], also=1)))


@pytest.mark.parametrize(
    "names", [("c", "c++", "c#"), ("python", "python2", "python3"), ("v1.10", "v11.0"), ("2008", "2009")]
)
def test_versions_stay_apart_even_with_the_same_use(names):
    assert not find_tag_sets(site(*(posts_on(0, [name]) for name in names)))


def test_signs_set_a_tag_apart_among_serial_codes():
    codes = [{"text": "a code", "tags": [f"c{number}", "code"]} for number in range(40)]
    groups = find_tag_sets(site(posts_on(0, ["c"]), posts_on(0, ["c++"]), codes))
    assert not any("c++" in group for group in groups)


def test_use_can_overrule_a_plural():
    assert not find_tag_sets(site(posts_on(0, ["glass"]), posts_on(1, ["glasses"])))
    assert find_tag_sets(site(posts_on(0, ["glass"]), posts_on(0, ["glasses"]))) == [{"glass", "glasses"}]


def test_synonyms_may_share_posts_where_spellings_do():
    pair = [posts_on(0, ["film"]), posts_on(0, ["movie"]), posts_on(0, ["film", "movie"], 10)]
    respellings = [posts_on(at, [f"{WORDS[at]}-x", f"{WORDS[at]}_x"], 3) for at in range(1, 15)]
    assert {"film", "movie"} not in find_tag_sets(site(*pair))
    assert {"film", "movie"} in find_tag_sets(site(*pair, *respellings))


@pytest.mark.parametrize("field", ["tags", "item"])
def test_other_tags_or_items_suffice_without_text(field):
    def posts(tag, topic):
        cells = [WORDS[4 * topic + at % 3] for at in range(30)]
        return [{"tags": [tag, cell]} if field == "tags" else {"tags": [tag], "item": cell} for cell in cells]

    others = [post for topic in range(1, 30) for post in posts(WORDS[-topic], topic)]
    assert {"film", "movie"} in find_tag_sets(posts("film", 0) + posts("movie", 0) + others)


def test_spelling_suffices_on_tiny_data():
    groups = [{"ice cream", "ice-cream", "icecreams"}, {"colour", "color"}, {"café", "cafe"}]
    apart = ["net", ".net", "1.10", "11.0", "bread", "broad", "!!!", "___"]
    posts = [{"tags": [tag]} for tag in [*(tag for group in groups for tag in group), *apart]]
    assert sorted(map(sorted, find_tag_sets(posts))) == sorted(map(sorted, groups))
    assert not find_tag_sets([{"tags": ["alone"]}])


def test_the_form_that_more_users_give_is_preferred():
    keen = [{"tags": ["hiphop"], "user": "u0"}] * 5
    (group,) = find_groups(keen + [{"tags": ["hip hop"], "user": f"u{user}"} for user in (1, 2)])
    assert group.tag == "hip hop"


def test_shared_posts_are_no_evidence():
    posts = read_posts(site(posts_on(0, ["a", "b"]), posts_on(1, ["a"], 1), posts_on(2, ["b"], 1)))
    candidates = find_candidate_pairs(posts, Runtime(1))
    tags = [[candidates.usage.tags.index(name) for name in "ab"]]
    measures = candidates.usage.compare_pairs(np.array(tags, np.int32), Runtime(1))
    assert (measures["shared"][0], measures["overlap"][0]) == (30, 0)


def test_the_result_does_not_depend_on_threads():
    posts = site(*(posts_on(at // 2, [WORDS[-at]], 4) for at in range(100)))
    assert find_groups(posts, threads=3) == find_groups(posts) != []


def test_groups_do_not_chain():
    chain = [Link(0, 1, 0.9, False), Link(1, 2, 0.8, False)]
    assert cluster_links(chain) == [[0]]
    assert cluster_links([*chain, Link(0, 2, 0.7, False)]) == [[0, 1]]
    assert cluster_links([Link(0, 1, 0.9, True), chain[1]]) == [[0, 1]]


def test_a_weak_link_does_not_bury_a_sure_group():
    links = [Link(0, 1, 0.99, True), Link(3, 4, 0.5, False), Link(1, 2, 0.2, False)]
    assert cluster_links(links) == [[0], [1]]
