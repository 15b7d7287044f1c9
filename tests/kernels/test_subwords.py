from itertools import pairwise

from tagwright.features.text import split_texts
from tagwright.kernels.subwords import extract_subwords


def subwords(*texts):
    indptr, hashes = extract_subwords(split_texts(texts), 4)
    return [hashes[start:end].tolist() for start, end in pairwise(indptr)]


def test_a_word_gives_itself_and_each_run_of_letters_if_it_is_longer():
    assert list(map(len, subwords("a loaf", "", "bread", "sourdough 緑茶"))) == [2, 0, 3, 9]


def test_a_compound_shares_its_parts_runs_except_at_the_join():
    compound, start, end = map(set, subwords("hochschule", "hochhaus", "Schule"))
    assert (len(compound & start), len(compound & end)) == (1, 2)
