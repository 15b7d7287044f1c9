import pickle

import numpy as np
import pytest
from PIL import Image

from tagwright.core.posts import Posts
from tagwright.core.runtime import Runtime
from tagwright.errors import SettingsError
from tagwright.features.base import ViewSpec
from tagwright.features.media import acoustics, extraction, pictures
from tagwright.features.media.base import ArrayStore, MediaFeatures, has_readable_media
from tagwright.features.media.pictures import extract_crops
from tagwright.features.media.vision import VisionModel
from tagwright.features.views import fit_views
from tests.media import encode_recording, media_for, tiny_vision_encoder, tone, write_vision_encoder

NOISE = np.random.default_rng(0).integers(256, size=(100, 100, 3), dtype=np.uint8)


def test_shuffling_pixels_leaves_the_histogram():
    shuffled = np.random.default_rng(0).permutation(NOISE.reshape(-1, 3)).reshape(NOISE.shape)
    before, after = (pictures.extract_colours(each)[pictures.HISTOGRAM] for each in (NOISE, shuffled))
    assert (len(before), before.sum()) == (64, pytest.approx(1))
    assert np.array_equal(before, after)


def test_swapping_two_blocks_swaps_their_moments():
    swapped = NOISE.copy()
    swapped[:20, :20], swapped[:20, 20:40] = NOISE[:20, 20:40], NOISE[:20, :20]
    before, after = (
        pictures.extract_colours(each)[pictures.MOMENTS].reshape(25, 3, 3) for each in (NOISE, swapped)
    )
    assert np.array_equal(before[[1, 0, *range(2, 25)]], after)
    red = NOISE[:20, :20, 0] / 255
    assert before[0, 0] == pytest.approx([red.mean(), red.std(), np.cbrt(((red - red.mean()) ** 3).mean())])


@pytest.mark.parametrize(("width", "means"), [(200, [50, 100, 150]), (100, [44, 50, 56])])
def test_the_crops_run_from_corner_to_corner(width, means):
    ramp = Image.fromarray(np.tile(np.arange(width, dtype=np.uint8), (100, 1))).convert("RGB")
    assert extract_crops(ramp).mean((1, 2, 3)) == pytest.approx(means, abs=1)


def test_sound_features_depend_on_pitch_and_not_on_volume():
    loud, soft, high = map(acoustics.extract_sound_features, (tone(440), tone(440) / 64, tone(2000)))
    assert loud == pytest.approx(soft, abs=1e-3)
    assert np.abs(loud - high).max() > 1


@pytest.mark.parametrize("samples", [np.zeros(9000, np.float32), np.ones(1, np.float32), tone(99, seconds=9)])
def test_any_sound_has_finite_features(samples):
    assert np.isfinite(acoustics.extract_sound_features(samples)).sum() == acoustics.N_SOUND_FEATURES


def test_media_features_can_be_sent_to_another_process(monkeypatch):
    monkeypatch.setattr("tagwright.features.media.base._CHUNK_BYTES", 50_000)
    store = ArrayStore(NOISE.shape, np.uint8)
    view = MediaFeatures(store, np.array([store.add(NOISE // share) for share in (1, 2, 3)] + [-1]))
    sent = pickle.loads(pickle.dumps(view.take([2, 3, 0])))
    assert np.array_equal(np.concatenate(list(sent.chunks())), [NOISE // 3, NOISE * 0, NOISE])


def test_vectors_are_cached_by_contents_and_by_encoder(cache, tmp_path, monkeypatch):
    encoded, encode = [], VisionModel.encode
    monkeypatch.setattr(VisionModel, "encode", lambda self, some: encoded.extend(some) or encode(self, some))

    def run(encoder, *tags):
        for at, tag in enumerate(tags):
            (tmp_path / f"{at}.png").write_bytes(media_for(tag)["image"])
        posts = Posts(len(tags), {"image": [str(tmp_path / f"{at}.png") for at in range(len(tags))]})
        encoded.clear()
        extraction._recent.clear()
        (found,) = fit_views(posts, [], ViewSpec(("picture",), None, encoder), Runtime(2))[1].views.values()
        return found.read(np.arange(len(tags))), len(encoded) - 1  # One is for the signature.

    first, count = run(tiny_vision_encoder(), "a", "b")
    again, further = run(tiny_vision_encoder(), "b", "a", "c")
    assert (count, further, run(write_vision_encoder(tmp_path / "other", seed=1), "a", "b")[1]) == (2, 1, 2)
    assert np.array_equal(first, again[[1, 0]])


def test_only_a_post_whose_file_gave_features_has_readable_media():
    sound, silent_film = media_for("a")["video"], encode_recording([NOISE])
    posts = Posts(
        5,
        {
            "image": [media_for("a")["image"], b"damaged", "", "", ""],
            "video": ["", "", sound, silent_film, ""],
        },
    )
    dataset = fit_views(posts, [], ViewSpec(("colours", "sound")), Runtime(1))[1]
    assert has_readable_media(dataset).tolist() == [True, False, True, False, False]


def test_a_convolutional_encoder_gives_regions_too(tmp_path):
    from transformers import ResNetConfig, ResNetModel

    ResNetModel(ResNetConfig(embedding_size=4, hidden_sizes=[8], depths=[1])).save_pretrained(tmp_path)
    (tmp_path / "preprocessor_config.json").write_text('{"size": {"shortest_edge": 48}}')
    vectors = VisionModel(str(tmp_path), "", "cpu").encode([Image.fromarray(NOISE)])
    assert np.linalg.norm(vectors, axis=2) == pytest.approx(np.ones((1, 10)))


def test_an_encoder_that_lacks_weights_is_refused(tmp_path):
    write_vision_encoder(tmp_path)
    config = tmp_path / "config.json"
    config.write_text(config.read_text().replace('"num_hidden_layers": 1', '"num_hidden_layers": 2'))
    with pytest.raises(SettingsError, match=r"lack some of its weights.*give a vision model"):
        VisionModel(str(tmp_path), "", "cpu")
