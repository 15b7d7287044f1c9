"""Writes a sample feedback log beside a retrained model, and what they give, if today's format has none.

Run `python tests/storage/samples/write_log.py`. A released sample is never changed or deleted.
"""

import json
from pathlib import Path

import tagwright
from tagwright.engine.edit import TagEditor
from tagwright.engine.erase import erase_user
from tagwright.storage.feedback_log import FeedbackLog
from tagwright.storage.migrations import LOG_VERSION
from tagwright.training import retrain

# Model-written.
POSTS = [
    {"text": "flat loaf", "tags": ["bread", "loaves"]},
    {"text": "sour espresso", "tags": ["coffee", "spam"]},
    {"text": "sunken sponge", "tags": ["cake"]},
]


def write_sample(path):
    tagwright.train(POSTS, "label-tree").save(path)
    tagwright.load(path).learn({"text": "bitter green tea"}, ["tea"], key="learnt")
    TagEditor(path).merge(["loaves"], "bread")
    retrain(path, path, POSTS).save(path)
    tagger = tagwright.load(path)
    tagger.learn(
        {"id": 7, "title": "Mouldy scoby", "user": "u1", "time": "2024-01-31"}, ["Kombucha"], ["tea"]
    )
    tagger.learn({"text": "緑茶の入れ方", "item": "i1", "known": ["tea"]}, ["緑茶"], key="waiting")
    TagEditor(path).rename("cake", "cakes")
    TagEditor(path).block(["spam", "coffee"])
    TagEditor(path).unblock(["coffee"])
    TagEditor(path).merge(["coffee"], "tea")
    TagEditor(path).undo()
    tagger.learn({"text": "a private matter", "user": "u2"}, ["secret"])
    erase_user(path, "u2")
    with FeedbackLog.beside(path).begin_read() as reader:
        rows = [row.posted for _, _, row in reader.all_rows()]
    best = {
        text: tagger.suggest(text)[0].tag for text in ("scoby", "緑茶", "flat loaf", "sponge", "espresso")
    }
    expected = {"rows": rows, "tags": list(TagEditor(path).list_tags()), "best": best, "waiting": 2}
    path.with_suffix(".json").write_text(json.dumps(expected, ensure_ascii=False, indent=1) + "\n", "utf-8")


if __name__ == "__main__":
    folder = Path(__file__).parent / f"log-v{LOG_VERSION}"
    if not folder.exists():
        folder.mkdir()
        write_sample(folder / "sample.model")
