import pytest

from tagwright.core.strings import KeyIndex, Strings


@pytest.mark.parametrize("strings", [[], [""], ["a", "", "crème", "🍞", "\0", "half \ud83d"]])
def test_strings_come_back_as_they_were(strings):
    assert list(Strings.build(strings)) == strings


@pytest.mark.parametrize("index", [-1, 2])
def test_no_index_wraps_round(index):
    with pytest.raises(IndexError):
        Strings.build(["a", "b"])[index]


def test_the_first_of_equal_keys_counts():
    assert KeyIndex.build(["a", "b", "a"]).find_all(["b", "a", "A", "\ud83d"]).tolist() == [1, 0, -1, -1]
    assert KeyIndex.build(["a", "b", "a"], [7, 8, 9]).find("a") == 7


def test_an_empty_index_finds_nothing():
    assert KeyIndex.build([]).find("a") == -1
