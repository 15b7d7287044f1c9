"""Writes a sample model, and what it suggests, for each method that has none in today's format.

Run `python tests/storage/samples/write.py`. A released sample is never changed or deleted.
"""

import json
from pathlib import Path

import tagwright
from tagwright.methods.registry import method_names
from tagwright.storage.tensor_file import FORMAT_VERSION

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
# Where the defaults would make so few tags too simple a model.
SETTINGS = {"label-tree": {"leaf_size": 3, "trees": 2}}


def write_sample(method, path):
    tagger = tagwright.train(POSTS, method, vocabulary=VOCABULARY, settings=SETTINGS.get(method))
    results = tagger.iter_results(QUERIES, k=3)
    cases = [{"post": post, "tags": result["tags"]} for post, result in zip(QUERIES, results, strict=True)]
    lines = "".join(json.dumps(case, ensure_ascii=False) + "\n" for case in cases)
    path.with_suffix(".jsonl").write_text(lines, encoding="utf-8")
    tagger.save(path)


if __name__ == "__main__":
    folder = HERE / f"v{FORMAT_VERSION}"
    folder.mkdir(exist_ok=True)
    for method in method_names():
        if not (path := folder / f"{method}.model").exists():
            write_sample(method, path)
            print(f"Wrote {path}")
