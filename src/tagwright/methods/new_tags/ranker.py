"""The pretrained ranker that gives a phrase its probability of being a tag of its post.

One forest judges the phrase as though the collection had no tags. A second corrects that for the tags that
it has: the more posts have been tagged without a phrase, the less likely it is to be wanted.
"""

from typing import Annotated, NamedTuple

import numpy as np

from tagwright.arrays import Doubles, Floats, Stored
from tagwright.core.strings import Strings
from tagwright.features.function_words import ENGLISH
from tagwright.features.phrases.candidates import Phrases
from tagwright.features.phrases.counts import PhraseCounts, count_letters
from tagwright.kernels.forests import BoostedTrees
from tagwright.methods.new_tags.existing import TagUsage
from tagwright.methods.new_tags.features import Features, describe_phrases
from tagwright.methods.pretrained import load_pretrained

RANKER_NAME = "phrases"
LONG_SHARE = "share of long tags"
"""The feature that tells a collection of keyphrases from one of single words."""

_LONG_SHARE_BY_WORD_LENGTH = ((6.2, 7.2, 7.7), (0.1, 0.3, 0.8))
"""English with longer words is more technical, and more of its tags have several words."""
_DEFAULT_LONG_SHARE = 0.3
_TAGS_WORTH_THE_GUESS = 10
_COMMON_TO_ALL_TAGS = 0.8
"""Long tags are used less than short ones, so their share of the uses is below their share of the tags."""


class Forest(NamedTuple):
    """Boosted trees, with the names of the features that they read."""

    columns: Annotated[Strings, Stored("columns")]
    trees: Annotated[BoostedTrees, Stored("trees")]

    def predict(self, features: Features) -> Floats:
        return self.trees.predict(np.array([features[name] for name in self.columns], np.float32))


class PhraseRanker(NamedTuple):
    """The two forests. Their outputs add up to log-odds."""

    by_text: Annotated[Forest, Stored("by_text")]
    by_usage: Annotated[Forest, Stored("by_usage")]


def score_phrases(phrases: Phrases, counts: PhraseCounts, usage: TagUsage) -> Floats:
    """Return the probability that each phrase is a tag of its post, given that it is not a tag yet."""
    ranker = load_pretrained(RANKER_NAME, PhraseRanker)
    features = describe_phrases(phrases, counts)
    features[LONG_SHARE] = estimate_long_share(phrases, counts, usage)
    logits = ranker.by_text.predict(features)
    if usage.n_tags:
        logits += ranker.by_usage.predict(describe_usage(features, logits, usage))
    probabilities: Floats = 1 / (1 + np.exp(-logits))
    # A post that says "air fryer" twice, and never "fryer" alone, is about the whole.
    parts, wholes = phrases.list_parts()
    n_uses = features["uses"]
    is_bound = (n_uses[wholes] > 1) & (n_uses[wholes] == n_uses[parts]) & (features["words"][wholes] == 2)
    np.maximum.at(probabilities, wholes[is_bound], probabilities[parts[is_bound]])
    return probabilities


def estimate_long_share(phrases: Phrases, counts: PhraseCounts, usage: TagUsage) -> Doubles:
    """Estimate, for each phrase's post, the share of its tags that have several words."""
    n_words, n_letters = count_letters(phrases.tokens)
    word_length = (counts.n_letters + n_letters + 70) / (counts.n_words + n_words + 10)
    is_english = np.array([language == ENGLISH for language in phrases.tokens.languages], np.bool_)
    guess = np.where(is_english, np.interp(word_length, *_LONG_SHARE_BY_WORD_LENGTH), _DEFAULT_LONG_SHARE)
    n_long = _COMMON_TO_ALL_TAGS * usage.n_long + _TAGS_WORTH_THE_GUESS * guess
    return n_long[phrases.rows] / (usage.n_read + _TAGS_WORTH_THE_GUESS)  # type: ignore[no-any-return]


def describe_usage(features: Features, logits: Floats, usage: TagUsage) -> Features:
    """Return what the second forest reads, given the first one's features and outputs."""
    constants = {"novelty": usage.novelty, "tags": usage.n_tags, "unused tags": usage.n_unused}
    return {name: np.full(len(logits), value) for name, value in constants.items()} | {
        "logit": logits,
        "words": features["words"],
        "tagged posts with it": features["share of posts"] * usage.n_posts,
    }
