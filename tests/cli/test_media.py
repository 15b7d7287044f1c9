"""The commands on a folder of photos: training on their keywords, and writing sidecars."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import tagwright
from tagwright.core.calibration import HeldOut
from tagwright.io.read import read_posts
from tagwright.methods.auto.auto import Auto
from tagwright.tools.sidecars import find_sure_threshold
from tests.media import encode_recording, encode_xmp, media_for, tiny_vision_encoder, tone
from tests.speech import ESPRESSO, SENTENCES, record

TAGS = ("lake", "forest", "city")


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("media") / "photos"
    folder.mkdir()
    for number in range(30):
        picture = Image.open(io.BytesIO(media_for(TAGS[number % 3])["image"])).convert("RGB")
        picture.putpixel((0, 0), (number, 0, 0))  # Training would leave out exact copies.
        picture.save(folder / f"{number}.png")
        (folder / f"{number}.png.xmp").write_bytes(encode_xmp([TAGS[number % 3]]))
    return folder


@pytest.fixture(scope="module")
def model(photos):
    tagwright.train(photos, settings={"vision_encoder": tiny_vision_encoder()}).save(
        photos.parent / "a.model"
    )
    return photos.parent / "a.model"


@pytest.fixture
def new(tmp_path):
    """New files, whose names suggest the wrong tags."""
    folder = tmp_path / "new"
    folder.mkdir()
    (folder / "city.png").write_bytes(media_for("lake")["image"])
    (folder / "broken.jpg").write_bytes(b"\xff\xd8\xff")
    (folder / "lake.mkv").write_bytes(media_for("forest")["video"])
    return folder


def test_training_goes_on_past_a_broken_file(cli, photos, tmp_path):
    folder = shutil.copytree(photos, tmp_path / "photos")
    (folder / "7.png").write_bytes(media_for("forest")["image"][:-40])
    done = cli("train", folder, "-o", tmp_path / "m", "--set", f"vision_encoder={tiny_vision_encoder()}")
    assert done.status == 0
    assert all(part in done.err for part in ("7.png is damaged", "Going on without 1 file.", "on 30 posts"))


def test_one_file_gets_suggestions(cli, model, new):
    assert cli("suggest", model, "--image", new / "city.png", "--json").json()["tags"][0]["tag"] == "lake"
    assert cli("suggest", model, "--video", new / "lake.mkv", "--json").json()["tags"][0]["tag"] == "forest"
    assert "broken.jpg is not a picture" in cli("suggest", model, "--image", new / "broken.jpg").refusal()
    assert "give it as --image" in cli("suggest", model, new / "city.png").err
    assert "has learnt from no audio" in cli("suggest", model, "--audio", new / "lake.mkv").err


def test_suggestions_are_added_to_sidecars(cli, model, new):
    (new / "city.xmp").write_text("<not closed")
    before = {path: path.read_bytes() for path in new.iterdir()}
    done = cli("suggest", model, "--input", new, "--sidecars", "-k", 1)
    assert [row["id"] for row in done.json_lines()] == ["broken.jpg", "city.png", "lake.mkv"]
    assert all(
        part in done.err for part in ("city.xmp, that has XMP", "written for 2 files", "of 1 of 3 files")
    )
    assert {path: path.read_bytes() for path in before} == before
    assert read_posts(new).tag_lists() == [(), (), ("forest",)]
    assert "of 0 of 3 files" in cli("suggest", model, "--input", new, "--sidecars", "-k", 1).err


def test_by_default_sidecars_get_only_the_sure_tags(cli, model, new):
    done = cli("suggest", model, "--input", new / "city.png", "--sidecars")
    assert [hit["tag"] for hit in done.json()["tags"]] == ["lake"]
    assert read_posts(new).tag_lists() == [(), ("lake",), ()]
    assert "Kept only the sure tags" in done.err
    done = cli("suggest", model, "--input", new / "city.png", "--sidecars", "--threshold", 0)
    assert set(read_posts(new).tag_lists()[1]) == set(TAGS)
    assert "sure" not in done.err


def test_a_model_that_cannot_be_sure_writes_sidecars_only_at_a_given_threshold(cli, photos, new, tmp_path):
    settings = {"vision_encoder": tiny_vision_encoder()}
    tagwright.train(photos, method="picture-neighbours", settings=settings).save(tmp_path / "m")
    command = ("suggest", tmp_path / "m", "--input", new / "city.png", "--sidecars")
    done = cli(*command)
    assert done.json()["tags"][0]["tag"] == "lake"
    assert "Choose a --threshold" in done.err
    assert not list(new.glob("*.xmp"))
    assert "of 1 of 1 files" in cli(*command, "--threshold", 0.1).err


@pytest.mark.parametrize(
    ("scores", "right", "threshold"),
    [
        ([0.875, 0.75, 0.625] * 20, [True, True, False] * 20, 0.75),
        ([0.875] * 90 + [0.125] * 10, [True] * 90 + [False] * 10, 0.5),
        ([0.875, 0.75] * 20, [False, True] * 20, None),
    ],
)
def test_a_sure_tag_has_the_precision_and_is_likelier_right_than_wrong(
    model, monkeypatch, scores, right, threshold
):
    held_out = HeldOut(np.float32(scores)[:, None], np.array(right)[:, None], np.ones(len(right), np.int32))
    monkeypatch.setattr(Auto, "held_out", lambda self: held_out)
    for module in ("core.calibration", "engine.options"):
        monkeypatch.setattr(f"tagwright.{module}.FEW_TAGGED_POSTS", 1)
    assert find_sure_threshold(tagwright.load(model), 5) == threshold


def test_no_sidecar_gets_a_guess(cli, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := Path("new")).mkdir()
    (folder / "whole.png").write_bytes(media_for("lake")["image"])
    (folder / "cut.png").write_bytes(media_for("lake")["image"][:-40])
    (folder / "never-learnt.mka").write_bytes(encode_recording(sound=tone(440)))
    assert "of 1 of 1 files" in cli("suggest", model, "--input", folder / "whole.png", "--sidecars").err
    assert [path.name for path in folder.glob("*.xmp")] == ["whole.png.xmp"]
    done = cli("suggest", model, "--input", folder, "--sidecars")
    assert "never-learnt.mka gave the model nothing to go by" in done.err
    assert [path.name for path in folder.glob("*.xmp")] == ["whole.png.xmp"]


def test_a_folder_without_keywords_is_refused(cli, new, tmp_path):
    assert "need XMP or IPTC keywords" in cli("train", new, "-o", tmp_path / "m").err


def test_sidecars_are_only_for_media(cli, model, jsonl):
    assert (
        "--sidecars is for"
        in cli("suggest", model, "--input", jsonl([{"text": "a"}]), "--sidecars").refusal()
    )
    assert "goes with --input" in cli("suggest", model, "a", "--sidecars").refusal()


def test_paths_are_relative_to_the_data_file(cli, model, new, jsonl):
    data = jsonl([{"image": "new/city.png", "tags": ["lake"]}, {"video": "new/lake.mkv", "tags": ["forest"]}])
    assert cli("evaluate", model, data, "--json").json()["P@1"] == 1


def test_a_split_finds_its_files_and_is_confirmed_from_anywhere(cli, photos, tmp_path):
    assert cli("split", photos, "-o", tmp_path / "split").status == 0
    assert not json.loads((tmp_path / "split" / "test.jsonl").read_text().split("\n")[0])["image"].startswith(
        "/"
    )
    moved = shutil.copytree(tmp_path / "split", tmp_path / "a" / "b")
    assert cli("split", photos, "--check", moved, "-o", tmp_path / "c" / "d").status == 0
    for folder in (tmp_path / "split", tmp_path / "c" / "d"):
        both = read_posts([folder / "train.jsonl", folder / "test.jsonl"])
        assert sorted(both.media("image")) == sorted(read_posts(photos).media("image"))


def test_split_and_compare_follow_the_protocol_of_personalised_tagging(cli, jsonl, tmp_path):
    rows = [
        {
            "user": f"u{user}",
            "text": f"{user} {post}",
            "tags": ["habit", f"t{post % 3}", f"rare {user} {post}"],
        }
        for user in range(5)
        for post in range(9)
    ]
    sampling = ("--top-tags", 4, "--users", 3, "--max-habit", 0.5, "--core", 3, "--per-user")
    assert cli("split", jsonl(rows), "-o", tmp_path / "s", *sampling).status == 0
    train, test = (read_posts(tmp_path / "s" / name) for name in ("train.jsonl", "test.jsonl"))
    assert (len(train), len(test), len(set(test.strings("user")))) == (24, 3, 3)
    assert set(train.tag_lists()) == {("t0",), ("t1",), ("t2",)}
    assert set(train.strings("text")).isdisjoint(test.strings("text"))
    assert cli("split", tmp_path / "posts.jsonl", "--check", tmp_path / "s").status == 0


def test_a_comparison_plots_each_k_and_notices_a_changed_file(cli, photos, tmp_path, inline_worker):
    folder = shutil.copytree(photos, tmp_path / "photos")
    command = ["compare", folder, "--method", "mp", "--method", "bp-mll", "--metric", "F1@4", "--threads", 1]
    command += ["--set", "bp-mll.passes=2", *(f"-k{k}" for k in range(1, 5)), "--report", tmp_path / "r.html"]
    assert cli(*command).status == 0
    assert "F1 at each k" in (tmp_path / "r.html").read_text()
    assert "Reusing" in cli(*command).err
    (folder / "0.png").write_bytes(media_for("other")["image"])
    assert "Reusing" not in cli(*command).err


def test_retraining_learns_from_the_files_that_feedback_names(cli, model, photos, tmp_path):
    own, picture = shutil.copy(model, tmp_path), tmp_path / "new.png"
    picture.write_bytes(media_for("desert")["image"])
    tagwright.load(own).learn({"image": picture, "video": b"never stored"}, ["desert"])
    assert cli("feedback", own).json() == {"image": str(picture), "accepted": ["desert"], "rejected": []}
    assert cli("train", photos, "--from", own, "-o", own).status == 0
    assert tagwright.load(own).suggest(image=picture)[0].tag == "desert"


def test_inspect_names_broken_and_missing_files(cli, new, jsonl):
    shown = cli("inspect", new).out
    assert "broken.jpg is not a picture" in shown
    assert "XMP or IPTC keywords" in shown
    assert "XMP or IPTC keywords" in cli("split", new, "-o", new.parent / "s").err
    data = jsonl([{"image": "new/city.png"}, {"image": "new/gone.png", "video": False}])
    (warning,) = cli("inspect", data, "--json").json()["warnings"]
    assert (warning["kind"], warning["count"], warning["examples"][0][0]["post"]) == ("missing_files", 1, 2)


def test_a_stock_picture_or_an_address_does_not_make_a_duplicate(cli, new, jsonl):
    images = ["new/city.png", "new/city.png", "https://example.invalid/a.png", "/img/b.png", "new/city.png"]
    data = jsonl([{"text": text, "image": image} for text, image in zip("abcca", images, strict=True)])
    found = {each["kind"]: each["examples"] for each in cli("inspect", data, "--json").json()["warnings"]}
    assert [[post["post"] for post in same] for same in found["repeated_posts"]] == [[1, 5], [3, 4]]


def test_a_split_leaves_a_sites_own_paths_as_they_are(cli, jsonl, tmp_path):
    data = jsonl([{"text": str(number), "image": "/img/a.png", "tags": ["a"]} for number in range(5)])
    assert cli("split", data, "-o", tmp_path / "s").status == 0
    assert json.loads((tmp_path / "s" / "test.jsonl").read_text())["image"] == "/img/a.png"


def test_a_model_of_text_tags_what_is_said(cli, cooking_model, speech, tmp_path):
    (tmp_path / "talk.mka").write_bytes(record(ESPRESSO))
    done = cli("suggest", cooking_model, "--audio", tmp_path / "talk.mka", "--explain")
    assert (done.out, done.err) == (cli("suggest", cooking_model, SENTENCES[ESPRESSO], "--explain").out, "")
