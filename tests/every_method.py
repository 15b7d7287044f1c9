"""For the tests that go through every method: each one's needs, and settings that keep a network small."""

from dataclasses import replace

from tagwright.core.posts import Posts
from tagwright.features.media.base import CROPS, VIEW_FIELDS, VISION_VIEWS
from tagwright.methods.base import ENCODER, HIERARCHY
from tagwright.methods.registry import find_method
from tests.encoders import tiny_encoder
from tests.media import media_for, tiny_vision_encoder

_SMALL_NETWORK = {"width": 32, "word_width": 32, "passes": 3, "batch": 64, "rate": 0.02}


def quick(name):
    method = find_method(name)
    small = {key: value for key, value in _SMALL_NETWORK.items() if key in method.Settings.model_fields}
    settings = (small if method.extra else {}) | (
        {"encoder": tiny_encoder()} if ENCODER in method.needs else {}
    )
    if needs_media(name) and {*VISION_VIEWS} & {*method.views}:
        settings["vision_encoder"] = tiny_vision_encoder()
    return settings | ({"side": 24} if CROPS in method.views else {})


def needs_media(name):
    return name != "auto" and not VIEW_FIELDS.keys().isdisjoint(find_method(name).views)


def with_media(posts, name=None):
    """Dicts or `Posts`, with files that show each post's first tag; for a method, if it needs them."""
    if name and not needs_media(name):
        return posts
    if not isinstance(posts, Posts):
        return [post | media_for(post["tags"][0]) for post in posts]
    files = [media_for(tags[0]) for tags in posts.tag_lists()]
    return replace(
        posts, columns=posts.columns | {field: [each[field] for each in files] for field in files[0]}
    )


def needs_hierarchy(name):
    return HIERARCHY in find_method(name).needs


def threads_for(name, wanted=2):
    """PyTorch's threads would spin while tests run beside each other."""
    return 1 if find_method(name).extra else wanted
