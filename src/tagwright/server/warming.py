"""Loading the kernels, the readers and the model's pages before a user has to wait for them."""

from tagwright.tagger import Tagger


def warmed(tagger: Tagger) -> Tagger:
    """After one call of each kind that a request can make."""
    tags = [hit.tag for hit in tagger.complete("", 3)]
    post = {"title": "warming up", "text": " ".join(tags), "user": "nobody", "time": "2024-01-31"}
    tagger.suggest(post["text"], known=tags[:1], exclude=tags[1:2])
    tagger.suggest_many([post, post])
    tagger.suggest_many([post], k=1, only=tags or None, explain=True)
    return tagger
