import pytest

from tagwright.core.vocabulary import Vocabulary
from tagwright.errors import DataError
from tagwright.io.readers import ReadOptions, read_vocabulary


def names(rows, language, tags):
    vocabulary = Vocabulary.build([tags], read_vocabulary(rows, ReadOptions(language=language)))
    return [vocabulary.name(vocabulary.find(tag)) for tag in tags]


def test_posts_find_a_renamed_tag_by_its_old_name_or_its_id():
    rows = [
        {"tag": "bread", "labels": {"de-CH": "Brötli", "DE": "Brot"}},
        {"id": "u:2", "labels": {"en": "yeast", "de-AT": "Germ"}},
        {"tag": "salt"},
    ]
    assert names(rows, "de", ["bread", "u:2", "salt"]) == ["Brot", "Germ", "salt"]
    assert names(rows, None, ["bread", "u:2", "salt"]) == ["bread", "yeast", "salt"]


def test_a_translation_never_joins_two_tags():
    german = {"bank": "Bank", "bench": "Bank", "Gift": "Geschenk", "poison": "Gift"}
    rows = [{"tag": tag, "labels": {"de": label}} for tag, label in german.items()]
    assert names(rows, "de", list(german)) == ["bank", "bench", "Geschenk", "poison"]


def test_a_language_that_no_tag_has():
    with pytest.raises(DataError, match="give --language one of de, en"):
        names([{"labels": {"en": "bread", "de": "Brot"}}], "fi", [])
