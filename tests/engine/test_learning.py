from concurrent.futures import ThreadPoolExecutor
from datetime import date
from pathlib import Path

import pytest

import tagwright
from tagwright import DataError, FeedbackError
from tagwright.engine.erase import erase_user
from tagwright.feedback import snapshot
from tagwright.feedback.window import Window
from tagwright.methods.registry import method_names
from tagwright.storage.feedback_log import FeedbackLog

LOAF = "My sourdough loaf is flat and dense"
SCOBIES = ["My scoby has mould on it", "How long can a scoby rest in sweet tea?", "The scoby sank in the jar"]
SCOBY = "Is a brown scoby still alive?"


def names(suggestions):
    return [hit.tag for hit in suggestions]


def teach(tagger, **fields):
    for text in SCOBIES:
        assert tagger.learn({"text": text, **fields}, ["Kombucha"])


@pytest.mark.parametrize("method", method_names())
def test_any_method_learns_a_new_tag(train_any_method, method):
    tagger = train_any_method(method)
    teach(tagger)
    # The cosines of dense-names are high even for unrelated tags, so only a closer post outvotes them.
    assert "Kombucha" in names(tagger.suggest(SCOBIES[1] if method == "dense-names" else SCOBY))
    assert names(tagger.suggest(SCOBIES[0], only=["kombucha", "bread"], explain=True))[0] == "Kombucha"


def test_another_tagger_sees_it_at_once_and_after_a_restart(path, learner):
    other = tagwright.load(path)
    before = other.suggest(LOAF)
    assert not Path(f"{path}.feedback").exists()
    teach(learner)
    assert names(other.suggest(SCOBY))[0] == "Kombucha"
    assert other.suggest(SCOBY) == tagwright.load(path).suggest(SCOBY)
    assert names(other.suggest(LOAF))[:2] == names(before)[:2]


def test_a_rejection_lowers_a_tag_for_similar_posts_only(learner):
    best, second = names(learner.suggest(LOAF, k=2))
    elsewhere = learner.suggest("bitter espresso", only=best)
    learner.learn(LOAF, [], [best])
    assert names(learner.suggest(f"{LOAF} again"))[0] == second
    assert learner.suggest("bitter espresso", only=best) == elsewhere


@pytest.mark.parametrize("field", ["user", "item"])
def test_a_new_user_or_item_gets_its_habits(learner, field):
    teach(learner, **{field: 7})
    hits = {hit.tag: hit for hit in learner.suggest("bitter espresso", explain=True, **{field: "7"})}
    assert hits["Kombucha"].explanation[field]["uses"] == 3
    assert "Kombucha" not in names(learner.suggest("bitter espresso", **{field: "8"}))


def test_options_and_batches_apply_to_learnt_tags(learner, posts):
    teach(learner, user="u1")
    best = learner.suggest(SCOBY, explain=True)[0]
    assert best.explanation["words"][0]["word"] == "scoby"
    assert learner.suggest(SCOBY, only=["KOMBUCHA"]) == [best]
    for option in ("known", "exclude"):
        assert learner.suggest(SCOBY, k=4, **{option: ["kombucha"]}) == learner.suggest(SCOBY)[1:]
    queries = [{"text": SCOBY, "user": "u1"}, {}, *({"text": post["text"]} for post in posts[:5])]
    assert learner.suggest_many(queries) == [learner.suggest(**query) for query in queries]
    assert learner.evaluate([{"text": SCOBY, "tags": ["kombucha"]}])["P@1"] == 1


def test_a_key_counts_once(learner):
    assert learner.learn(SCOBY, ["kombucha"], key="a")
    once = learner.suggest(SCOBIES[0])
    assert not learner.learn(SCOBY, ["kombucha"], key="a")
    assert learner.suggest(SCOBIES[0]) == once


def test_saving_keeps_what_was_learnt_and_goes_on_in_the_file(posts, tmp_path):
    tagger = tagwright.train(posts, "label-tree")
    teach(tagger)
    tagger.save(tmp_path / "a.model")
    tagger.learn("soggy chips", ["air-fryer"])
    tagwright.load(tmp_path / "a.model").save(tmp_path / "b.model")
    for name in ("a.model", "b.model"):
        loaded = tagwright.load(tmp_path / name)
        assert loaded.info()["feedback"] == 4
        assert loaded.suggest(SCOBY) == tagger.suggest(SCOBY)


def test_old_rows_leave_but_new_tags_stay_and_workers_agree(path, learner, monkeypatch):
    monkeypatch.setattr(snapshot, "WINDOW_ROWS", 8)
    monkeypatch.setattr(snapshot, "WINDOW_STEP", 4)
    teach(learner)
    for number in range(30):
        learner.learn(f"knife {number}", ["knives", f"new-{number % 2}"])
        query = f"{SCOBY} knife"
        assert learner.suggest(query, k=50) == tagwright.load(path).suggest(query, k=50)
    assert len(learner._reader.snapshot().overlay.window) <= 8 + 4 + 3 * 3
    assert names(learner.suggest(SCOBY))[0] == "Kombucha"


def test_an_erased_user_or_a_deleted_log_is_forgotten_at_once(path, learner):
    before = learner.suggest(SCOBY)
    for forget in (lambda: erase_user(path, "u1"), Path(f"{path}.feedback").unlink):
        teach(learner, user="u1")
        assert learner.complete("komb")
        forget()
        assert (learner.suggest(SCOBY), learner.complete("komb")) == (before, [])
    teach(learner)
    assert tagwright.load(path).info()["feedback"] == 3


def test_threads_share_a_tagger(learner):
    def work(number):
        learner.learn(f"word{number}", [f"tag{number}"])
        return learner.suggest(f"word{number}")[0].tag, learner.complete(f"tag{number}")[0].tag

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, range(10, 50))) == [(f"tag{number}",) * 2 for number in range(10, 50)]


def test_a_damaged_log_stops_feedback_and_not_suggestions(path, learner, tagger, caplog):
    Path(f"{path}.feedback").write_text("not a database " * 100)
    assert learner.suggest(LOAF) == learner.suggest(LOAF) == tagger.suggest(LOAF)
    assert learner.complete("br") == tagger.complete("br")
    assert caplog.text.count("cannot read the feedback log") == 1
    with pytest.raises(FeedbackError, match="restore it from a backup"):
        learner.learn(LOAF, ["bread"])


def test_a_post_is_kept_as_it_was_given(path, learner):
    post = {"id": 7, "text": "<p>half \ud83d</p>", "time": date(2024, 1, 31), "other": 1, "tags": ["x"]}
    learner.learn(post, "bread")
    with FeedbackLog.beside(path).reading() as reader:
        ((_, _, row),) = reader.all_rows()
    assert row.posted == {
        "id": 7,
        "text": post["text"],
        "time": "2024-01-31",
        "accepted": ["bread"],
        "rejected": [],
    }
    assert learner.suggest("half")[0].tag == "bread"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((LOAF, []), "nothing to learn"),
        ((LOAF, ["Bread"], ["bread"]), "both accepted and rejected"),
        ((LOAF, [" "]), "from 1 to 500"),
        ((LOAF, ["\ud83d"]), "cut in half"),
        ((LOAF, list(range(1001))), "1,000 at most"),
        ((LOAF, 7), "list of tags"),
        (([LOAF], ["bread"]), "not list"),
        (({"text": 7}, ["bread"]), "must be a string"),
        (({"time": "soon"}, ["bread"]), "cannot read the time"),
    ],
)
def test_bad_feedback_is_refused_and_writes_nothing(path, learner, arguments, words):
    with pytest.raises(DataError, match=words):
        learner.learn(*arguments)
    assert not Path(f"{path}.feedback").exists()


def test_a_habit_raises_the_odds_of_a_tag_that_the_model_finds_plausible(learner):
    first, *_, plausible = learner.suggest(LOAF, threshold=0.1)
    for number in range(3):
        learner.learn({"text": f"other{number}", "user": "u9"}, [plausible.tag, "unheard-of"])
    theirs, others = (dict(learner.suggest(LOAF, user=user, k=50)) for user in ("u9", "u8"))
    assert theirs[plausible.tag] - others[plausible.tag] > theirs["unheard-of"] > 0
    assert theirs[first.tag] < others[first.tag]


def test_a_tag_in_fashion_rises_for_every_post(learner):
    first, second = learner.suggest(LOAF, k=2)
    for number in range(40):
        learner.learn(f"other{number}", [second.tag])
    scores = dict(learner.suggest(LOAF))
    assert scores[second.tag] > second.score
    assert scores[first.tag] < first.score


def test_old_rows_leave_without_the_rest_being_read_again(learner, monkeypatch):
    monkeypatch.setattr(snapshot, "WINDOW_ROWS", 8)
    monkeypatch.setattr(snapshot, "WINDOW_STEP", 4)
    read, build = [], Window.from_rows
    monkeypatch.setattr(Window, "from_rows", lambda rows, *others: read.extend(rows) or build(rows, *others))
    for number in range(30):
        learner.learn(f"loaf {number}", ["bread"])
        learner.suggest(LOAF)
    assert read == list(range(1, 31))
