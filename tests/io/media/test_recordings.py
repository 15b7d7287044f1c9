import socket

import numpy as np
import pytest

from tagwright.core.media import UnreadableError
from tagwright.io.media import recordings
from tagwright.io.media.recordings import read_frames, read_sound, stream_sound
from tests.media import encode_recording, solid_colour, tone

FADE = [solid_colour((level,) * 3) for level in range(0, 256, 4)]


def levels(media):
    return np.array([np.mean(frame) for frame in read_frames(media, 16)])


def pitch(samples):
    return np.abs(np.fft.rfft(samples)).argmax() * 16_000 / len(samples)


@pytest.mark.parametrize(
    "options",
    [
        {"kind": "mp4", "codecs": ["libx264"]},
        {"kind": "mp4", "fps": 1},
        {"kind": "avi"},
        {"kind": "mpegts", "fps": 25},
        {"kind": "webm", "codecs": ["libvpx"], "live": "1"},
    ],
    ids=["short", "by seeking", "avi", "late start", "no duration"],
)
def test_each_frame_is_from_its_own_segment(options):
    assert (levels(encode_recording(FADE, **options)) // 32).tolist() == list(range(8))


def test_a_clip_of_one_frame_or_cut_short_still_gives_eight():
    assert len(levels(encode_recording(FADE[:1]))) == 8
    whole = encode_recording(FADE)
    assert len(levels(whole[: len(whole) * 2 // 3])) == 8


def test_a_phones_clip_is_turned_upright():
    sideways = np.concatenate([solid_colour("white"), solid_colour("black")], 1)
    frame = np.asarray(read_frames(encode_recording([sideways], kind="mp4", turn=-90), 16)[0])
    assert frame[:6].mean() > 240
    assert frame[10:].mean() < 15


def test_a_file_may_lack_sound_or_frames():
    assert read_sound(encode_recording(FADE), 16_000) is None
    assert read_frames(encode_recording(sound=tone(440)), 16) is None


@pytest.mark.parametrize(
    ("kind", "codec", "rate"),
    [("wav", "pcm_u8", 8000), ("flac", "flac", 96_000), ("mp3", "mp3", 44_100), ("ogg", "libopus", 48_000)],
)
@pytest.mark.parametrize("channels", [1, 2])
def test_sound_at_any_rate_becomes_one_channel_at_the_wanted_rate(kind, codec, rate, channels):
    sound = np.tile(tone(440, rate, 1), (channels, 1)).squeeze()
    samples = read_sound(encode_recording(sound=sound, rate=rate, kind=kind, codecs=[None, codec]), 16_000)
    assert (len(samples), pitch(samples), samples.std()) == pytest.approx((16_000, 440, 0.21), rel=0.08)


def test_a_long_sound_is_sampled_from_all_through():
    sound = np.concatenate([tone(200 * part, 4000, 20) for part in range(1, 9)])
    samples = read_sound(
        encode_recording(sound=sound, rate=4000, kind="wav", codecs=[None, "pcm_s16le"]), 16_000
    )
    assert list(map(pitch, np.split(samples, 8))) == pytest.approx(range(200, 1601, 200), abs=5)


def test_a_clip_that_is_too_long_or_too_large_is_refused(monkeypatch):
    monkeypatch.setattr(recordings, "MAX_HOURS", 0.001)
    for options in ({}, {"live": "1"}):
        with pytest.raises(UnreadableError, match="longer than"):
            read_frames(encode_recording(FADE, **options), 16)
    monkeypatch.setattr(recordings, "MAX_FRAME_PIXELS", 1000)
    with pytest.raises(UnreadableError, match="megapixels"):
        read_frames(encode_recording(FADE[:2]), 16)


@pytest.mark.parametrize(
    "text",
    [
        "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n{}\n#EXT-X-ENDLIST\n",
        "ffconcat version 1.0\nfile {}\n",
    ],
)
def test_a_file_cannot_name_another_or_an_address(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "real.ts").write_bytes(encode_recording(FADE, kind="mpegts", fps=25))
    with socket.create_server(("127.0.0.1", 0)) as own:
        for named in ("real.ts", f"http://127.0.0.1:{own.getsockname()[1]}/real.ts"):
            for name in ("list.m3u8", "list.mp4"):
                (tmp_path / name).write_text(text.format(named))
                with pytest.raises(UnreadableError, match="known format"):
                    read_frames(str(tmp_path / name), 16)
        own.setblocking(False)
        with pytest.raises(BlockingIOError):
            own.accept()


def test_a_whole_sound_is_streamed_in_blocks_and_past_damage():
    sound = tone(440, seconds=3)
    blocks = list(stream_sound(encode_recording(sound=sound), 16_000, 16_000, None))
    assert len(blocks) == 3
    assert np.concatenate(blocks) == pytest.approx(sound, abs=1e-3)
    assert sum(map(len, stream_sound(encode_recording(sound=sound), 16_000, 16_000, 2))) == 32_000
    damaged = bytearray(encode_recording(sound=sound, kind="mp4", codecs=(None, "aac")))
    damaged[3000:4000] = b"\xff" * 1000
    assert sum(map(len, stream_sound(bytes(damaged), 16_000, 16_000, None))) > 40_000
