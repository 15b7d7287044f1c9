import logging
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import tagwright
from tagwright.core.dataset import Dataset
from tagwright.core.runtime import Runtime
from tagwright.core.vocabulary import Vocabulary
from tagwright.errors import DataError, SettingsError
from tagwright.features.views import Views
from tagwright.methods.auto.settings import AutoSettings
from tagwright.methods.folds import partition_folds
from tagwright.methods.label_noise.detection import NoiseMixture, find_label_errors
from tagwright.methods.label_noise.detection import denoise as denoised
from tests.methods.corpus import posts_of, synthetic_posts

CLEAN = synthetic_posts(900, topics=10)


def dataset_of(posts):
    vocabulary = Vocabulary.build(posts.tag_lists())
    return Dataset.encode(posts, vocabulary, Views.fit(posts, ["tfidf"], Runtime(1))[1])


def retagged(posts, tag_lists):
    return replace(posts, columns={**posts.columns, "tags": list(tag_lists)})


def scrutiny_of(dataset, threads=1):
    """LightGBM can crawl with more threads on a busy machine."""
    return find_label_errors(dataset, AutoSettings(), Runtime(threads))


@pytest.fixture(scope="module")
def noisy():
    """Every third post gains another post's tag, and the post after it loses one."""
    tags = list(CLEAN.tag_lists())
    for row in range(0, len(tags), 3):
        tags[row] = tuple(dict.fromkeys((*tags[row], CLEAN.tag_lists()[row - 7][0])))
        tags[row + 1] = tags[row + 1][:1]
    return dataset_of(retagged(CLEAN, tags))


@pytest.fixture(scope="module")
def scrutiny(noisy):
    return scrutiny_of(noisy)


def are_true(dataset, rows, tags):
    pairs = zip(rows.tolist(), tags.tolist(), strict=True)
    return np.array([dataset.vocabulary.name(tag) in CLEAN.tag_lists()[row] for row, tag in pairs])


def test_planted_tags_are_doubted_and_counted(noisy, scrutiny):
    rows, tags, scores, _ = scrutiny.doubtful
    assert np.array_equal(rows, noisy.tags.entry_rows())
    assert np.array_equal(tags, noisy.tags.indices)
    wrong = ~are_true(noisy, rows, tags)
    assert roc_auc_score(wrong, scores) > 0.98
    assert scrutiny.noise_rate == pytest.approx(wrong.mean(), rel=0.4)


def test_removed_tags_head_the_missing_ones(noisy, scrutiny):
    rows, tags, scores, _ = scrutiny.missing
    assert not any(tag in noisy.tags.row(row) for row, tag in zip(rows, tags, strict=True))
    assert are_true(noisy, rows, tags)[np.argsort(-scores)[:200]].mean() > 0.9


def test_threads_change_nothing(noisy):
    """With just enough posts for the judges to grow trees."""
    scrutiny, again = (scrutiny_of(noisy.take(np.arange(360)), threads) for threads in (1, 2))
    assert np.array_equal(again.doubtful.scores, scrutiny.doubtful.scores)
    assert np.array_equal(again.missing.scores, scrutiny.missing.scores)


def test_a_post_cannot_vouch_for_itself():
    """Its own words occur nowhere else, so a model that had seen it would know its wrong tag by them."""
    posts = CLEAN.take(range(300))
    stranger = next(tags[0] for tags in posts.tag_lists() if not set(tags) & set(posts.tag_lists()[0]))
    texts = [posts.strings("text")[0] + " zzyzx" * 30, *posts.strings("text")[1:]]
    posts = retagged(posts, [(*posts.tag_lists()[0], stranger), *posts.tag_lists()[1:]])
    dataset = dataset_of(replace(posts, columns={**posts.columns, "text": texts}))
    rows, tags, scores, _ = scrutiny_of(dataset).doubtful
    (own,) = scores[(rows == 0) & (tags == dataset.vocabulary.find(stranger))]
    assert own > 0.9


def test_copies_share_a_fold_unless_their_users_differ():
    def folds_of(users):
        others = [{"text": f"post {number}"} for number in range(40)]
        posts = posts_of(*({"text": "the same", "user": user} for user in users), *others)
        folds = partition_folds(posts, 5, Runtime(1))
        assert sorted(np.concatenate([fold.held_out for fold in folds])) == list(range(len(posts)))
        return sum(fold.held_out[0] < len(users) for fold in folds)

    assert folds_of("aaaaaaaa") == 1 < folds_of("abcdefgh")


def test_too_few_posts_are_refused():
    with pytest.raises(DataError, match="20 tagged posts or more, not 5"):
        scrutiny_of(dataset_of(CLEAN.take(range(5))))


@pytest.mark.parametrize(
    "post",
    [
        lambda number: {"text": "the same", "tags": ("only",)},
        lambda number: {"text": f"word{number}", "tags": (f"tag {number}",)},
        lambda number: {"tags": ("a", "bc"[number % 2])},
    ],
)
def test_posts_that_tell_nothing_get_scores_and_keep_most_tags(post):
    dataset = dataset_of(posts_of(*map(post, range(220))))
    scores = scrutiny_of(dataset).doubtful.scores
    assert np.all((scores >= 0) & (scores <= 1))
    assert len(denoised(dataset, 0.08, Runtime(1)).tags.indices) >= len(scores) / 2


@pytest.mark.parametrize("share", [0.02, 0.2])
def test_a_mixture_finds_its_share(share):
    random = np.random.default_rng(0)
    wrong = random.random(20_000) < share
    given, decoys = (3 * random.normal(mean, size=20_000) for mean in (np.where(wrong, 1.5, -1.5), 1.5))
    mixture = NoiseMixture.fit(given, decoys)
    assert mixture.noise_rate == pytest.approx(share, rel=0.2)
    assert wrong[mixture.predict(given) > 0.8].mean() > 0.8


def test_denoising_drops_the_wrong_tags_and_spares_clean_data(noisy):
    kept = denoised(noisy, 0.08, Runtime(1)).drop_emptied_posts()
    assert kept.tags.lengths().all()
    rows = np.array([int(name.split("-")[1]) for name in kept.posts.strings("id")])
    right = are_true(kept, rows[kept.tags.entry_rows()], kept.tags.indices)
    assert right.mean() > 0.98
    assert right.sum() > 0.95 * 1500
    assert len(denoised(dataset_of(CLEAN), 0.08, Runtime(1)).tags.indices) > 0.98 * 1800


def records(dataset):
    names = ([dataset.vocabulary.name(tag) for tag in dataset.tags.row(row)] for row in range(len(dataset)))
    return [{"text": text, "tags": tags} for text, tags in zip(CLEAN.strings("text"), names, strict=True)]


def test_the_setting_reaches_any_method_and_its_file(noisy, tmp_path):
    """co-occurrence reads no text, and remembers each wrong pair that it is shown."""
    trained = tagwright.train(records(noisy), "co-occurrence", settings={"denoise": "true"}, threads=1)
    trained.save(tmp_path / "model")
    cleaned, plain = tagwright.load(tmp_path / "model"), tagwright.train(records(noisy), "co-occurrence")
    assert cleaned.info()["settings"]["denoise"] is True
    known = [noisy.vocabulary.name(int(noisy.tags.column_counts().argmax()))]
    assert len(cleaned.suggest(known=known, k=25)) < len(plain.suggest(known=known, k=25)) / 2


def test_held_out_posts_are_judged_by_their_tags_as_given(noisy):
    def true_counts(denoise):
        tagger = tagwright.train(records(noisy)[:400], settings={"denoise": denoise}, threads=1)
        return tagger._model.method.held_out().true_counts.tolist()

    assert true_counts(True) == true_counts(False)


def test_the_setting_reaches_a_classifier(noisy, caplog):
    with caplog.at_level(logging.INFO, "tagwright"):
        classifier = tagwright.TagClassifier(settings={"denoise": True}, threads=1)
        classifier.fit(noisy.views["tfidf"].to_scipy(), noisy.tags.to_scipy())
    assert "Left out as doubtful" in caplog.text


def test_a_handful_of_posts_is_trained_on_whole(caplog):
    tagger = tagwright.train([{"text": "flat loaf", "tags": ["bread"]}], "mp", settings={"denoise": True})
    assert tagger.suggest("loaf")[0].tag == "bread"
    assert "denoise has no effect" in caplog.text


def test_one_source_of_auto_cannot_be_denoised_alone():
    with pytest.raises(SettingsError, match=r"leave out 'label-tree\.'"):
        AutoSettings.parse({"label-tree.denoise": True})
