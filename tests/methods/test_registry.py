import pytest

from tagwright.methods.registry import find_method, method_names
from tagwright.methods.settings import Among


@pytest.mark.parametrize("name", method_names())
def test_every_value_that_tune_may_try_is_allowed(name):
    settings = find_method(name).Settings
    for key, tried in settings.ranges().items():
        for value in tried.values if isinstance(tried, Among) else (tried.low, tried.high):
            parsed = settings.parse({key: value})
            source, _, own = key.rpartition(".")
            assert getattr(parsed.source_settings(source) if source else parsed, own) == value
