"""The options of a suggestion that change nothing. To a service that is routine; typed, it is a slip."""

from collections.abc import Iterator, Mapping, Sequence

from tagwright.core.strings import UNKNOWN
from tagwright.core.vocabulary import pick_label
from tagwright.engine.standing import Standing

_MOST_NAMED = 3


def unheeded(standing: Standing, typed: Mapping[str, Sequence[str]], language: str | None) -> Iterator[str]:
    """A note for each. `typed` has the tags that were given to each option."""
    vocabulary = standing.model.vocabulary
    for option, given in typed.items():
        names = standing.labels.understood(given, language) if given else ()
        lacking = [name for name in dict.fromkeys(names) if vocabulary.find(name) == UNKNOWN]
        for name in lacking[:_MOST_NAMED]:
            remedy = standing.chooser.remedy(name, option)
            yield f"Ignored in {option}: the model has no tag {name!r}; {remedy}"
        if more := len(lacking[_MOST_NAMED:]):
            yield f"Ignored in {option}: {more:,} more that the model lacks."
    if language and not any(
        pick_label(vocabulary.labels(tag), language) for tag in range(vocabulary.n_listed)
    ):
        yield (
            f"Ignored --language: the model has no labels in {language!r}; "
            "train with a --vocabulary that has some, or for the post's own language give --post-lang"
        )
