"""Keywords go from one folder's photos, through a model file, to their places in another folder."""

import pytest

import tagwright
from tagwright.io.read import read_posts
from tagwright.io.schema import ReadOptions
from tagwright.tools.apply.collection import FileCollection
from tagwright.tools.apply.undo import undo
from tagwright.tools.sidecars import suggest_to_sidecars
from tests.media import encode_xmp, write_photo


@pytest.fixture(scope="module")
def tagger(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for number, path in enumerate(["Animals|Birds|heron", "Animals|Birds|heron", "Places|lake"]):
        write_photo(folder / f"{number}.jpg", encode_xmp(path.split("|"), [path], title=f"Photo {number}"))
    tagwright.train(folder, "mp").save(folder / "a.model")
    return tagwright.load(folder / "a.model")


def write_best_tag(tagger, folder):
    list(suggest_to_sidecars(tagger, folder, 1, threshold=0))
    return read_posts(folder)


def test_a_new_sidecar_has_the_suggested_and_the_embedded_keywords_in_their_places(tagger, tmp_path):
    write_photo(tmp_path / "a.jpg", embedded=encode_xmp(["lake", "dawn"], title="Reeds"))
    posts = write_best_tag(tagger, tmp_path)
    assert posts.tag_lists() == [("lake", "dawn", "heron")]
    assert posts.tag_lists("keyword_paths") == [("Places|lake", "dawn", "Animals|Birds|heron")]


@pytest.mark.parametrize("raw", ["a.CR2", "a.nef"])
def test_a_raw_files_new_sidecar_does_not_hide_the_keywords_of_its_jpeg(tagger, tmp_path, raw):
    write_photo(tmp_path / "a.jpg", embedded=encode_xmp(["dawn"]))
    write_photo(tmp_path / raw, embedded=encode_xmp(title="Reeds"))
    posts = write_best_tag(tagger, tmp_path)
    assert dict(zip(posts.strings("id"), posts.tag_lists(), strict=True)) == {
        raw: ("heron",),
        "a.jpg": ("dawn",),
    }


def test_its_tags_are_not_learnt_from_and_can_be_undone(tagger, tmp_path):
    write_photo(tmp_path / "a.jpg", embedded=encode_xmp(["dawn"], title="Reeds"))
    assert write_best_tag(tagger, tmp_path).tag_lists() == [("dawn", "heron")]
    assert FileCollection(tmp_path, ReadOptions()).with_peoples_tags().tag_lists() == [("dawn",)]
    undo(tmp_path)
    assert not list(tmp_path.glob("*.xmp"))


def test_a_tag_that_a_person_removed_is_not_added_again(tagger, tmp_path):
    write_photo(tmp_path / "a.jpg", embedded=encode_xmp(title="Reeds"))
    assert write_best_tag(tagger, tmp_path).tag_lists() == [("heron",)]
    (tmp_path / "a.jpg.xmp").write_bytes(encode_xmp(["egret"]))
    assert write_best_tag(tagger, tmp_path).tag_lists() == [("egret",)]


def test_a_tag_that_is_spelt_as_a_path_is_nested(tmp_path):
    write_photo(tmp_path / "a.jpg", embedded=encode_xmp(title="Reeds"))
    posts = write_best_tag(tagwright.train([{"title": "Reeds", "tags": ["Birds|heron"]}], "mp"), tmp_path)
    assert (posts.tag_lists(), posts.tag_lists("keyword_paths")) == ([("heron",)], [("Birds|heron",)])


def test_a_label_tree_writes_only_its_surest_tags(tmp_path):
    posts = [
        {"title": f"a {tag} at dawn", "user": f"{user}", "tags": [tag]}
        for tag in ("heron", "lake")
        for user in range(4)
    ]
    for name, title in (("a.jpg", "a heron at dawn"), ("b.jpg", "at dawn")):
        write_photo(tmp_path / name, embedded=encode_xmp(title=title))
    list(suggest_to_sidecars(tagwright.train(posts, "label-tree"), tmp_path, 2))
    assert read_posts(tmp_path).tag_lists() == [("heron",), ()]
