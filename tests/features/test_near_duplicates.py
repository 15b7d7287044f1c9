import random

import numpy as np
import pytest

from tagwright.core.duplicates import content_hashes
from tagwright.core.posts import Posts
from tagwright.core.runtime import Runtime
from tagwright.features.near_duplicates import find_duplicates

_draw = random.Random(0)
TEXTS = [" ".join(f"w{_draw.randrange(5000)}" for _ in range(30)) for _ in range(60)]
TEMPLATE = " ".join(f"form{number}" for number in range(200))


def find_groups(texts, **columns):
    return find_duplicates(Posts(len(texts), {"text": texts, **columns})).groups.tolist()


@pytest.mark.parametrize(
    "change",
    [
        str.upper,
        lambda text: text.replace(" ", "\n  "),
        lambda text: f"**{text.replace(' ', ', ')}**",
        lambda text: text.replace(text.split()[15], "edited"),
        lambda text: f"{TEMPLATE} {text}",
        lambda text: f"{text} {TEMPLATE}",
    ],
)
def test_a_changed_copy_is_found(change):
    assert find_groups(TEXTS + list(map(change, TEXTS))) == [*range(60)] * 2


@pytest.mark.parametrize("count", [3, 10, 60])
def test_a_shared_template_makes_no_copies(count):
    assert find_groups([f"{TEMPLATE} {text}" for text in TEXTS[:count]]) == [*range(count)]


def test_posts_without_content_duplicate_nothing():
    assert find_groups(["", "", "?", "!"]) == [0, 1, 2, 3]
    assert find_groups([]) == []


def test_users_of_one_item_give_votes_and_not_copies():
    assert find_groups([TEXTS[0]] * 3, item=["i"] * 3, user=["a", "b", "a"]) == [0, 1, 0]
    assert find_groups(["photo"] * 3, item=["i", "j", "i"]) == [0, 1, 0]


def test_a_stock_text_with_many_sets_of_tags_is_no_duplicate():
    assert find_groups(["Annual report"] * 20, tags=[(str(n),) for n in range(20)]) == [*range(20)]
    assert find_groups(["Annual report"] * 20, tags=[("report",)] * 20) == [0] * 20


def test_a_long_text_is_a_duplicate_however_many_users_send_it():
    users, tags = [*map(str, range(20))], [("a",)] * 20
    assert find_groups(TEXTS[:1] * 20, user=users, tags=tags) == [0] * 20
    assert find_groups(["Annual report"] * 20, user=users, tags=tags) == [*range(20)]


@pytest.mark.parametrize("form", ["{} [closed]", "Re: {}"])
def test_a_short_text_with_a_common_marker_is_a_copy(form):
    titles = [" ".join(text.split()[:4]) for text in TEXTS]
    assert find_groups([*titles, *map(form.format, titles)]) == [*range(60)] * 2


def test_media_are_compared_by_their_bytes(tmp_path):
    paths = [str(tmp_path / name) for name in "abc"]
    for name, contents in zip("abc", (b"one", b"one", b"two"), strict=True):
        (tmp_path / name).write_bytes(contents)
    hashes = content_hashes(Posts(4, {"image": [*paths, str(tmp_path / "missing")]}))
    assert hashes[0] == hashes[1] != hashes[2]
    assert hashes[3] == 0
    assert find_groups([TEXTS[0]] * 3, image=paths) == [0, 0, 2]
    captioned = find_duplicates(Posts(3, {"text": TEXTS[:3], "image": paths}))
    assert (captioned.copies.tolist(), captioned.groups.tolist()) == ([0, 1, 2], [0, 0, 2])
    assert np.array_equal(find_groups(TEXTS, image=[paths[0]] * 60), range(60))  # A stock picture.


def _edited(text, number):
    words = text.split()
    words[number % len(words)] = f"edit{number}"
    return " ".join(words)


@pytest.mark.parametrize("times", [17, 20, 100])
def test_very_many_edited_copies_are_no_template(times):
    texts = [_edited(TEXTS[row % 60], row + row // 60) for row in range(60 * times)]
    assert find_groups(texts, tags=[(str(row % 5),) for row in range(len(texts))]) == [*range(60)] * times


def test_forms_with_a_few_words_filled_in_are_no_copies():
    tags = [(str(row % 10), "bill") for row in range(300)]
    assert find_groups([f"{TEMPLATE} number{row}" for row in range(300)], tags=tags) == [*range(300)]
    assert find_groups([f"{TEXTS[row % 10]} number{row}" for row in range(300)], tags=tags) == [*range(300)]


def test_the_groups_do_not_depend_on_the_parts_or_the_threads(monkeypatch):
    titles = [" ".join(text.split()[:4]) for text in TEXTS]
    edited = [_edited(TEXTS[row % 3], row) for row in range(90)]
    texts = [
        *TEXTS,
        *(f"{TEMPLATE} {text}" for text in TEXTS[30:]),
        *edited,
        *titles,
        *map("Re: {}".format, titles),
    ]
    posts = Posts(len(texts), {"text": texts, "tags": [("a",)] * len(texts)})
    whole = find_duplicates(posts).groups.tolist()
    monkeypatch.setattr("tagwright.core.parts._MIN_PART_SIZE", 100)
    assert find_duplicates(posts, runtime=Runtime(2)).groups.tolist() == whole
    assert len(set(whole)) == 120
