"""Videos, read back by Pillow and by ffmpeg."""

import subprocess
from pathlib import Path

import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image, ImageSequence

from mvp.lab.reports.video import Video
from mvp.settings import InputError

KINDS = ["gif", "mp4"]


def sliding(video, count=12):
    """A red column that moves four pixels a frame."""
    frames = np.zeros((count, video.height, video.width, 3), np.uint8)
    for index, frame in enumerate(frames):
        frame[:, 4 * index : 4 * index + 4, 0] = 255
    return frames


def test_a_gif_has_the_frames_and_keeps_time_though_it_counts_in_hundredths(tmp_path):
    video = Video(width=64, height=66, fps=12)
    video.write(tmp_path / "a.gif", sliding(video), "mine")
    with Image.open(tmp_path / "a.gif") as gif:
        read = [
            (np.array(f.convert("RGB")), f.info["duration"]) for f in ImageSequence.Iterator(gif)
        ]
    frames, times = zip(*read, strict=True)
    np.testing.assert_equal(np.stack(frames), sliding(video))
    assert sum(times) == 1000


def test_an_mp4_has_the_frames_at_their_rate_even_with_odd_sides(tmp_path):
    video = Video(width=65, height=67, fps=12)
    video.write(tmp_path / "a.mp4", sliding(video), "mine")
    decode = [
        imageio_ffmpeg.get_ffmpeg_exe(),
        "-v",
        "error",
        "-i",
        tmp_path / "a.mp4",
        "-vf",
        "fps=24",
    ]
    raw = subprocess.check_output([*decode, "-f", "rawvideo", "-pix_fmt", "rgb24", "-"])
    red = np.frombuffer(raw, np.uint8).reshape(-1, 68, 66, 3)[:, 30, :, 0]
    assert (red.argmax(1) // 4).tolist() == np.repeat(range(12), 2).tolist()


@pytest.mark.parametrize("kind", KINDS)
def test_only_a_video_of_the_same_thing_is_replaced(tmp_path, kind):
    video = Video(out=tmp_path / "new", format=kind, width=64, height=64)
    path = video.path(Path("unused"), "a", "run one")
    assert path == tmp_path / "new" / f"a.{kind}"
    video.write(path, sliding(video, 1), "run one")
    assert video.path(Path("unused"), "a", "run one") == path
    with pytest.raises(InputError, match="holds something else"):
        video.path(Path("unused"), "a", "run two")


@pytest.mark.parametrize("kind", KINDS)
def test_a_stop_leaves_the_old_file(tmp_path, kind):
    video, path = Video(width=64, height=64), tmp_path / f"a.{kind}"

    def stopped():
        yield from sliding(video)
        raise KeyboardInterrupt

    path.write_text("old")
    with pytest.raises(KeyboardInterrupt):
        video.write(path, stopped(), "mine")
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "old")]


def test_an_mp4_is_the_default_and_needs_nothing_from_the_system(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    video = Video(width=64, height=64)
    video.write(video.path(tmp_path, "a", "mine"), sliding(video), "mine")
    assert imageio_ffmpeg.count_frames_and_secs(tmp_path / "a.mp4")[0] == 12
