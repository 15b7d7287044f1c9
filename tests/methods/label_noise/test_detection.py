import logging
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import tagwright
from tagwright.core.dataset import Dataset
from tagwright.core.runtime import Runtime
from tagwright.core.vocabulary import Vocabulary
from tagwright.errors import DataError
from tagwright.features.views import Views
from tagwright.methods.auto.settings import AutoSettings
from tagwright.methods.label_noise.detection import NoiseMixture, denoise, find_label_errors
from tests.methods.corpus import posts_of, synthetic_posts

CLEAN = synthetic_posts(900, topics=10)


def dataset_of(posts):
    vocabulary = Vocabulary.build(posts.tag_lists())
    return Dataset.encode(posts, vocabulary, Views.fit(posts, ["tfidf"], Runtime(1))[1])


def retagged(posts, tag_lists):
    return replace(posts, columns={**posts.columns, "tags": list(tag_lists)})


def find_errors(dataset, threads=1):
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
def errors(noisy):
    return find_errors(noisy)


def are_true(dataset, rows, tags):
    pairs = zip(rows.tolist(), tags.tolist(), strict=True)
    return np.array([dataset.vocabulary.name(tag) in CLEAN.tag_lists()[row] for row, tag in pairs])


def test_planted_tags_are_doubted_and_counted(noisy, errors):
    rows, tags, scores, _ = errors.doubtful
    assert np.array_equal(rows, noisy.tags.entry_rows())
    assert np.array_equal(tags, noisy.tags.indices)
    wrong = ~are_true(noisy, rows, tags)
    assert roc_auc_score(wrong, scores) > 0.98
    assert 0.5 < errors.noise_rate / wrong.mean() < 1  # It tends to be low: 0.52 to 0.73 over six seeds.


def test_removed_tags_head_the_missing_ones(noisy, errors):
    rows, tags, scores, _ = errors.missing
    assert not any(tag in noisy.tags.row(row) for row, tag in zip(rows, tags, strict=True))
    assert are_true(noisy, rows, tags)[np.argsort(-scores)[:200]].mean() > 0.9


def test_the_number_of_threads_changes_no_score(noisy):
    """There are just enough posts for the classifiers to grow trees."""
    errors, again = (find_errors(noisy.take(np.arange(360)), threads) for threads in (1, 2))
    assert np.array_equal(again.doubtful.scores, errors.doubtful.scores)
    assert np.array_equal(again.missing.scores, errors.missing.scores)


def test_a_posts_own_tags_are_no_evidence_for_it():
    """Its own words occur nowhere else, so a model that had seen it would know its wrong tag by them."""
    posts = CLEAN.take(range(300))
    wrong_tag = next(tags[0] for tags in posts.tag_lists() if not set(tags) & set(posts.tag_lists()[0]))
    texts = [posts.strings("text")[0] + " zzyzx" * 30, *posts.strings("text")[1:]]
    posts = retagged(posts, [(*posts.tag_lists()[0], wrong_tag), *posts.tag_lists()[1:]])
    dataset = dataset_of(replace(posts, columns={**posts.columns, "text": texts}))
    rows, tags, scores, _ = find_errors(dataset).doubtful
    (own,) = scores[(rows == 0) & (tags == dataset.vocabulary.find(wrong_tag))]
    assert own > 0.9


def test_too_few_posts_are_refused():
    with pytest.raises(DataError, match="20 tagged posts or more, not 5"):
        find_errors(dataset_of(CLEAN.take(range(5))))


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
    scores = find_errors(dataset).doubtful.scores
    assert np.all((scores >= 0) & (scores <= 1))
    assert len(denoise(dataset, 0.08, Runtime(1)).tags.indices) >= len(scores) / 2


@pytest.mark.parametrize("share", [0.02, 0.2])
def test_a_mixture_finds_its_share(share):
    random = np.random.default_rng(0)
    wrong = random.random(20_000) < share
    given, decoys = (3 * random.normal(mean, size=20_000) for mean in (np.where(wrong, 1.5, -1.5), 1.5))
    mixture = NoiseMixture.fit(given, decoys)
    assert mixture.noise_rate == pytest.approx(share, rel=0.2)
    assert wrong[mixture.predict(given) > 0.8].mean() > 0.8


def test_denoising_drops_the_wrong_tags_and_spares_clean_data(noisy):
    kept = denoise(noisy, 0.08, Runtime(1)).drop_emptied_posts()
    assert kept.tags.lengths().all()
    rows = np.array([int(name.split("-")[1]) for name in kept.posts.strings("id")])
    right = are_true(kept, rows[kept.tags.entry_rows()], kept.tags.indices)
    assert right.mean() > 0.98
    assert right.sum() > 0.95 * 1500
    assert len(denoise(dataset_of(CLEAN), 0.08, Runtime(1)).tags.indices) > 0.98 * 1800


@pytest.mark.parametrize("keeps_own", [True, False], ids=["stuffed", "misfiled"])
def test_denoising_finds_the_posts_whose_tags_are_mostly_wrong(keeps_own):
    """Stuffed, most of all the tags are wrong. Misfiled, the wrong tags go well with each other."""
    posts, random = CLEAN.take(range(400)), np.random.default_rng(0)
    tags = list(posts.tag_lists())
    for row in range(0, len(tags), 3):
        others = [CLEAN.tag_lists()[other] for other in random.integers(900, size=8 if keeps_own else 1)]
        tags[row] = tuple(dict.fromkeys(sum(others, tags[row] if keeps_own else ())))
    kept = denoise(dataset_of(retagged(posts, tags)), 0.5, Runtime(1))
    right = are_true(kept, kept.tags.entry_rows(), kept.tags.indices)
    assert right.mean() > 0.9
    assert np.mean(kept.tags.lengths()[np.arange(400) % 3 > 0] == 2) > 0.97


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
    def true_counts(denoising):
        tagger = tagwright.train(records(noisy)[:400], settings={"denoise": denoising}, threads=1)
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
