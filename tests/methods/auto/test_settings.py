import pytest

from tagwright.core.runtime import Runtime
from tagwright.core.vocabulary import TagEntry
from tagwright.errors import SettingsError
from tagwright.features.base import ViewSpec
from tagwright.features.views import fit_views
from tagwright.methods.auto.settings import AutoSettings, choose_quotas
from tests.every_method import as_if_many_posts
from tests.methods.corpus import synthetic_posts


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"include": "auto"}, "source of itself"),
        ({"include": "one-vs-al"}, "did you mean 'one-vs-all'"),
        ({"omit": "neighbors"}, "did you mean 'neighbours'"),
        ({"one-vs-all.cost": 1}, "not among auto's sources"),
        ({"label-tree.tres": 2}, "label-tree: unknown setting 'tres'"),
        ({"label-tree.denoise": True}, r"leave out 'label-tree\.'"),
        ({"trees": 2}, "label-tree.trees"),
    ],
)
def test_a_wrong_setting_is_refused_before_training(settings, message):
    with pytest.raises(SettingsError, match=message):
        AutoSettings.parse(settings)


def test_a_users_setting_overrides_the_sources_role_which_overrides_its_default():
    settings = AutoSettings.parse({"label-tree.beam": "3"}).source_settings("label-tree")
    assert (settings.beam, settings.branching, settings.trees) == (3, 512, 1)


def test_tuning_searches_only_the_sources_that_ask_for_it():
    assert {key.partition(".")[0] for key in AutoSettings.ranges()} == {"label-tree", "neighbours"}


def count_candidates(names, entries=()):
    _, dataset = fit_views(synthetic_posts(500), list(entries), ViewSpec(()), Runtime(1))
    with as_if_many_posts():
        return [quota.n_candidates for quota in choose_quotas(names, dataset).values()]


def test_with_many_posts_and_few_tags_the_other_sources_only_score_the_trees_candidates():
    assert count_candidates(["label-tree", "neighbours", "name-match"]) == [36, 0, 6]
    assert count_candidates(["neighbours", "name-match"]) == [20, 20]


def test_names_still_propose_if_a_tag_has_no_posts():
    assert count_candidates(["label-tree", "name-match"], [TagEntry("unused")]) == [36, 20]
