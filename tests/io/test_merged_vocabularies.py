from tagwright.core.vocabulary import TagEntry
from tagwright.io.merged_vocabularies import merged

BREAD, TEA = TagEntry("bread", id="urn:b", labels={"de": "Brot"}), TagEntry("tea", id="urn:t")


def test_a_row_adds_to_the_tag_with_its_id_or_name():
    later = [
        TagEntry("pain", id="urn:b", labels={"de": "Laib", "fr": "pain"}),
        TagEntry("tea", "A drink.", deprecated=True),
    ]
    assert merged([[BREAD, TEA], later]) == [
        TagEntry("bread", aliases=("pain",), id="urn:b", labels={"de": "Brot", "fr": "pain"}),
        TagEntry("tea", "A drink.", id="urn:t", deprecated=True),
    ]


def test_other_ids_and_spellings_stay_apart():
    later = [TagEntry("tea", id="urn:meal"), TagEntry("Bread")]
    assert merged([[BREAD, TEA], [], later]) == [BREAD, TEA, *later]


def test_synonyms_join_whichever_of_their_names_is_listed_in_either_order(caplog):
    synonyms = [TagEntry("chai", aliases=("Tea",)), TagEntry("urn:b", aliases=("loaf",))]
    synonyms.append(TagEntry("egg", aliases=("eggs",)))
    entries = merged([synonyms, [BREAD, TEA]])
    assert entries == merged([[BREAD, TEA], synonyms])
    assert [(entry.tag, entry.id, *entry.aliases) for entry in entries] == [
        ("bread", "urn:b", "loaf"),
        ("tea", "urn:t", "chai"),
        ("egg", "", "eggs"),
    ]
    assert not caplog.text


def test_synonyms_that_are_both_listed_stay_apart_with_a_warning(caplog):
    assert merged([[BREAD, TEA], [TagEntry("bread", aliases=("tea",))]]) == [BREAD, TEA]
    assert "1, such as 'bread' and 'tea'" in caplog.text
