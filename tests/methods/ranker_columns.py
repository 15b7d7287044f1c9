"""The names of the features that each method offers `auto`. Model files refer to them, so none may change.

A new method with features of its own adds them here.
"""

_RANK = {"score", "place", "best", "share of best"}
_NEIGHBOURS = {
    *("score", "votes", "sharp", "of the user", "of the time", "with known tags", "tags a voter"),
    *("first voter", "nearest voter", "years to first voter", "nearest", "farthest"),
}
AFFINITY = {"sum", "most", "lift", "implies", "never with"}
VECTOR_AFFINITY = {"likeness", "behind best logit", "behind mean logit"}
"""Those of `token-vectors`. `dense-names` gives them with "name " in front."""

_FEATURES = {
    "neighbours": _NEIGHBOURS,
    "dense-neighbours": _NEIGHBOURS,
    "picture-neighbours": _NEIGHBOURS,
    "sound-neighbours": _NEIGHBOURS,
    "vector-neighbours": _NEIGHBOURS,
    "triggers": {"score", "best", "second best", "best by value", "support of best", "mean", "sum"},
    "name-match": {
        *("score", "best", "share", "title share", "aligned", "title aligned", "description share"),
        *("near matches", "whole matches", "starts word", "ends word", "position", "length"),
        *("inside another", "rarity", "recall", "times named", "trust", "title trust"),
    },
    "word-match": {
        *(*_RANK, "match", "total", "share", "title share", "weakest", "title weakest", "strongest"),
        *("title strongest", "first word", "last word", "count", "most count", "position", "spread"),
        *("behind closest", "words", "letters", "names with word"),
        *("trust", "matched", "right", "usual", "precision", "recall"),
    },
    "self-training": _RANK,
    "token-vectors": {"score", "logit", "cosine"},
    "dense-ridge": {
        *_RANK,
        *(
            f"{name} {measure}"
            for name in ("name", "margin", "total")
            for measure in ("z-score", "behind best")
        ),
    },
    "dense-names": {
        *("score", "place", "best", "behind best", "centre", "behind best centre"),
        *("name spread", "centre spread", "usual", "cohesion", "name to centre", "log posts"),
        *("name z-score", "centre z-score", "above usual"),
    },
    "dense-tokens": {*_RANK, "cosine"},
    "dense-classifier": {*_RANK, "cosine"},
    "picture-names": {*_RANK, "by names alone"},
    "history": {
        *("score", "item count", "item lately", "item posts"),
        *("item days idle", "item days since use", "item posts since use"),
        *("user days idle", "user days since use", "user posts since use"),
        *("user lately", "user last few", "user last day", "user this month", "user with known tags"),
        *("user on similar items", "user on the most similar", "user lately on similar items"),
    },
    "mp": {"score", "trend", "unused"},
    "mp-u": {"score", "count", "share", "posts", "variety", "tags a post", "spread"},
    "mp-c": {"score", "in category", "in lang", "lift in category", "lift in lang"},
    "co-occurrence": {"score", *AFFINITY},
    "pitf": {*_RANK, "user", "item"},
    "fm": {*_RANK, "user", "item"},
    "tagcombine": {*_RANK, "bayes", "neighbours", "words"},
}


def feature_names(method):
    return _FEATURES.get(method, _RANK)
