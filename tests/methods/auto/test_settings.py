import pytest

from tagwright.errors import SettingsError
from tagwright.methods.auto.settings import AutoSettings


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
