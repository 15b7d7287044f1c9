import pytest

from tagwright.errors import SettingsError
from tagwright.methods.registry import find_method, method_names
from tagwright.methods.settings import Among
from tagwright.tools.tune.space import SearchSpace


@pytest.mark.parametrize("name", method_names())
def test_every_range_can_be_given_to_train(name):
    method = find_method(name)
    if not (ranges := method.Settings.ranges()):
        with pytest.raises(SettingsError, match="no settings to tune"):
            SearchSpace.build(method, [], {})
        return
    space = SearchSpace.build(method, [], {})
    assert space.find_changes(space.get_default_params()) == {}
    for key, distribution in space.distributions.items():
        is_choice = isinstance(ranges[key], Among)
        for value in distribution.choices if is_choice else (distribution.low, distribution.high):
            changes = space.find_changes({key: value})
            assert (space.make_settings(changes) != space.make_settings({})) == bool(changes)


def test_a_source_that_auto_omits_is_not_searched():
    auto = find_method("auto")
    assert "label-tree.cost" in SearchSpace.build(auto, [], {}).ranges
    assert "label-tree.cost" not in SearchSpace.build(auto, [], {"omit": "label-tree"}).ranges
