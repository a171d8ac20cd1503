"""Writes frames as an MP4, through imageio-ffmpeg, or as a GIF, through Pillow."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import imageio_ffmpeg
import numpy as np
from PIL import Image

from mvp.lab.storage.files import atomic
from mvp.settings import InputError, check, require, setting

FORMATS = ("mp4", "gif")
MOST_GIF_PIXELS = 250_000_000  # over all frames, which are held in memory at about 5 bytes a pixel


@dataclass(frozen=True, kw_only=True)
class Video:
    out: Path | None = setting(None, "A .mp4 or .gif file, or a folder for it.")
    format: str = setting(
        "auto", "auto follows --out, and is otherwise mp4.", choices=("auto", *FORMATS)
    )
    fps: int = setting(25, "Frames a second.", least=1, most=50)
    width: int = setting(480, "In pixels.", least=64, most=1920)
    height: int = setting(360, "In pixels.", least=64, most=1920)
    colours: int = setting(128, "Of a GIF; fewer make a smaller file.", least=2, most=255)

    def __post_init__(self) -> None:
        check(self)

    def path(self, folder: Path, name: str, mark: str) -> Path:
        """Where the video goes. Only a file that carries the same `mark` may be replaced."""
        out = Path(self.out or folder)
        kind = out.suffix.lower().lstrip(".")
        if self.out and kind in FORMATS and not out.is_dir():
            require(self.format in ("auto", kind), f"--format {self.format} does not fit {out}")
            path = out
        else:
            other = kind in ("avi", "mkv", "mov", "png", "webm") and not out.is_dir()
            require(not other, f"--out {out}: a video is a .mp4 or a .gif")
            path = out / f"{name}.{'mp4' if self.format == 'auto' else self.format}"
        nearest = next(parent for parent in path.absolute().parents if parent.exists())
        require(nearest.is_dir(), f"--out {out}: {nearest} is not a folder")
        ours = not path.exists() or (path.is_file() and mark.encode() in path.read_bytes())
        require(ours, f"{path} holds something else; change --out")
        return path

    def require_fit(self, path: Path, frames: int) -> None:
        pixels = frames * self.width * self.height
        require(
            not _is_gif(path) or pixels <= MOST_GIF_PIXELS,
            f"that GIF has {pixels:,} pixels in all, and the limit is {MOST_GIF_PIXELS:,}: "
            "lower --seconds, --fps, --width or --height, or make an MP4",
        )

    def write(self, path: Path, frames: Iterable[np.ndarray], mark: str) -> None:
        """Each frame is (height, width, 3) bytes. The file appears whole or not at all."""
        rest = iter(frames)
        first = next(rest)  # before any folder is made, since this is where a source fails
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"--out {path.parent} cannot be made: {error.strerror}") from error
        with atomic(path) as file:
            (self._gif if _is_gif(path) else self._mp4)(file, chain([first], rest), mark)

    def _gif(self, file: BinaryIO, frames: Iterator[np.ndarray], mark: str) -> None:
        kept = list(frames)
        # One palette and no dithering: what stands still then costs nothing after the first frame.
        sample = Image.fromarray(np.concatenate(kept[:: max(len(kept) // 12, 1)]))
        palette = sample.quantize(self.colours, Image.Quantize.MAXCOVERAGE, kmeans=2)
        first, *rest = (
            Image.fromarray(frame).quantize(palette=palette, dither=Image.Dither.NONE)
            for frame in kept
        )
        # A GIF counts in hundredths of a second. Rounding the clock, not each frame, keeps time.
        clock = 10 * np.round(np.arange(len(kept) + 1) * 100 / self.fps).astype(int)
        times = np.diff(clock).tolist()
        options = {"duration": times if rest else times[0], "loop": 0, "comment": mark}
        first.save(file, "GIF", save_all=True, append_images=rest, **options)

    def _mp4(self, file: BinaryIO, frames: Iterator[np.ndarray], mark: str) -> None:
        # What browsers play: H.264 in 4:2:0, which needs even sides.
        options = ["-vf", "pad=ceil(iw/2)*2:ceil(ih/2)*2", "-movflags", "+faststart"]
        with tempfile.TemporaryDirectory() as folder:
            made = Path(folder, "video.mp4")
            writer = imageio_ffmpeg.write_frames(
                str(made),
                (self.width, self.height),
                fps=self.fps,
                codec="libx264",
                macro_block_size=1,
                ffmpeg_log_level="error",
                output_params=[*options, "-metadata", f"comment={mark}"],
            )
            with closing(writer):
                next(writer)
                for frame in frames:
                    writer.send(frame.tobytes())
            # The writer does not report a failure at its end, such as a full disk.
            if not made.exists() or mark.encode() not in made.read_bytes():
                raise OSError("ffmpeg could not finish the video")
            file.write(made.read_bytes())


def _is_gif(path: Path) -> bool:
    return path.suffix.lower() == ".gif"
