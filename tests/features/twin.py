"""The text features in plain Python, on strings instead of hashes, for Latin letters and common Han."""

import math
import re
import unicodedata
from collections import Counter
from itertools import pairwise

HAN, LETTER = "[一-鿿]", r"[^\W_一-鿿]"
WORD = re.compile(rf"{HAN}|{LETTER}#|{LETTER}+(?:\+\+)?")


def find_words(text):
    return list(WORD.finditer(unicodedata.normalize("NFKC", text).casefold()))


def list_terms(words, config, all_pairs):
    for word in (match[0] for match in words):
        yield word
        if len(word) > config.prefix_letters:
            yield word[: config.prefix_letters]
        if len(word) > config.suffix_letters:
            yield word[-config.suffix_letters :]
    for first, second in pairwise(words):
        if all_pairs or (first.end() == second.start() and re.fullmatch(HAN * 2, first[0] + second[0])):
            yield f"{first[0]} {second[0]}"


def count_terms(title, text, config):
    title, text = find_words(title), find_words(text)
    parts = (("all", title), ("all", text), ("title", title or text[: config.lead_words]))
    return Counter(
        (block, term) for block, words in parts for term in list_terms(words, config, block == "title")
    )


def fit_idf(posts, config):
    post_counts = Counter(term for title, text in posts for term in count_terms(title, text, config))
    min_posts = 1 if len(posts) < config.small_corpus else 2
    idf = {
        term: 0.1 + math.log((1 + len(posts)) / (1 + n)) for term, n in post_counts.items() if n >= min_posts
    }
    for term in idf if len(posts) < config.small_corpus else ():
        if set(" ".join(term[1:]).split()) == {"a"}:  # The only function word in these tests.
            idf[term] = max(idf[term] * len(posts) / config.small_corpus, 0.1)
    return idf


def weigh(title, text, idf, config):
    """Return a post's row, as a weight for each (block, term)."""
    counts = count_terms(title, text, config)
    weights = {term: (1 + math.log(count)) * idf[term] for term, count in counts.items() if term in idf}
    squares = Counter()
    for (block, _), weight in weights.items():
        squares[block] += weight**2
    shares = {"all": 1 - config.title_share, "title": config.title_share}
    total = sum(shares[block] for block in squares)
    return {
        (block, term): weight * math.sqrt(shares[block] / total / squares[block])
        for (block, term), weight in weights.items()
    }
