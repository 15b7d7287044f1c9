"""Helpers for the tests that run every method: the data that each needs, and settings that keep it quick."""

import zlib
from dataclasses import replace
from unittest import mock

import numpy as np

from tagwright.core.posts import VECTOR, Posts
from tagwright.core.vectors import pack_vector
from tagwright.features.media.base import CROPS, TAG_VECTORS, VIEW_FIELDS, VISION_VIEWS
from tagwright.methods.base import ENCODER, HIERARCHY
from tagwright.methods.registry import find_method
from tests.encoders import tiny_encoder
from tests.media import media_for, tiny_image_text_encoder, tiny_vision_encoder

_SMALL_NETWORK = {"width": 32, "word_width": 32, "passes": 3, "batch": 64, "rate": 0.02}


def quick(name):
    """Return settings that make a network small, and give a method the tiny encoders that it needs."""
    method = find_method(name)
    small = {key: value for key, value in _SMALL_NETWORK.items() if key in method.Settings.model_fields}
    settings = (small if method.extra else {}) | (
        {"encoder": tiny_encoder()} if ENCODER in method.needs else {}
    )
    if needs_media(name) and {*VISION_VIEWS} & {*method.views}:
        settings["vision_encoder"] = (
            tiny_image_text_encoder() if TAG_VECTORS in method.views else tiny_vision_encoder()
        )
    return settings | ({"side": 24} if CROPS in method.views else {})


def as_if_many_posts():
    """Return a context in which `auto` treats a hundred posts as it would ten thousand."""
    return mock.patch("tagwright.methods.base._MAX_SMALL_POSTS", 100)


def needs_media(name):
    return not VIEW_FIELDS.keys().isdisjoint(find_method(name).views)


def needs_vectors(name):
    return VECTOR in find_method(name).views


def vector_for(tag):
    return np.random.default_rng(zlib.crc32(tag.encode())).normal(size=8).round(2).tolist()


def with_media(posts, name=None):
    """Add files or vectors that show each post's first tag to dicts or `Posts`, if the method needs them."""
    if name and needs_vectors(name):
        return with_vectors(posts)
    if name and not needs_media(name):
        return posts
    if not isinstance(posts, Posts):
        return [post | media_for(post["tags"][0]) for post in posts]
    files = [media_for(tags[0]) for tags in posts.tag_lists()]
    return replace(
        posts, columns=posts.columns | {field: [each[field] for each in files] for field in files[0]}
    )


def with_vectors(posts):
    if not isinstance(posts, Posts):
        return [post | {VECTOR: vector_for(post["tags"][0])} for post in posts]
    return posts.with_column(VECTOR, [pack_vector(vector_for(tags[0])) for tags in posts.tag_lists()])


def needs_hierarchy(name):
    return HIERARCHY in find_method(name).needs


def threads_for(name, wanted=2):
    """Return one thread for a PyTorch method, whose threads would spin while tests run side by side."""
    return 1 if find_method(name).extra else wanted
