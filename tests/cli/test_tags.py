import pytest

import tagwright

LOAF = "My sourdough loaf is flat and dense"


def scores(tagger, **options):
    return dict(tagger.suggest(LOAF, k=100, **options))


def listed(cli, model):
    return {tag.pop("tag"): tag for tag in cli("tags", model, "--json").json()}


def test_listing_counts_feedback_too(cli, own_model):
    before = listed(cli, own_model)
    tagwright.load(own_model).learn(LOAF, ["Bread", "rye"])
    after = listed(cli, own_model)
    assert after["bread"] == {"posts": before["bread"]["posts"] + 1}
    assert after["rye"] == {"posts": 1, "new": True}
    lines = cli("tags", own_model, "list").out.splitlines()
    assert (lines[0].split()[1], lines[-1].split()) == ("bread", ["1", "rye", "(new)"])


def test_a_renamed_tag_answers_to_both_names_and_can_be_renamed_back(cli, own_model):
    tagger = tagwright.load(own_model)
    before = scores(tagger)
    assert cli("tags", own_model, "rename", "bread", "Daily bread").status == 0
    assert scores(tagger)["Daily bread"] == before["bread"]
    assert listed(cli, own_model)["Daily bread"]["formerly"] == ["bread"]
    for name in ("bread", "daily bread"):
        assert list(scores(tagger, only=[name])) == ["Daily bread"]
        assert not {"bread", "Daily bread"} & set(scores(tagger, known=[name]))
    cli("tags", own_model, "rename", "daily bread", "bread")
    assert scores(tagger) == before


def test_merged_tags_pool_their_scores_and_counts(cli, own_model):
    tagger = tagwright.load(own_model)
    before, counts = scores(tagger), listed(cli, own_model)
    cli("tags", own_model, "merge", "bread", "pizza")
    cli("tags", own_model, "merge", "pizza", "pasta")
    merged = ("bread", "pizza", "pasta")
    bread, pizza, pasta = map(before.pop, merged)
    pooled = pytest.approx(1 - (1 - bread) * (1 - pizza) * (1 - pasta), abs=1e-6)
    assert scores(tagger) == before | {"pasta": pooled}
    assert scores(tagger, only=["bread"]) == {"pasta": pooled}
    assert listed(cli, own_model)["pasta"]["posts"] == sum(counts[tag]["posts"] for tag in merged)
    assert tagger.evaluate([{"text": LOAF, "tags": ["bread"]}])["R@3"] == 1


def test_a_former_name_leads_to_the_end_of_a_chain_of_merges(cli, own_model):
    before = listed(cli, own_model)
    for pair in ("bread pizza", "pizza pasta", "pasta eggs", "sourdough bread", "bread rising"):
        assert cli("tags", own_model, "merge", *pair.split()).status == 0
    after = listed(cli, own_model)
    merged = {"bread", "pizza", "pasta", "eggs", "sourdough"}
    assert set(before) - set(after) == merged
    assert after["rising"]["posts"] == sum(before[tag]["posts"] for tag in (*merged, "rising"))


def test_a_blocked_tag_never_shows_whatever_feedback_says(cli, own_model):
    tagger = tagwright.load(own_model)
    assert "no tag 'spam' yet" in cli("tags", own_model, "block", "bread", "spam").err
    tagger.learn(LOAF, ["bread", "spam"])
    assert len(tagger.suggest(LOAF)) == 5
    assert not {"bread", "spam"} & {*scores(tagger), *scores(tagger, only=["bread", "spam", "eggs"])}
    cli("tags", own_model, "unblock", "bread", "spam")
    assert {"bread", "spam"} == set(dict(tagger.suggest(LOAF, k=2)))


def test_edits_outlive_a_plain_training(cli, own_model, examples):
    cli("tags", own_model, "rename", "bread", "loaves")
    trained = cli("train", examples / "cooking.jsonl", "--method", "mp", "-o", own_model)
    assert "apply on top of this model" in trained.err
    assert "loaves" in scores(tagwright.load(own_model))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["rename", "bred", "x"], "did you mean 'bread'"),
        (["rename", "bread", "Eggs"], "use merge"),
        (["rename", "bread", " "], "from 1 to"),
        (["merge", "eggs", "bread", "BREAD"], "one tag already"),
        (["merge", "bread"], "merge TAG... INTO"),
        (["unblock", "bread"], "not blocked"),
        (["delete", "bread"], "after MODEL, give"),
    ],
)
def test_a_mistake_changes_nothing(cli, own_model, words, message):
    assert message in cli("tags", own_model, *words).refusal()
    assert list(own_model.parent.iterdir()) == [own_model]


def test_every_edit_prints_json(cli, own_model, jsonl):
    groups = jsonl([{"tag": "eggs", "aliases": ["rising"]}])
    for words, done in [
        (["rename", "bread", "loaf"], {"tags": ["bread"], "into": "loaf"}),
        (["merge", "loaf", "pizza", "pasta"], {"tags": ["loaf", "pizza"], "into": "pasta"}),
        (["apply", groups], {"merged": 1}),
        (["block", "eggs"], {"tags": ["eggs"]}),
        (["unblock", "eggs"], {"tags": ["eggs"]}),
    ]:
        assert cli("tags", own_model, *words, "--json").json() == {"action": words[0], **done}


@pytest.mark.parametrize("edit", ["merge bread pizza pasta", "rename bread loaves", "block bread eggs"])
@pytest.mark.parametrize("retrain", [False, True])
def test_undo_gives_back_what_there_was(cli, own_model, examples, edit, retrain):
    before = scores(tagwright.load(own_model)), listed(cli, own_model)
    cli("tags", own_model, *edit.split())
    if retrain:
        assert cli("train", examples / "cooking.jsonl", "--from", own_model, "-o", own_model).status == 0
    running = tagwright.load(own_model)
    assert scores(running) != before[0]
    assert cli("tags", own_model, "undo", "--json").json()["undone"] == edit.split()[0]
    assert (scores(running), listed(cli, own_model)) == before
    assert "no edit" in cli("tags", own_model, "undo").refusal()


def test_a_renamed_tag_is_trained_as_one_until_that_is_undone(cli, own_model, examples):
    posts, again = listed(cli, own_model)["bread"]["posts"], ["train", examples / "cooking.jsonl"]
    cli("tags", own_model, "rename", "bread", "loaves")
    tagwright.load(own_model).learn("rye", ["loaves"])
    cli(*again, "--from", own_model, "-o", own_model)
    assert listed(cli, own_model)["loaves"]["posts"] == posts + 1
    cli("tags", own_model, "undo")
    cli(*again, "--from", own_model, "-o", own_model)
    assert [listed(cli, own_model)[tag]["posts"] for tag in ("bread", "loaves")] == [posts, 1]


@pytest.mark.parametrize("edit", ["merge pizza bread", "rename pizza flatbread"])
def test_blocking_a_former_name_does_not_block_the_tag_that_it_leads_to(cli, own_model, edit):
    cli("tags", own_model, *edit.split())
    assert repr(edit.split()[-1]) in cli("tags", own_model, "block", "pizza").refusal()
    assert edit.split()[-1] in scores(tagwright.load(own_model))


def test_an_edit_by_a_former_name_says_which_tag_it_changed(cli, own_model):
    cli("tags", own_model, "merge", "pizza", "bread")
    assert "Merged 'bread' into 'eggs'" in cli("tags", own_model, "merge", "pizza", "eggs").err
    assert "Renamed 'eggs' to 'x'" in cli("tags", own_model, "rename", "pizza", "x").err


def test_the_target_of_a_merge_is_plain_before_and_after(cli, own_model):
    assert "into the LAST one named" in cli("tags", "--help").out
    assert "'bread', 'pizza' into 'pasta'" in cli("tags", own_model, "merge", "bread", "pizza", "pasta").err
