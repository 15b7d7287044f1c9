"""The model of a review: a trained one, with the decisions that it has not been trained on as feedback."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from tagwright.core.posts import MEDIA_FIELDS, STRING_FIELDS, VECTOR, Posts
from tagwright.core.vectors import unpack_vector
from tagwright.engine.predict import Suggestion
from tagwright.errors import TagwrightError
from tagwright.storage.post_history import to_keys
from tagwright.tagger import Tagger

logger = logging.getLogger(__name__)

_MIN_NEW_POSTS, _MIN_NEW_SHARE = 5, 0.1
"""The model is trained again once this many posts have other tags, and this share of its tagged posts."""


class Verdicts(NamedTuple):
    """All the tags that a person has accepted for one post, and all that they have rejected."""

    accepted: tuple[str, ...] = ()
    rejected: tuple[str, ...] = ()


class Suggester:
    """Suggests tags for a collection's posts, and keeps up with the decisions. Threads may share it.

    Args:
        posts: The posts, with the tags that people gave or accepted.
        decisions: The decisions so far, by row.
        model: The user's own model, whose files are never written. Or else a function that trains one.
        language: The language of the labels to show.

    Attributes:
        tagger: The model with its feedback, which is in memory.
        training: The thread that is training the next model, if any.
    """

    def __init__(
        self,
        posts: Posts,
        decisions: dict[int, Verdicts],
        model: Tagger | Callable[[Posts], Tagger],
        language: str | None,
    ) -> None:
        self.posts, self.language = posts, language
        self.training: threading.Thread | None = None
        self._decisions, self._lock = decisions, threading.RLock()
        self._train = None if isinstance(model, Tagger) else model
        self._use(model if isinstance(model, Tagger) else model(posts), posts)

    def update(self, posts: Posts, decisions: dict[int, Verdicts]) -> None:
        """Take some posts' decisions in place of their earlier ones. `posts` has the tags that result."""
        with self._lock:
            earlier = {row: self._decisions.get(row, Verdicts()) for row in decisions}
            self.posts, self._decisions = posts, self._decisions | decisions
            is_taken_back = any(
                not set(old) <= set(new)
                for row in decisions
                for old, new in zip(earlier[row], decisions[row], strict=True)
            )
            if is_taken_back:  # A log cannot forget a row.
                self._use(self._model, self._trained_on)
            else:
                self._learn(self.tagger, decisions)
            if self._train and not self.training and self._is_outdated():
                self.training = threading.Thread(target=self._retrain, args=[self._train], daemon=True)
                self.training.start()

    def suggest(self, rows: Sequence[int], k: int, **options: Any) -> Iterator[list[Suggestion]]:
        """Yield each post's further tags. Unless `only` is given, they may be new ones."""
        tagger, posts = self.tagger, self.posts.take(rows)
        unread = set(MEDIA_FIELDS) - {*tagger.media_fields, *tagger.model.views.speech_fields()}
        queries = posts.with_column("known", posts.tag_lists()).without("tags", *unread)
        options.setdefault("new_tags", "only" not in options and not tagger.vocabulary.is_closed)
        predictions = tagger.iter_predictions(queries, k, language=self.language, **options)
        return (prediction.suggestions for prediction in predictions)

    def find_training_post(self, id: str | None, position: int) -> int | None:
        """Return the row of a post that an explanation names, or None if it is not in the collection."""
        if self._train:
            rows = [row for row, tags in enumerate(self._trained_on.tag_lists()) if tags]
            return rows[position] if position < len(rows) else None
        ids = self.posts.strings("id")
        return ids.index(id) if id and id in ids else None

    def _use(self, model: Tagger, trained_on: Posts) -> None:
        self._model, self._trained_on = model, trained_on
        tagger = model.copy_in_memory()
        self._learn(tagger, self._decisions)
        self.tagger = tagger

    def _learn(self, tagger: Tagger, rows: Iterable[int]) -> None:
        columns, tags, trained = self.posts.columns, self.posts.tag_lists(), self._trained_on.tag_lists()
        # Feedback with one id is taken to be about one post, and a table's ids may repeat.
        fields = [field for field in (*STRING_FIELDS, *MEDIA_FIELDS) if field in columns and field != "id"]
        for row in rows:
            accepted, rejected = self._decisions[row]
            if rejected or (accepted and not (self._train and tags[row] == trained[row])):
                post = {field: columns[field][row] for field in fields if columns[field][row]}
                post[VECTOR] = unpack_vector(self.posts.strings(VECTOR)[row])
                tagger.learn(post, tags[row], rejected)

    def _is_outdated(self) -> bool:
        """Return whether the model lacks many decisions, or was trained on one that has been taken back."""
        tags, trained = self.posts.tag_lists(), self._trained_on.tag_lists()
        changed = [row for row in self._decisions if tags[row] != trained[row]]
        return len(changed) >= max(_MIN_NEW_POSTS, _MIN_NEW_SHARE * sum(map(bool, trained))) or any(
            to_keys(trained[row]) - to_keys((*tags[row], *self._decisions[row].rejected)) for row in changed
        )

    def _retrain(self, train: Callable[[Posts], Tagger]) -> None:
        while self.training is threading.current_thread():
            posts, model = self.posts, self._model
            try:
                model = train(posts)
                model.suggest("tag")  # The first suggestion is slow, and nobody should wait for it.
            except TagwrightError as error:
                logger.warning(f"The model cannot be trained again, so the earlier one stays: {error}")
                self._train = None
            with self._lock:
                self._use(model, posts)
                if not (self._train and self._is_outdated()):
                    self.training = None
