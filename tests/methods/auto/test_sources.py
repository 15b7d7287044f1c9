"""How `auto` uses its sources: what it asks of them, and what the ranker's stages may see."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
import pytest

from tagwright.arrays import Floats, Stored
from tagwright.core.posts import Posts
from tagwright.core.ranking import Ranking
from tagwright.core.runtime import Runtime
from tagwright.methods import registry
from tagwright.methods.auto.ranker import select_columns
from tagwright.methods.base import Card, Proposer, Role, any_field
from tagwright.methods.proposals import Proposal, all_pairs
from tagwright.storage.model import Model
from tests.every_method import quick
from tests.methods.corpus import best_tags, encode, fit, synthetic_posts, with_first_tag_known
from tests.methods.ranker_columns import AFFINITY

TRAIN, QUERIES = synthetic_posts(400, topics=6), synthetic_posts(30, topics=6, seed=1)


@pytest.fixture(scope="module")
def model():
    return fit("auto", TRAIN, include="tag-lda", threads=1)


@pytest.fixture(scope="module")
def with_galaxc():
    """Without co-occurrence, whose share in the blend is meant to move with the known tags."""
    settings = {f"galaxc.{key}": value for key, value in quick("galaxc").items()}
    with pytest.MonkeyPatch.context() as patch:
        # These posts are so easy that the last stage might gain nothing, and be dropped.
        patch.setattr("tagwright.methods.auto.ranker_training._measure_gain", lambda *_: (0, 0))
        return fit("auto", TRAIN, include="galaxc", omit="co-occurrence", threads=1, **settings)


def retrieve(model, posts, **options):
    return model.method.sources.retrieve(encode(model, posts).as_queries(), Runtime(1), **options)


def early_stages(model):
    stages = tuple(stage for stage in model.method.ranker.stages if not stage.row_filter.for_known_tags)
    assert len(stages) == 2
    return stages


def test_known_tags_do_not_change_what_the_early_stages_predict(with_galaxc):
    ranker = replace(with_galaxc.method.ranker, stages=early_stages(with_galaxc))
    assert "galaxc: score" in ranker.stages[0].column_names
    without, with_known = (retrieve(with_galaxc, posts) for posts in (QUERIES, with_first_tag_known(QUERIES)))
    assert np.array_equal(ranker.predict(with_known), ranker.predict(without))


def test_the_last_stage_reads_what_a_source_makes_of_the_known_tags(with_galaxc):
    columns = ["galaxc: score", "galaxc: score with known tags"]
    assert set(columns) < set(with_galaxc.method.ranker.stages[-1].column_names)
    candidates = retrieve(with_galaxc, with_first_tag_known(QUERIES))
    assert not np.array_equal(*select_columns(candidates.columns, candidates.features, columns))


def test_the_early_stages_read_no_source_column_that_known_tags_change(model):
    every_tag = np.arange(len(model.vocabulary), dtype=np.int32)
    without, with_known = (
        retrieve(model, posts, extra_tags=every_tag) for posts in (QUERIES, with_first_tag_known(QUERIES))
    )
    differs = (
        select_columns(with_known.columns, with_known.features, without.columns) != without.features
    ).any(1)
    changed = set(np.array(without.columns)[differs].tolist())
    assert {"co-occurrence: score", "tag-lda: score"} < changed
    for stage in early_stages(model):
        split_on = stage.forest.features[np.isfinite(stage.forest.thresholds)]
        assert len(split_on)
        assert changed.isdisjoint(stage.column_names[column] for column in split_on)


def test_autos_own_columns_keep_the_names_that_stored_rankers_know(model):
    expected = {
        "query": {
            "title characters",
            "text characters",
            "terms",
            "terms a character",
            "known tags",
            "has text",
        },
        "collection": {"posts", "tags a post", "uses a tag", "uses"},
        "standing": {"chance", "place", "best", "mass", "share of best", "share of mass", *AFFINITY},
        "surprise": {"greatest", "total", *AFFINITY},
    }
    found = {}
    for column in model.method.ranker.stages[-1].column_names:
        group, name = column.split(": ")
        found.setdefault(group, set()).add(name)
    assert found.keys() == {*expected, *model.method.settings.sources}
    assert {group: found[group] for group in expected} == expected


@dataclass(frozen=True)
class ByIdLength(Proposer):
    """A source for a signal that no other reads: the length of a post's id."""

    name = "by-id-length"
    summary = "Suggests the tags of the posts whose ids are equally long."
    card = Card("It is a toy.")
    role = Role(n_candidates=3, weight=0.5)
    needs = (any_field("id"),)

    shares: Annotated[Floats, Stored("shares")]

    @classmethod
    def fit(cls, dataset, settings, runtime):
        lengths = np.array(list(map(len, dataset.posts.strings("id"))))
        counts = np.zeros((50, dataset.tags.width), np.float32)
        np.add.at(counts, (lengths[dataset.tags.entry_rows()], dataset.tags.indices), 1)
        return cls(settings, counts / (counts.sum(1, keepdims=True) + 1))

    def propose(self, queries, k, runtime):
        scores = self.shares[list(map(len, queries.posts.strings("id")))]
        pairs = all_pairs(len(queries), np.arange(scores.shape[1], dtype=np.int32))
        ranking = Ranking.from_top_k(pairs.top_k(scores.ravel(), k))
        return Proposal(ranking, lambda pairs: {"score": scores[pairs.rows, pairs.columns]})


def test_a_new_source_needs_only_its_class_and_a_line_in_the_registry(monkeypatch, tmp_path):
    for table in (registry.AUTO_SOURCES, registry._METHODS):
        monkeypatch.setitem(table, ByIdLength.name, f"{__name__}:ByIdLength")
    lengths = np.random.default_rng(0).integers(1, 9, 300)
    columns = {
        "id": ["x" * n for n in lengths],
        "tags": [(f"t{n}",) for n in lengths],
        "text": ["same"] * 300,
    }
    fit("auto", Posts(300, columns), threads=1).save(tmp_path / "model")
    model = Model.load(tmp_path / "model")
    found = [best_tags(model, {"id": "x" * n, "text": "same"}, 1) for n in range(1, 9)]
    assert found == [[f"t{n}"] for n in range(1, 9)]
