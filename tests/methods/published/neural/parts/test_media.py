"""Each picture encoder, clip encoder and fusion has the mechanism that sets it apart."""

import numpy as np
import pytest
import torch

from tagwright.methods.published.neural.parts.base import Encoding
from tagwright.methods.published.neural.parts.fusion import AlternatingCoattention, ParallelCoattention
from tagwright.methods.published.neural.settings import NetworkSettings
from tagwright.methods.trainer.losses import Targets
from tests.media import encode_picture, encode_recording, solid_colour, tiny_vision_encoder, tone
from tests.methods.corpus import best_tags
from tests.methods.published.neural.networks import differ, fit_small, fit_untrained, make_batch

SMALL = {"side": 24, "rate": 0.01}
COLOURS = {colour: encode_picture(solid_colour(colour)) for colour in ("red", "blue")}


def stripes(way, seed):
    """Half black and half white, whichever way they run."""
    row = np.roll(np.tile(np.repeat([0, 255], 4), 4), seed).astype(np.uint8)
    pixels = np.broadcast_to(row, (32, 32))
    return encode_picture(np.ascontiguousarray(pixels.T if way == "across" else pixels))


def accuracy(model, posts):
    return np.mean([best_tags(model, post, 1) == [post["tags"][0]] for post in posts])


def test_convolutions_tell_stripes_that_a_histogram_cannot():
    posts = [{"image": stripes(way, seed), "tags": (way,)} for way in ("across", "down") for seed in range(8)]
    assert accuracy(fit_small("image-cnn", posts * 4, **SMALL), posts) == 1
    assert accuracy(fit_small("image-cnn", posts * 4, picture_reader="colour-histogram"), posts) < 0.7


def test_the_pretrained_autoencoder_reconstructs_better_than_the_mean_picture():
    colours = np.random.default_rng(0).integers(256, size=(40, 3))
    posts = [
        {"image": encode_picture(solid_colour(tuple(colour))), "tags": ("same",)} for colour in colours
    ] * 15
    model = fit_untrained("image-autoencoder", posts, side=24)
    encoder, batch = model.method.network.picture_encoder, make_batch(model, *posts[:40])
    assert encoder.auxiliary_loss(batch) < encoder.pixels(batch).var(0).mean() / 2


def test_the_discriminator_and_the_network_each_learn_only_from_their_own_loss():
    posts = [{"image": image, "tags": (colour,)} for colour, image in COLOURS.items()]
    model = fit_untrained("resnet-adversarial", posts, side=24)
    network = model.method.network.float().requires_grad_()
    targets = Targets(torch.arange(2), torch.eye(2), torch.zeros(2, 2))
    for term, moved in (
        ("generator_loss", network.picture_encoder),
        ("discriminator_loss", network.discriminator),
    ):
        network.zero_grad()
        predicted = network.tag_module(network(make_batch(model, *posts)), targets.tag_ids).sigmoid()
        getattr(network.discriminator, term)(predicted, targets).backward()
        for part in (network.picture_encoder, network.discriminator):
            assert any(each.grad is not None and each.grad.any() for each in part.parameters()) == (
                part is moved
            )


def test_an_adversarial_weight_of_0_is_plain_training():
    posts = [{"image": image, "tags": (colour,)} for colour, image in COLOURS.items()]
    off = fit_small("resnet-adversarial", posts, adversarial=0, **SMALL).arrays()
    usual = fit_small("image-cnn", posts, picture_reader="resnet", head="sigmoid", **SMALL).arrays()
    assert off.keys() == usual.keys()
    assert all(np.array_equal(off[name], usual[name]) for name in off)


@pytest.mark.parametrize("name", ["concat", "alternating-coattention", "parallel-coattention"])
def test_a_tag_may_need_both_the_picture_and_the_text(name):
    posts = [
        {"image": image, "text": word, "tags": (f"{colour} {word}",)}
        for colour, image in COLOURS.items()
        for word in ("car", "door")
    ]
    assert accuracy(fit_small(name, posts * 16, vision_encoder=tiny_vision_encoder()), posts) == 1


def random_encodings(count):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        states = torch.randn(count, 1, 5, 8)
    return [Encoding(each, torch.ones(1, 5, dtype=torch.bool), each.mean(1)) for each in states]


@pytest.mark.parametrize("kind", [AlternatingCoattention, ParallelCoattention])
def test_each_sides_attention_depends_on_the_other(kind):
    fusion, (picture, text, other) = kind(NetworkSettings(width=8), None), random_encodings(3)
    regions, words = fusion.attention_weights(picture, text)
    assert differ(regions, fusion.attention_weights(picture, other)[0])
    assert differ(words, fusion.attention_weights(other, text)[1])


def test_parallel_attention_is_independent_without_its_affinities():
    fusion, (picture, text, other) = ParallelCoattention(NetworkSettings(width=8), None), random_encodings(3)
    torch.nn.init.zeros_(fusion.affinity.weight)
    regions, words = fusion.attention_weights(picture, text)
    assert not differ(regions, fusion.attention_weights(picture, other)[0])
    assert not differ(words, fusion.attention_weights(other, text)[1])


@pytest.mark.parametrize("name", ["video-concat", "parallel-lstm", "video-transformer"])
@pytest.mark.parametrize("coattention", [False, True])
def test_frames_sound_and_text_each_count(name, coattention):
    def clip(colour="red", hertz=300, text="loud"):
        return {
            "video": encode_recording([solid_colour(colour)], hertz and tone(hertz)),
            "text": text,
            "tags": (colour,),
        }

    posts = [clip(), clip(colour="blue"), clip(hertz=3000), clip(hertz=None), clip(text="soft")]
    model = fit_untrained(name, posts * 2, vision_encoder=tiny_vision_encoder(), coattention=coattention)
    first, *others = model.method.network.encode_content(make_batch(model, *posts)).pooled
    assert all(differ(first, other) for other in others)
    assert len(model.method.network.clip_encoder.coattentions) == 3 * coattention


def test_an_lstm_tells_a_clip_from_its_reversal_and_a_mean_does_not():
    frames = [solid_colour("red")] * 8 + [solid_colour("blue")] * 8
    posts = [{"video": encode_recording(frames[::way]), "tags": (str(way),)} for way in (1, -1)]
    vision = {"vision_encoder": tiny_vision_encoder()}
    model = fit_small("parallel-lstm", posts * 16, **vision)
    assert accuracy(model, posts) == 1
    onward, back = make_batch(model, *posts).media["frames"].float()
    assert torch.allclose(onward.mean(0), back.mean(0), atol=0.02)


def matching_clips(second):
    """Each colour goes as often with each tag, and so does each pitch or word. Only the pair tells."""
    ways = {"sound": [(300, ""), (3000, "")], "words": [(300, "red"), (300, "blue")]}[second]
    return [
        {
            "video": encode_recording([solid_colour(colour)], tone(hertz)),
            "text": word,
            "tags": ("match" if first == other else "clash",),
        }
        for first, colour in enumerate(COLOURS)
        for other, (hertz, word) in enumerate(ways)
    ]


@pytest.mark.parametrize("second", ["sound", "words"])
def test_a_transformer_learns_whether_two_modalities_match_and_a_dense_layer_does_not(second):
    posts = matching_clips(second)
    settings = {"vision_encoder": tiny_vision_encoder(), "rate": 0.01, "dropout": 0, "passes": 20}
    assert accuracy(fit_small("video-transformer", posts * 12, **settings), posts) == 1
    assert accuracy(fit_small("video-concat", posts * 12, **settings), posts) < 1


def test_a_transformer_scores_a_post_that_has_no_modality():
    posts = matching_clips("sound")
    model = fit_untrained("video-transformer", posts, vision_encoder=tiny_vision_encoder(), reader="none")
    assert model.method.network.scores(make_batch(model, posts[0], {})).isfinite().all()


def personal_posts(seeds):
    """Each user has their own word for each way of the stripes."""
    return [
        {"image": stripes(way, seed), "user": user, "tags": (f"{user} {way}",)}
        for user in ("u1", "u2")
        for way in ("across", "down")
        for seed in seeds
    ]


def test_cnn_permlp_needs_both_the_user_and_the_picture():
    train, unseen = personal_posts(range(6)) * 6, personal_posts([6, 7])
    model = fit_small("cnn-permlp", train, **SMALL)
    assert accuracy(model, unseen) == 1
    assert accuracy(fit_small("pairwise-cnn", train, **SMALL), unseen) <= 0.5
    network, batch = model.method.network, make_batch(model, unseen[0])
    by_crop = [network.tag_module.scores(network(batch._replace(crop=crop))) for crop in range(3)]
    assert differ(by_crop[0], by_crop[2])
    assert not differ(network.scores(batch), sum(by_crop) / 3)


@pytest.mark.parametrize(
    ("name", "is_personal"), [("ch-permlp", True), ("cm-permlp", True), ("bp-mll", False)]
)
def test_only_the_personal_colour_baselines_depend_on_the_user(name, is_personal):
    posts = personal_posts(range(4))
    model = fit_small(name, posts * 4)
    first, second = (best_tags(model, posts[0] | {"user": user}) for user in ("u1", "u2"))
    assert (first != second) == is_personal


def test_a_post_without_a_picture_gets_a_zero_vector_and_no_regions():
    posts = [{"image": image, "tags": (colour,)} for colour, image in COLOURS.items()]
    model = fit_untrained("image-cnn", posts, side=24)
    encoding = model.method.network.picture_encoder(make_batch(model, posts[0], {"text": "no picture"}))
    assert encoding.pooled.any(1).tolist() == encoding.mask.any(1).tolist() == [True, False]
