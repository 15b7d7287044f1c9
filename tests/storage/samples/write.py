"""Writes a sample model, and what it suggests, for each method that has none and for today's format.

Run `python -m tests.storage.samples.write`. A released sample is never changed or deleted.
"""

import json
import random
import shutil
import tempfile
from contextlib import chdir, nullcontext
from pathlib import Path

import tagwright
from tagwright.features.media.base import VISION_VIEWS
from tagwright.methods.registry import find_method, method_names
from tagwright.storage.tensor_file import FORMAT_VERSION
from tests.encoders import write_encoder
from tests.every_method import as_if_many_posts, needs_media, needs_vectors, with_vectors
from tests.media import media_for, write_image_text_encoder, write_vision_encoder

HERE = Path(__file__).parent

# Model-written. Between them the posts and queries reach every kind of word and every vocabulary field.
POSTS = [
    {"title": "Flat sourdough", "text": "My loaf will not rise.", "tags": ["bread", "baking"], "user": "u1"},
    {"title": "Burnt crust", "text": "The loaf is black.", "tags": ["loaves", "ovens"], "time": "2020-01-01"},
    {"title": "Sunken cake", "text": "It rises, then falls.", "tags": ["cake", "baking"], "item": "i1"},
    {"title": "Sour espresso", "text": "Is the grind too coarse?", "tags": ["Café"], "user": "u2"},
    {"text": "Templates in C++ and generics in C#", "tags": ["c++", "c#"], "category": "code"},
    {"text": "緑茶の入れ方", "tags": ["緑茶"], "lang": "ja"},
]
VOCABULARY = [
    {"tag": "baking", "text": "Cooking by dry heat."},
    {"tag": "bread", "id": "urn:example:bread", "aliases": ["loaves"], "parents": ["baking"]},
    {"tag": "ovens", "deprecated": True},
]
QUERIES = [
    {"id": "title", "title": "SOURDOUGH crust", "text": "A flat, black loaf"},
    {"id": "known", "text": "My cake will not rise", "known": ["LOAVES"]},
    {"id": "stems", "text": "espressos and grinders"},
    {"id": "symbols", "text": "c++\u00a0templates"},
    {"id": "unspaced", "text": "緑茶が好き"},
    {"id": "habits", "user": "u2", "item": "i1", "time": "2021-01-01", "lang": "ja", "category": "code"},
    {"id": "empty"},
]
UNTAGGED = ["Are these eggs fresh?", "Boiled eggs", "緑茶の入れ方", "緑茶が好き"]
ENCODER, VISION, MEDIA = "encoder", "vision-encoder", "media"
IMAGE_TEXT = "image-text-encoder"
FILES = {"image": "png", "video": "mkv"}
STATIC, NETWORK = {"encoder": ENCODER, "static": True}, {"width": 8, "word_width": 4, "rate": 0.03}
# Where the defaults would make too simple a model of so few tags, or too large a file.
SETTINGS = {
    "label-tree": {"leaf_size": 3, "trees": 2},
    "fastxml": {"leaf_size": 1, "trees": 3, "cost": 30},
    "pfastrexml": {"leaf_size": 1, "trees": 3, "cost": 30},
    "mlrf": {"leaf_size": 1, "trees": 3},
    "token-vectors": {"width": 4},
    "auto-with-networks": {"include": "token-vectors", "token-vectors.width": 4, "softmax.width": 4},
    "pitf": {"rank": 4},
    "fm": {"rank": 4},
    "galaxc": {"refining_passes": 1},
    "galaxc-with-vectors": STATIC,
    "galaxc-with-subwords": STATIC,
    "dense-neighbours": STATIC,
    "dense-names": STATIC,
    "dense-ridge": STATIC,
    "auto-with-prior": STATIC | {"dense-classifier.width": 8, "untagged": "unknown"},
    "dense-classifier": STATIC | {"width": 8},
    "label-tree-with-vectors": STATIC,
    "text-cnn-with-vectors": STATIC | NETWORK,
    "auto-with-vectors": STATIC | {"dense-classifier.width": 8},
    "auto-with-media": {},
    "label-tree-with-embeddings": {},
    "picture-names": {"vision_encoder": IMAGE_TEXT},
    "auto-with-vocabulary-for-media": {"vision_encoder": IMAGE_TEXT},
    "auto-with-vocabulary": {},
    "label-tree-with-rules": {"vocabulary_only": True},
    "dense-names-with-transformer": {"encoder": ENCODER, "finetune": True},
    "dense-names-with-prefixed-transformer": {"encoder": ENCODER, "encoder_prefix": "sour: "},
    "dense-tokens": {"encoder": ENCODER, "width": 8},
    "auto-with-whitening-and-networks": {"encoder": ENCODER, "softmax.width": 4}
    | {"dense-classifier.width": 8, "dense-tokens.width": 8},
    "dense-classifier-with-onnx": {"encoder": ENCODER, "encoder_prefix": "sour: ", "width": 8},
}


def with_files(posts):
    """A picture and a clip for each, by their paths beside this file."""
    return [
        post | {field: f"{MEDIA}/{at}.{suffix}" for field, suffix in FILES.items()}
        for at, post in enumerate(posts)
    ]


def write_media():
    (HERE / MEDIA).mkdir()
    write_vision_encoder(HERE / VISION, width=8, side=12)
    for post in with_files(POSTS):
        for field in FILES:
            (HERE / post[field]).write_bytes(media_for(post["tags"][0])[field])


def mixed_posts(count):
    """Enough for `auto` to grow trees. Each field is taken from the post with the tags, or from any."""
    draw, posts = random.Random(0), []
    for day in range(count):
        own, post = draw.choice(POSTS), {"time": day * 86_400 + 1_500_000_000}
        for field in ("title", "text", "user", "item", "lang", "category"):
            post[field] = draw.choice([own, draw.choice(POSTS)]).get(field)
        posts.append(post | {"item": post["item"] or str(day), "tags": own["tags"]})
    return posts


def write_sample(path):
    method, posts = (
        path.stem.partition("-with-")[0],
        mixed_posts(400) if path.stem.endswith(("trees", "networks")) else POSTS,
    )
    if "whitening" in path.stem:
        posts = mixed_posts(800)
    is_network = "word_width" in find_method(method).Settings.model_fields
    settings = SETTINGS.get(path.stem, NETWORK if is_network else None)
    queries, vocabulary = QUERIES, VOCABULARY
    if path.stem.endswith("untagged"):
        posts, settings = [*POSTS, *POSTS[:2], {"text": "Lost my keys", "user": "u1"}], {"untagged": "none"}
    if path.stem.endswith(("prior", "self-training")):
        posts = [
            *POSTS,
            *({"text": f"{text} {at}"} for at, text in enumerate(["Baking bread", *UNTAGGED] * 5)),
        ]
    if path.stem.endswith("rules"):
        posts = [post | {"text": f"{post['text']} {at}"} for at, post in enumerate(POSTS[1:3] * 12)]
        vocabulary = [*VOCABULARY, *({"tag": tag, "group": "treat"} for tag in ("cake", "Café", "緑茶"))]
        queries = [*QUERIES, {"id": "grouped", "text": "My cake will not rise", "known": ["Café"]}]
    if needs_vectors(method) or path.stem.endswith("embeddings"):
        posts = with_vectors(posts)
        queries = [
            query | {"vector": post["vector"]} for query, post in zip(queries[:-1], posts, strict=True)
        ]
    if needs_media(method) or path.stem.endswith("media"):
        posts, queries = with_files(posts), with_files(QUERIES[:3]) + QUERIES[3:]
        default = {"vision_encoder": VISION} if {*VISION_VIEWS} & {*find_method(method).views} else {}
        settings = default | (settings or {})
    if "vocabulary" in path.stem:
        posts = None
    with as_if_many_posts() if path.stem.endswith("networks") else nullcontext():
        tagger = tagwright.train(posts, method, vocabulary=vocabulary, settings=settings, threads=1)
    results = tagger.iter_results(queries, k=3)
    cases = [{"post": post, "tags": result["tags"]} for post, result in zip(queries, results, strict=True)]
    lines = "".join(json.dumps(case, ensure_ascii=False) + "\n" for case in cases)
    path.with_suffix(".jsonl").write_text(lines, encoding="utf-8")
    tagger.save(path)


if __name__ == "__main__":
    folder = HERE / f"v{FORMAT_VERSION}"
    folder.mkdir(exist_ok=True)
    if not (HERE / ENCODER).exists():
        write_encoder(HERE / ENCODER, json.dumps(POSTS, ensure_ascii=False), width=16, longest=32)
    if not (HERE / MEDIA).exists():
        write_media()
    if not (HERE / IMAGE_TEXT).exists():
        write_image_text_encoder(HERE / IMAGE_TEXT, width=8, side=12)
    # A model keeps the full path of its encoder, which should not be that of anybody's checkout.
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for name in (ENCODER, VISION, IMAGE_TEXT, MEDIA):
            shutil.copytree(HERE / name, name)
        if not (path := HERE / "new-tags-v2" / "sample.model").exists():
            path.parent.mkdir()
            tagwright.train([{"text": text} for text in UNTAGGED], threads=1).save(path)
        lacking = [name for name in (*method_names(), *SETTINGS) if not any(HERE.glob(f"v*/{name}.model"))]
        for name in (*lacking, "auto", "auto-with-untagged"):
            if not (path := folder / f"{name}.model").exists():
                write_sample(path)
                print(f"Wrote {path}")
