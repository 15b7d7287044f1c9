import json

import pytest

import tagwright
from tagwright import ModelFileError
from tagwright.methods.registry import method_names
from tagwright.storage.tensor_file import read_tensors, write_tensors
from tests.every_method import with_media


@pytest.mark.parametrize("method", method_names())
def test_a_loaded_model_is_the_saved_one(method, train_any_method, examples, tmp_path):
    trained = train_any_method(method)
    trained.save(tmp_path / "first")
    loaded = tagwright.load(tmp_path / "first")
    loaded.save(tmp_path / "second")
    posts = with_media(list(map(json.loads, (examples / "new-posts.jsonl").read_text().splitlines())), method)
    assert loaded.suggest_many(posts) == trained.suggest_many(posts)
    assert loaded.evaluate(posts) == trained.evaluate(posts)
    assert (tmp_path / "second").read_bytes() == (tmp_path / "first").read_bytes()


def test_an_open_model_outlives_the_replacement_of_its_file(cooking_model, tmp_path):
    path = tmp_path / "a.model"
    path.write_bytes(cooking_model.read_bytes())
    old = tagwright.load(path)
    before = old.suggest("flat loaf")
    tagwright.train([{"text": "flat loaf", "tags": ["new"]}], "label-tree").save(path)
    assert old.suggest("flat loaf") == before
    assert tagwright.load(path).suggest("flat loaf")[0].tag == "new"


@pytest.mark.parametrize("change", [{"method": "from-the-future"}, {"settings": {"from-the-future": 1}}])
def test_a_method_or_setting_of_a_later_release_asks_for_an_upgrade(change, cooking_model, tmp_path):
    record, arrays = read_tensors(cooking_model)
    with (tmp_path / "a.model").open("wb") as file:
        write_tensors(file, record | change | {"written_by": "99.0"}, arrays)
    with pytest.raises(ModelFileError, match=r"tagwright 99\.0 .*from-the-future.*upgrade"):
        tagwright.load(tmp_path / "a.model")


def test_saving_into_a_missing_folder_is_refused(cooking_model, tmp_path):
    with pytest.raises(ModelFileError, match=r"no folder .*absent"):
        tagwright.load(cooking_model).save(tmp_path / "absent" / "a.model")


def test_saving_replaces_no_other_file_unless_told_to(cooking_model, tmp_path):
    (path := tmp_path / "posts.jsonl").write_text("mine")
    with pytest.raises(ModelFileError, match="not a tagwright model"):
        tagwright.load(cooking_model).save(path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["mine"]
    tagwright.load(cooking_model).save(path, overwrite=True)
    assert path.read_bytes() == cooking_model.read_bytes()
