import pytest

import tagwright
from docs.write_methods import PAGE, page
from tagwright.methods import registry
from tagwright.methods.published import content
from tagwright.methods.ranges import Among
from tagwright.methods.registry import find_method, method_names


def test_the_manuals_page_is_current():
    assert PAGE.read_text(encoding="utf-8") == page(), "run python docs/write_methods.py"


@pytest.mark.parametrize("name", method_names())
def test_every_value_that_tune_may_try_is_allowed(name):
    settings = find_method(name).Settings
    for key, tried in settings.ranges().items():
        for value in tried.values if isinstance(tried, Among) else (tried.low, tried.high):
            parsed = settings.parse({key: value})
            source, _, own = key.rpartition(".")
            assert getattr(parsed.of_source(source) if source else parsed, own) == value


def test_the_manuals_example_of_a_new_method_works(examples, tmp_path, monkeypatch):
    page = (examples.parent / "docs" / "adding-a-method.md").read_text()
    (tmp_path / "by_length.py").write_text(page.split("```python\n")[1].split("```")[0])
    monkeypatch.setattr(content, "__path__", [*content.__path__, str(tmp_path)])
    monkeypatch.setitem(registry._LOCATIONS, "by-length", "content.by_length:ByLength")
    posts = [{"text": "flat", "tags": ["short"]}, {"text": " ".join(map(str, range(99))), "tags": ["long"]}]
    tagwright.train(posts, "by-length").save(tmp_path / "model")
    assert [hits[0].tag for hits in tagwright.load(tmp_path / "model").suggest_many(posts)] == [
        "short",
        "long",
    ]
