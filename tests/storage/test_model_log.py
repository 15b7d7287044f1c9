"""A model and its feedback stay one thing, whatever happens to their files."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import tagwright
from tagwright import FeedbackError
from tagwright.engine.edit import TagEditor
from tagwright.storage.feedback_log import FeedbackLog
from tagwright.storage.model import Model
from tagwright.training import retrain

POSTS = [{"text": "flat loaf", "tags": ["bread"]}, {"text": "sour espresso", "tags": ["coffee"]}]
OTHER_POSTS = [{"text": "tax return", "tags": ["tax"]}, {"text": "flat tyre", "tags": ["car"]}]


def train(path, posts=POSTS):
    tagwright.train(posts, "centroid").save(path)
    return path


def best(path, text):
    return next((hit.tag for hit in tagwright.load(path).suggest(text)), None)


def texts_in(log):
    with FeedbackLog(log).begin_read() as reader:
        return [row.posted["text"] for _, _, row in reader.all_rows()]


@pytest.fixture
def path(tmp_path):
    tagwright.load(train(tmp_path / "site.model")).learn("mouldy scoby", ["kombucha"])
    return tmp_path / "site.model"


def test_the_log_of_a_deleted_model_is_set_aside_whole(path, caplog):
    TagEditor(path).merge(["coffee"], "bread")
    path.unlink()
    train(path)
    assert (best(path, "sour espresso"), tagwright.load(path).info()["feedback"]) == ("coffee", 0)
    (aside,) = path.parent.glob("*.feedback")
    assert texts_in(aside) == ["mouldy scoby"]
    assert aside.name in caplog.text


@pytest.mark.parametrize("posts", [OTHER_POSTS, [OTHER_POSTS[0], POSTS[0]]])
def test_an_unrelated_model_that_is_moved_there_does_not_take_the_log(path, posts):
    old = tagwright.load(path)
    train(path.with_name("other.model"), posts).replace(path)
    assert best(path, "mouldy scoby") != "kombucha"
    tagwright.load(path).learn("soggy chips", ["fryer"])
    with pytest.raises(FeedbackError, match="load it again"):
        old.learn("more scobies", ["kombucha"])
    assert sorted(map(texts_in, path.parent.glob("*.feedback"))) == [["mouldy scoby"], ["soggy chips"]]


@pytest.mark.parametrize("posts", [POSTS, OTHER_POSTS])
def test_training_over_a_model_keeps_its_feedback_and_gives_the_same_bytes(path, posts):
    old = tagwright.load(path)
    assert train(path, posts).read_bytes() == train(path.with_name("fresh.model"), posts).read_bytes()
    old.learn("soggy chips", ["fryer"])
    assert (best(path, "mouldy scoby"), best(path, "soggy chips")) == ("kombucha", "fryer")


def test_a_process_that_outlives_its_deleted_model_does_not_pass_on_the_edits(path):
    TagEditor(path).merge(["coffee"], "bread")
    old = tagwright.load(path)
    path.unlink()
    train(path)
    old.learn("soggy chips", ["fryer"])
    assert (best(path, "sour espresso"), best(path, "soggy chips")) == ("coffee", "fryer")


def test_a_process_starts_no_log_where_its_model_has_gone(path):
    old = tagwright.load(path)
    TagEditor(path.replace(path.with_name("renamed.model"))).block(["coffee"])
    with pytest.raises(FeedbackError, match="moved or deleted"):
        old.learn("soggy chips", ["fryer"])
    train(path, OTHER_POSTS)
    with pytest.raises(FeedbackError, match="other tags"):
        old.learn("soggy chips", ["fryer"])


def test_edits_of_format_1_enter_the_file_with_the_first_feedback(tmp_path):
    path = shutil.copytree(Path(__file__).parent / "samples" / "log-v1", tmp_path / "copy") / "sample.model"
    tagwright.load(path).learn("runny natto", ["natto"])
    assert best(shutil.copy(path, tmp_path), "sunken sponge") == "cakes"


def test_edits_travel_with_the_file_also_after_training_over_it(path):
    TagEditor(path).block(["coffee"])
    for name in ("a.model", "b.model"):
        assert best(shutil.copy(path, path.with_name(name)), "sour espresso") != "coffee"
        Path(f"{path}.feedback").unlink()
        train(path)


def test_a_staged_model_and_the_live_one_both_keep_their_edits(path):
    TagEditor(staged := train(path.with_name("staged.model"))).rename("bread", "loaves")
    TagEditor(path).rename("coffee", "brews")
    staged.replace(path)
    found = [best(path, text) for text in ("flat loaf", "sour espresso", "mouldy scoby")]
    assert found == ["loaves", "brews", "kombucha"]
    assert best(shutil.copy(path, path.with_name("copy.model")), "sour espresso") == "brews"


def test_a_model_that_is_renamed_and_back_loses_no_row(path):
    tagwright.load(renamed := path.replace(path.with_name("b.model"))).learn("soggy chips", ["fryer"])
    assert tagwright.load(renamed.replace(path)).info()["feedback"] == 2


def test_workers_that_set_a_log_aside_at_once_lose_no_row(path):
    train(path.with_name("other.model"), OTHER_POSTS).replace(path)
    workers = [tagwright.load(path) for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(lambda worker: worker.learn(str(id(worker)), ["car"]), workers))
    assert tagwright.load(path).info()["feedback"] == 8


def test_an_edit_does_not_overwrite_a_model_that_arrives_meanwhile(path, monkeypatch):
    staged, save = train(path.with_name("staged.model"), POSTS + OTHER_POSTS), Model.save

    def overtaken(*arguments, **options):
        if staged.exists():
            staged.replace(path)
        save(*arguments, **options)

    monkeypatch.setattr(Model, "save", overtaken)
    TagEditor(path).block(["coffee"])
    assert (Model.load(path).n_posts, len(Model.load(path).edits)) == (4, 1)


@pytest.mark.parametrize("was_retrained", [False, True])
@pytest.mark.parametrize("output", ["site.model", "prod.model"])
def test_a_renamed_model_finds_its_log(path, was_retrained, output):
    if was_retrained:
        retrain(path, path, POSTS).save(path)
    renamed, output = path.replace(path.with_name("prod.model")), path.with_name(output)
    assert best(renamed, "mouldy scoby") == "kombucha"
    retrain(renamed, output, POSTS).save(output)
    assert texts_in(Path(f"{output}.feedback")) == ["mouldy scoby"]
    assert "kombucha" in Model.load(output).vocabulary.names


def test_a_model_that_has_learnt_from_a_lost_log_is_not_retrained(path, tmp_path):
    retrain(path, path, POSTS).save(path)
    (tmp_path / "elsewhere").mkdir()
    moved = path.replace(tmp_path / "elsewhere" / "prod.model")
    tagwright.load(moved).learn("soggy chips", ["fryer"])
    with pytest.raises(FeedbackError, match="copy its log into that folder"):
        retrain(moved, moved, POSTS)
    shutil.copy(f"{path}.feedback", moved.parent)
    retrain(moved, moved, POSTS).save(moved)
    assert {"kombucha", "fryer"} <= {*Model.load(moved).vocabulary.names}


def test_a_model_of_format_1_finds_its_log_or_refuses(tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "samples" / "log-v1", tmp_path / "copy")
    with pytest.raises(FeedbackError, match="would forget it"):
        retrain(alone := Path(shutil.copy(folder / "sample.model", tmp_path)), alone, POSTS)
    renamed = (folder / "sample.model").replace(folder / "prod.model")
    retrain(renamed, renamed, POSTS).save(renamed)
    assert (best(renamed, "bitter green tea"), best(renamed, "scoby")) == ("tea", "Kombucha")


def test_nightly_staging_piles_up_no_logs(path):
    for night in range(3):
        tagwright.load(path).learn(f"night {night}", ["bread"])
        retrain(path, staged := path.with_name("new.model"), POSTS).save(staged)
        staged.replace(path)
    assert len(list(path.parent.iterdir())) == 3
