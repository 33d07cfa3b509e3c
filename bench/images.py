"""Time a 1080p JPEG's way to a normalised float32 tensor, in edged and in Pillow, each on one core.

The two take turns. Each figure is the fastest round's mean, and the last column shows that they did the same work.
"""

import argparse
import io
import re
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

PACKAGE = Path(__file__).parent.parent / "task/classify"
ROUNDS, REPEATS = 7, 8
MEAN = np.array([0.485, 0.456, 0.406], np.float32).reshape(3, 1, 1)
STD = np.array([0.229, 0.224, 0.225], np.float32).reshape(3, 1, 1)
BILINEAR = Image.Resampling.BILINEAR

Framer = Callable[[Image.Image], Image.Image]


def letterbox(image: Image.Image) -> Image.Image:
    frame = Image.new("RGB", (640, 640), (114, 114, 114))
    frame.paste(image.resize((640, 360), BILINEAR), (0, 140))
    return frame


FRAMINGS: dict[str, tuple[int, str, Framer]] = {
    "crop 224": (224, "crop_fraction = 0.875", lambda m: m.resize((455, 256), BILINEAR).crop((116, 16, 340, 240))),
    "stretch 224": (224, "resize = 'stretch'", lambda m: m.resize((224, 224), BILINEAR)),
    "letterbox 640": (640, "resize = 'letterbox'\nantialias = true", letterbox),
}
ENCODINGS: dict[str, dict[str, int]] = {
    "4:2:0, quality 85": {"quality": 85},
    "4:2:2, quality 75": {"quality": 75, "subsampling": 1},
    "4:4:4, quality 95": {"quality": 95, "subsampling": 0},
    "progressive": {"quality": 85, "progressive": True},
}


def tiled(photo: Path) -> Image.Image:
    """Repeating a photograph keeps its detail, which enlarging would smooth away."""
    pixels = np.asarray(Image.open(photo).convert("RGB"))
    repeats = (1080 // pixels.shape[0] + 1, 1920 // pixels.shape[1] + 1, 1)
    return Image.fromarray(np.tile(pixels, repeats)[:1080, :1920])


def with_pillow(data: bytes, frame: Framer) -> tuple[float, np.ndarray]:
    began = time.perf_counter()
    for _ in range(REPEATS):
        planes = np.asarray(frame(Image.open(io.BytesIO(data)))).transpose(2, 0, 1)
        tensor = (planes.astype(np.float32, order="C") / 255 - MEAN) / STD
    return (time.perf_counter() - began) * 1e3 / REPEATS, tensor


def with_edged(scratch: Path, side: int, settings: str) -> tuple[float, np.ndarray]:
    command = [scratch / "bench", "-test.run=^$", "-test.bench=ImageToTensor", f"-test.benchtime={REPEATS}x"]
    command += ["-test.cpu=1", "-image=photo.jpg", "-tensor=tensor", f"-side={side}", f"-settings={settings}"]
    output = subprocess.run(list(map(str, command)), cwd=scratch, check=True, capture_output=True, text=True).stdout
    nanoseconds = re.findall(r"([\d.]+) ns/op", output)[0]
    return float(nanoseconds) / 1e6, np.fromfile(scratch / "tensor", np.float32).reshape(3, side, side)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", type=Path, help="any photograph, which is tiled or cut to 1920×1080")
    image = tiled(parser.parse_args().photo)
    print("| JPEG | Framing | edged, ms | Pillow, ms | Ratio | Most levels apart |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        subprocess.run(["go", "test", "-c", "-o", scratch / "bench"], cwd=PACKAGE, check=True)
        for encoding, options in ENCODINGS.items():
            image.save(scratch / "photo.jpg", "JPEG", **options)
            data = (scratch / "photo.jpg").read_bytes()
            for framing, (side, settings, frame) in FRAMINGS.items():
                rounds = [(with_edged(scratch, side, settings), with_pillow(data, frame)) for _ in range(ROUNDS)]
                ours, theirs = min(r[0][0] for r in rounds), min(r[1][0] for r in rounds)
                apart = np.abs((rounds[0][0][1] - rounds[0][1][1]) * STD * 255).max()
                print(f"| {encoding} | {framing} | {ours:.1f} | {theirs:.1f} | {ours / theirs:.2f} | {apart:.0f} |")


if __name__ == "__main__":
    main()
