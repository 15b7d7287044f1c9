"""Each picture and clip model does what sets it apart."""

import numpy as np
import pytest
import torch

from tagwright.methods.published.neural.losses import Targets, compute_loss
from tagwright.methods.published.neural.parts.base import Reading
from tagwright.methods.published.neural.parts.coattention import Alternating, Parallel
from tests.media import plain, recording, saved, tiny_vision_encoder, tone
from tests.methods.corpus import best_tags
from tests.methods.published.neural.networks import batch_of, differ, network_of, untrained

SMALL = {"side": 24, "rate": 0.01}
COLOURS = {colour: saved(plain(colour)) for colour in ("red", "blue")}


def stripes(way, seed):
    """Half black and half white, whichever way they run."""
    row = np.roll(np.tile(np.repeat([0, 255], 4), 4), seed).astype(np.uint8)
    pixels = np.broadcast_to(row, (32, 32))
    return saved(np.ascontiguousarray(pixels.T if way == "across" else pixels))


def accuracy(model, records):
    return np.mean([best_tags(model, record, 1) == [record["tags"][0]] for record in records])


def test_convolutions_tell_stripes_that_a_histogram_cannot():
    records = [
        {"image": stripes(way, seed), "tags": (way,)} for way in ("across", "down") for seed in range(8)
    ]
    assert accuracy(network_of("image-cnn", records * 4, **SMALL), records) == 1
    assert accuracy(network_of("image-cnn", records * 4, picture_reader="colour-histogram"), records) < 0.7


def test_the_autoencoder_draws_better_than_the_mean_picture_before_it_learns_a_tag():
    colours = np.random.default_rng(0).integers(256, size=(40, 3))
    records = [{"image": saved(plain(tuple(colour))), "tags": ("same",)} for colour in colours] * 15
    model = untrained("image-autoencoder", records, side=24)
    reader, batch = model.method.network.picture, batch_of(model, *records[:40])
    assert reader.penalty(batch) < reader.pixels(batch).var(0).mean() / 2


def test_the_adversary_and_the_network_each_learn_from_their_own_term():
    records = [{"image": image, "tags": (colour,)} for colour, image in COLOURS.items()]
    model = untrained("resnet-adversarial", records, side=24)
    network = model.method.network.float().requires_grad_()
    targets = Targets(torch.arange(2), torch.eye(2), torch.zeros(2, 2))
    for term, moved in (("networks_loss", network.picture), ("own_loss", network.adversary)):
        network.zero_grad()
        predicted = network.tags.of_targets(network(batch_of(model, *records)), targets).sigmoid()
        getattr(network.adversary, term)(predicted, targets).backward()
        for part in (network.picture, network.adversary):
            assert any(each.grad is not None and each.grad.any() for each in part.parameters()) == (
                part is moved
            )


def test_an_adversarial_weight_of_0_is_plain_training():
    records = [{"image": image, "tags": (colour,)} for colour, image in COLOURS.items()]
    off = network_of("resnet-adversarial", records, adversarial=0, **SMALL).arrays()
    usual = network_of("image-cnn", records, picture_reader="resnet", head="sigmoid", **SMALL).arrays()
    assert off.keys() == usual.keys()
    assert all(np.array_equal(off[name], usual[name]) for name in off)


@pytest.mark.parametrize("name", ["concat", "alternating-coattention", "parallel-coattention"])
def test_a_tag_may_need_both_the_picture_and_the_text(name):
    records = [
        {"image": image, "text": word, "tags": (f"{colour} {word}",)}
        for colour, image in COLOURS.items()
        for word in ("car", "door")
    ]
    assert accuracy(network_of(name, records * 16, vision_encoder=tiny_vision_encoder()), records) == 1


def readings(count):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        states = torch.randn(count, 1, 5, 8)
    return [Reading(each, torch.ones(1, 5, dtype=torch.bool), each.mean(1)) for each in states]


@pytest.mark.parametrize("kind", [Alternating, Parallel])
def test_each_sides_attention_depends_on_the_other(kind):
    attention, (picture, text, other) = kind(8), readings(3)
    regions, words = attention.weights(picture, text)
    assert differ(regions, attention.weights(picture, other)[0])
    assert differ(words, attention.weights(other, text)[1])


def test_parallel_attention_is_independent_without_its_affinities():
    attention, (picture, text, other) = Parallel(8), readings(3)
    torch.nn.init.zeros_(attention.affinity.weight)
    regions, words = attention.weights(picture, text)
    assert not differ(regions, attention.weights(picture, other)[0])
    assert not differ(words, attention.weights(other, text)[1])


@pytest.mark.parametrize("name", ["video-concat", "parallel-lstm"])
@pytest.mark.parametrize("coattention", [False, True])
def test_frames_sound_and_text_each_count(name, coattention):
    def clip(colour="red", hertz=300, text="loud"):
        return {"video": recording([plain(colour)], hertz and tone(hertz)), "text": text, "tags": (colour,)}

    records = [clip(), clip(colour="blue"), clip(hertz=3000), clip(hertz=None), clip(text="soft")]
    model = untrained(name, records * 2, vision_encoder=tiny_vision_encoder(), coattention=coattention)
    first, *others = model.method.network.read(batch_of(model, *records)).pooled
    assert all(differ(first, other) for other in others)
    assert len(model.method.network.clip.pairs) == 3 * coattention


def test_an_lstm_tells_a_clip_from_its_reversal_and_a_mean_does_not():
    frames = [plain("red")] * 8 + [plain("blue")] * 8
    records = [{"video": recording(frames[::way]), "tags": (str(way),)} for way in (1, -1)]
    vision = {"vision_encoder": tiny_vision_encoder()}
    model = network_of("parallel-lstm", records * 16, **vision)
    assert accuracy(model, records) == 1
    onward, back = batch_of(model, *records).media["frames"].float()
    assert torch.allclose(onward.mean(0), back.mean(0), atol=0.02)


def personal(seeds):
    """Each user has their own word for each way of the stripes."""
    return [
        {"image": stripes(way, seed), "user": user, "tags": (f"{user} {way}",)}
        for user in ("u1", "u2")
        for way in ("across", "down")
        for seed in seeds
    ]


def test_cnn_permlp_needs_both_the_user_and_the_picture():
    train, unseen = personal(range(6)) * 6, personal([6, 7])
    model = network_of("cnn-permlp", train, **SMALL)
    assert accuracy(model, unseen) == 1
    assert accuracy(network_of("pairwise-cnn", train, **SMALL), unseen) <= 0.5
    network, batch = model.method.network, batch_of(model, unseen[0])
    by_crop = [network.tags.scores(network(batch._replace(crop=crop))) for crop in range(3)]
    assert differ(by_crop[0], by_crop[2])
    assert not differ(network.scores(batch), sum(by_crop) / 3)


@pytest.mark.parametrize(
    ("name", "is_personal"), [("ch-permlp", True), ("cm-permlp", True), ("bp-mll", False)]
)
def test_whether_the_user_counts(name, is_personal):
    records = personal(range(4))
    model = network_of(name, records * 4)
    first, second = (best_tags(model, records[0] | {"user": user}) for user in ("u1", "u2"))
    assert (first != second) == is_personal


def test_each_post_ranks_all_its_tags_above_a_few_rivals_of_its_own():
    given, logits = torch.zeros(2, 500), torch.zeros(2, 500, requires_grad=True)
    given[:, :3] = 1
    compute_loss(
        logits, Targets(torch.arange(500), given, torch.zeros(2, 500)), "softmax", "bpr", 20
    ).backward()
    assert torch.equal(logits.grad < 0, given.bool())
    assert all(10 < count <= 20 for count in (logits.grad > 0).sum(1))
    assert differ(*logits.grad)
