import json
import math
import random
from statistics import fmean

import pytest

import tagwright
from benchmarks.explanations import trials, word_counts
from tagwright.engine import explain
from tagwright.feedback.snapshot import Snapshot


def log_odds(score):
    return math.log(score / (1 - score))


def words(hit):
    return [each["word"] for each in hit.explanation["words"]]


@pytest.mark.parametrize("method", ["auto", "label-tree"])
def test_the_named_words_matter_more_than_others(posts, method):
    training, test = posts[::2] + posts[1::4], posts[3::4]
    done = list(trials(tagwright.train(training, method), test, word_counts(training), random.Random(0)))
    assert len(done) > 40
    for rival in ("random", "rarest"):
        assert fmean(trial["named"] < trial[rival] for trial in done) > 0.85


def test_explaining_changes_no_suggestion(auto):
    post = {"text": "cue3 filler1", "user": "u2", "known": ["flavour-1"]}
    explained = auto.suggest(**post, explain=True)
    assert explained == auto.suggest(**post)
    assert auto.suggest(**post)[0].explanation is None
    (result,) = json.loads(json.dumps(list(auto.iter_results([post], explain=True))))
    assert [hit["explanation"] for hit in result["tags"]] == [hit.explanation for hit in explained]


def test_each_explanation_names_the_real_cause(auto):
    post = {"text": "filler1 Cue3 filler2", "user": "u2", "known": ["flavour-1"]}
    hits = {hit.tag: hit for hit in auto.suggest(**post, explain=True)}

    def drop(tag, **change):
        (without,) = auto.suggest(**post | change, only=tag)
        return pytest.approx(log_odds(hits[tag].score) - log_odds(without.score), abs=0.01)

    topic, partner, habit = (hits[tag].explanation for tag in ("topic-3", "partner-1", "habit-2"))
    assert topic["words"][0] == {"word": "Cue3", "drop": drop("topic-3", text="filler1 filler2")}
    assert topic["score_without_words"] < 0.3
    assert topic["similar_posts"][0]["id"] == f"p{topic['similar_posts'][0]['row']}"
    assert partner["known"] == [{"tag": "flavour-1", "drop": drop("partner-1", known=None)}]
    assert habit["user"]["drop"] == drop("habit-2", user=None)
    assert habit["user"]["uses"] > 10
    assert habit["item"] is None


def test_words_that_back_each_other_up_are_named_together():
    posts = [{"text": text, "tags": ["bread"]} for text in ("loaf", "crust", "dough")]
    posts += [{"text": text, "tags": ["coffee"]} for text in ("espresso", "my", "is", "and")]
    tagger = tagwright.train(posts * 20, "label-tree")
    (hit,) = tagger.suggest("loaf crust dough unheard", k=1, explain=True)
    assert sorted(words(hit)) == ["crust", "dough", "loaf"]
    assert hit.explanation["score_without_words"] < 0.5 < hit.score


def test_a_long_text_has_only_its_promising_words_deleted(tagger, monkeypatch):
    monkeypatch.setattr(explain, "_MAX_CHARACTERS_SCORED", 1)
    text = " ".join(f"word{number}" for number in range(500)) + " espresso"
    assert words(tagger.suggest(text, only="coffee", explain=True)[0]) == ["espresso"]


@pytest.mark.parametrize("post", [{}, {"text": "?!"}, {"user": "nobody"}])
def test_a_post_without_words_has_no_words_named(tagger, post):
    (hit,) = tagger.suggest(**post, k=1, explain=True)
    assert (words(hit), hit.explanation["user"]) == ([], None)


def test_an_explanation_scores_each_word_once_and_only_a_few_more_posts(tagger, monkeypatch):
    score, sizes = Snapshot.score, []
    monkeypatch.setattr(Snapshot, "score", lambda *given: sizes.append(len(given[1])) or score(*given))
    text = " ".join(f"word{number}" for number in range(100)) + " sour espresso"
    assert "espresso" in words(tagger.suggest(text, k=3, explain=True)[0])
    assert len(sizes) <= 4
    assert sum(sizes) < 150
