"""Small pictures, clips and sounds, made on the spot, and a tiny vision encoder with random weights."""

import atexit
import io
import json
import shutil
import tempfile
import zlib
from functools import cache
from pathlib import Path

import av
import numpy as np
from PIL import Image


def encode_picture(picture, kind="PNG", **options):
    file = io.BytesIO()
    (picture if isinstance(picture, Image.Image) else Image.fromarray(picture)).save(file, kind, **options)
    return file.getvalue()


def solid_colour(colour, size=(32, 32)):
    return np.array(Image.new("RGB", size, colour))


def tone(hertz, rate=16_000, seconds=0.5):
    return (0.3 * np.sin(2 * np.pi * hertz * np.arange(int(rate * seconds)) / rate)).astype(np.float32)


def encode_recording(
    frames=(), sound=None, rate=16_000, kind="matroska", fps=8, turn=0, codecs=("mpeg4", "flac"), **options
):
    """Return the bytes of a clip or a sound file. `sound` is (samples,) or (2, samples)."""
    file = io.BytesIO()
    with av.open(file, "w", format=kind, options=options) as container:
        work = []
        if len(frames):
            video = container.add_stream(codecs[0], fps, width=frames[0].shape[1], height=frames[0].shape[0])
            if turn:
                video.set_display_rotation(turn)
            work += [(video, av.VideoFrame.from_ndarray(each)) for each in frames] + [(video, None)]
        if sound is not None:
            layout = "stereo" if sound.ndim == 2 else "mono"
            audio = container.add_stream(codecs[1], rate, layout=layout)
            frame = av.AudioFrame.from_ndarray(np.atleast_2d(sound), "fltp", layout)
            frame.rate, frame.pts = rate, 0
            work += [(audio, frame), (audio, None)]
        for stream, frame in work:
            container.mux(stream.encode(frame))
    return file.getvalue()


@cache
def media_for(tag):
    """Return a picture and a clip with sound, which tell this tag from others."""
    random = np.random.default_rng(zlib.crc32(tag.encode()))
    pixels = (0.7 * random.integers(256, size=3) + 0.3 * random.integers(256, size=(4, 4, 3))).astype(
        np.uint8
    )
    pixels = pixels.repeat(8, 0).repeat(8, 1)
    sound = sum(tone(hertz, seconds=0.2) for hertz in random.uniform(100, 7000, 3))
    return {"image": encode_picture(pixels), "video": encode_recording([pixels] * 2, sound)}


def write_vision_encoder(folder, width=32, side=24, seed=0):
    import torch
    from transformers import ViTConfig, ViTModel

    sizes = {"hidden_size": width, "intermediate_size": width, "image_size": side, "patch_size": side // 3}
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        config = ViTConfig(num_hidden_layers=1, num_attention_heads=2, initializer_range=0.2, **sizes)
        ViTModel(config, add_pooling_layer=False).save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(json.dumps({"size": side}))
    return str(folder)


@cache
def tiny_vision_encoder():
    """Return the folder of a shared encoder, which no test may change."""
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    return write_vision_encoder(folder)
