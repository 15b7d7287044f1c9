import pytest

from tagwright.core.vocabulary import TagEntry, Vocabulary
from tagwright.errors import DataError
from tagwright.io.read import read_vocabulary
from tagwright.io.schema import ReadOptions
from tagwright.io.vocabulary import merge_vocabularies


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


def test_a_language_that_no_tag_has_is_refused():
    with pytest.raises(DataError, match="give --language one of de, en"):
        names([{"labels": {"en": "bread", "de": "Brot"}}], "fi", [])


BREAD, TEA = TagEntry("bread", id="urn:b", labels={"de": "Brot"}), TagEntry("tea", id="urn:t")


def test_a_row_adds_to_the_tag_with_its_id_or_name():
    later = [
        TagEntry("pain", id="urn:b", labels={"de": "Laib", "fr": "pain"}),
        TagEntry("tea", "A drink.", deprecated=True),
    ]
    assert merge_vocabularies([[BREAD, TEA], later]) == [
        TagEntry("bread", aliases=("pain",), id="urn:b", labels={"de": "Brot", "fr": "pain"}),
        TagEntry("tea", "A drink.", id="urn:t", deprecated=True),
    ]


def test_other_ids_and_spellings_stay_apart():
    later = [TagEntry("tea", id="urn:meal"), TagEntry("Bread")]
    assert merge_vocabularies([[BREAD, TEA], [], later]) == [BREAD, TEA, *later]


def test_synonyms_join_whichever_of_their_names_is_listed_in_either_order(caplog):
    synonyms = [TagEntry("chai", aliases=("Tea",)), TagEntry("urn:b", aliases=("loaf",))]
    synonyms.append(TagEntry("egg", aliases=("eggs",)))
    entries = merge_vocabularies([synonyms, [BREAD, TEA]])
    assert entries == merge_vocabularies([[BREAD, TEA], synonyms])
    assert [(entry.tag, entry.id, *entry.aliases) for entry in entries] == [
        ("bread", "urn:b", "loaf"),
        ("tea", "urn:t", "chai"),
        ("egg", "", "eggs"),
    ]
    assert not caplog.text


def test_synonyms_that_are_both_listed_stay_apart_with_a_warning(caplog):
    assert merge_vocabularies([[BREAD, TEA], [TagEntry("bread", aliases=("tea",))]]) == [BREAD, TEA]
    assert "1, such as 'bread' and 'tea'" in caplog.text


def test_a_vocabulary_reads_alike_from_csv_and_dicts(saved):
    fields = {"id": "007", "notation": "1.10", "labels": {"de": "Eis"}, "deprecated": True}
    entry = TagEntry("ice cream", "Cold", ("gelato", "soft serve"), ("cold food",), **fields)
    row = {"tag": "ice cream", "text": "Cold", "aliases": ["gelato", "soft serve"], "parents": ["cold food"]}
    path = saved(
        "Tag,Description,Aliases,Parents,URI,Notation,Labels,Deprecated\n"
        'ice cream,Cold,gelato; soft serve,cold food,007,1.10,"{""de"": ""Eis""}",TRUE\n'
        "bread,,,,,,,\n"
    )
    assert (
        read_vocabulary(path)
        == read_vocabulary([row | fields, {"tag": "bread"}])
        == [entry, TagEntry("bread")]
    )


def test_a_space_between_the_posts_tags_does_not_split_aliases():
    entries = read_vocabulary([{"tag": "a", "aliases": "soft serve"}], ReadOptions(tag_separator=" "))
    assert entries[0].aliases == ("soft serve",)


@pytest.mark.parametrize("row", [{"text": "a"}, {"tag": "a", "deprecated": "?"}, {"tag": "a", "labels": "b"}])
def test_a_bad_vocabulary_row_is_named(row):
    with pytest.raises(DataError, match="the vocabulary, row 2"):
        read_vocabulary([{"tag": "fine"}, row])
