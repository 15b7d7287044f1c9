"""What the phrase ranker reads. No feature names a word, so each means the same in every collection."""

import numpy as np

from tagwright.arrays import Array, Doubles
from tagwright.features.function_words import (
    AUXILIARY,
    CONJUNCTION,
    CONTENT,
    DETERMINER,
    OTHER,
    PREPOSITION,
    PRONOUN,
    TO,
)
from tagwright.features.phrases import tokens as word
from tagwright.features.phrases.candidates import PUNCTUATION, Phrases
from tagwright.features.phrases.counts import POSTS, TITLES, USES, PhraseCounts, count_in_posts

Features = dict[str, Array]

_USE_NAMES = ("starts a run", "ends a run", "is a whole run", "is a noun", "is a verb")
_USE_PRIORS = np.array([0.6, 0.6, 0.3, 0.25, 0.2])
_NEIGHBOURS = {
    "punctuation": (PUNCTUATION,),
    "content": (CONTENT,),
    "determiner": (DETERMINER,),
    "preposition": (PREPOSITION,),
    "conjunction": (CONJUNCTION,),
    "auxiliary": (AUXILIARY,),
    "subject": (PRONOUN, TO),
    "adverb": (OTHER,),
}


def describe_phrases(phrases: Phrases, counts: PhraseCounts) -> Features:
    """Return a value of each feature for each phrase. It depends on the phrase's own post alone."""
    tokens, starts, ends, total = phrases.tokens, phrases.starts, phrases.ends, phrases.total
    first, last, rows = starts[phrases.first_use], ends[phrases.first_use], phrases.rows
    in_post, in_collection = count_in_posts(phrases), counts.look_up(phrases.hashes)
    n_uses, n_posts = in_post[:, USES], in_collection[:, POSTS]
    both = in_post + in_collection
    rates = (both[:, USES + 1 :] + 2 * _USE_PRIORS) / (both[:, USES, None] + 2)
    idf = np.log((counts.n_posts + 10) / (n_posts + 1))
    weight = (1 + np.log(n_uses)) * idf
    post_starts = tokens.rows.searchsorted(np.arange(len(tokens.languages) + 1))
    post_length = np.diff(post_starts)[rows]
    title_length = np.bincount(tokens.rows, tokens.in_title, len(tokens.languages))[rows]
    last_use = np.zeros(len(first), np.int64)
    last_use[phrases.phrase_of_use] = starts
    to_title_end = (title_length - 1 - (last - post_starts[rows])).clip(-1)
    in_sentence = ~tokens.in_title[starts] & (tokens.gaps[starts] != word.SENTENCE)

    features: Features = {
        "words": last - first + 1,
        "hyphens": _span_sums(tokens.n_parts - 1, first, last),
        "letters": _span_sums(tokens.lengths, first, last),
        "digits": _span_sums(tokens.has_digit, first, last),
        "function words": _span_sums(tokens.classes != CONTENT, first, last),
        "common words": _span_sums(tokens.is_common, first, last) / (last - first + 1),
        "mixed case": total(tokens.cases[starts] == word.MIXED_CASE) / n_uses,
        "capitalised": (total(in_sentence & (tokens.cases[starts] != word.LOWER)) + 0.1)
        / (total(in_sentence) + 0.5),
        "uses": n_uses,
        "uses per word": n_uses / post_length,
        "in title": np.where(title_length > 0, in_post[:, TITLES], 0.5),
        "title length": title_length,
        "words to the title's end": to_title_end,
        "uses in text": total(~tokens.in_title[starts]),
        "first before": phrases.before[phrases.first_use],
        "first after": phrases.after[phrases.first_use],
        "post length": post_length,
        "position": first - post_starts[rows],
        "relative position": (first - post_starts[rows]) / post_length,
        "spread": (last_use - first) / post_length,
        "collection size": np.full(len(first), counts.n_posts),
        "posts": n_posts,
        "share of posts": n_posts / (counts.n_posts + 10),
        "share in titles": (in_collection[:, TITLES] + 0.2) / (n_posts + 2),
        "uses per post": (in_collection[:, USES] + 2.4) / (n_posts + 2),
        "weight": weight / _post_maxima(weight, rows),
        "whole runs": in_post[:, USES + 3],
    }
    in_title = in_post[:, TITLES] > 0
    is_word = first == last
    features["rivals in title"] = np.bincount(rows, in_title & is_word & (tokens.is_common[first] == 0))[rows]
    features["uses against the most"] = n_uses / _post_maxima(n_uses, rows)
    features["nouns"] = in_post[:, USES + 4]
    features["verbs"] = in_post[:, USES + 5]
    features |= dict(zip(_USE_NAMES, rates.T, strict=True))
    for side, classes in (("before", phrases.before), ("after", phrases.after)):
        for name, wanted in _NEIGHBOURS.items():
            features[f"{name} {side}"] = total(np.isin(classes, wanted)) / n_uses

    # Every content word is a phrase too, so the same numbers describe a phrase's words and its neighbours.
    phrase_of_word = np.zeros(len(tokens.keys) + 1, np.int64)
    phrase_of_word[starts[starts == ends]] = phrases.phrase_of_use[starts == ends]
    for name, at in (("first", first), ("last", last)):
        own = phrase_of_word[at]
        features |= {
            f"{name} word's ending": tokens.endings[at],
            f"{name} word's letters": tokens.lengths[at],
            f"{name} word is common": tokens.is_common[at],
            f"{name} word's share in phrase": n_uses / n_uses[own].clip(1),
            f"{name} word's posts in phrase": (n_posts + 0.5) / (n_posts[own] + 2),
        }
        for key in ("uses", "in title", "share of posts", "share in titles", "uses per post", "weight"):
            features[f"{name} word's {key}"] = features[key][own]
        for key in ("starts a run", "ends a run", "is a noun", "is a verb"):
            features[f"{name} word {key}"] = features[key][own]
    verb_endings = np.isin(tokens.endings, (word.PARTICIPLE, word.VERB, word.ADVERB))
    middle = (first + last) // 2
    is_verb = rates[phrase_of_word[middle], 4] + verb_endings[middle] / 2
    features["middle word is a verb"] = np.where(tokens.classes[middle] == CONTENT, is_verb, 0)
    # A neighbour that is a verb or a common word ends a phrase much as a function word does.
    is_boundary = np.append(np.maximum(verb_endings, tokens.is_common), 0)
    for side, classes, at in (("before", phrases.before, starts - 1), ("after", phrases.after, ends + 1)):
        is_content, other = classes == CONTENT, phrase_of_word[at]
        features[f"boundary {side}"] = total(np.where(is_content, is_boundary[at], 1)) / n_uses
        features[f"verb {side}"] = total(np.where(is_content, rates[other, 4], 1)) / n_uses
        features[f"noun {side}"] = total(np.where(is_content, rates[other, 3], 0)) / n_uses

    # A phrase that is seldom used outside one longer phrase is only a part of that.
    longer = np.zeros((2, len(first)))
    parts, wholes = phrases.list_parts()
    np.maximum.at(longer[0], parts, n_uses[wholes] - 1)
    np.maximum.at(longer[1], parts, n_posts[wholes])
    features["uses in a longer phrase"] = longer[0] / n_uses
    features["posts in a longer phrase"] = longer[1] / (n_posts + 1)
    return features


def _span_sums(values: Array, first: Array, last: Array) -> Array:
    sums = np.append(0, values.cumsum())
    spans: Array = sums[last + 1] - sums[first]
    return spans


def _post_maxima(values: Doubles, rows: Array) -> Doubles:
    maxima = np.zeros(rows.max(initial=0) + 1)
    np.maximum.at(maxima, rows, values)
    return maxima[rows]
