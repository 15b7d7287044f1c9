"""Writes a sample feedback log beside a retrained model, and what they give, if today's format has none.

Run `python tests/storage/samples/write_log.py`. A released sample is never changed or deleted.
"""

import json
from pathlib import Path

import tagwright
from tagwright.engine.editing import Editor
from tagwright.engine.erasing import erase_user
from tagwright.engine.retraining import retrain
from tagwright.storage.feedback_log import LOG_VERSION, FeedbackLog

# Model-written.
POSTS = [
    {"text": "flat loaf", "tags": ["bread", "loaves"]},
    {"text": "sour espresso", "tags": ["coffee", "spam"]},
    {"text": "sunken sponge", "tags": ["cake"]},
]


def write_sample(path):
    tagwright.train(POSTS, "label-tree").save(path)
    tagwright.load(path).learn({"text": "bitter green tea"}, ["tea"], key="learnt")
    Editor(path).merge(["loaves"], "bread")
    retrain(path, path, POSTS).save(path)
    tagger = tagwright.load(path)
    tagger.learn(
        {"id": 7, "title": "Mouldy scoby", "user": "u1", "time": "2024-01-31"}, ["Kombucha"], ["tea"]
    )
    tagger.learn({"text": "緑茶の入れ方", "item": "i1", "known": ["tea"]}, ["緑茶"], key="waiting")
    Editor(path).rename("cake", "cakes")
    Editor(path).block(["spam", "coffee"])
    Editor(path).unblock(["coffee"])
    Editor(path).merge(["coffee"], "tea")
    Editor(path).undo()
    tagger.learn({"text": "a private matter", "user": "u2"}, ["secret"])
    erase_user(path, "u2")
    with FeedbackLog.beside(path).reading() as reader:
        rows = [row.posted for _, _, row in reader.everything()]
    best = {
        text: tagger.suggest(text)[0].tag for text in ("scoby", "緑茶", "flat loaf", "sponge", "espresso")
    }
    expected = {"rows": rows, "tags": list(Editor(path).listing()), "best": best, "waiting": 2}
    path.with_suffix(".json").write_text(json.dumps(expected, ensure_ascii=False, indent=1) + "\n", "utf-8")


if __name__ == "__main__":
    folder = Path(__file__).parent / f"log-v{LOG_VERSION}"
    if not folder.exists():
        folder.mkdir()
        write_sample(folder / "sample.model")
