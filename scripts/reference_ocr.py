"""Records what RapidOCR reads in a set of images, and what ONNX Runtime makes of PP-OCR's three models.

The folder gets the models, the images, lines.json and the tensors. Without --all it has only a few small images.
"""

import argparse
import io
import json
import random
import shutil
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

import numpy as np
import onnxruntime
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from rapidocr import RapidOCR

FONTS = Path("/usr/share/fonts/truetype/dejavu")
FACES = ["DejaVuSans", "DejaVuSerif", "DejaVuSansMono", "DejaVuSans-Bold", "DejaVuSerif-Bold", ""]
WORDS = (
    "pump valve north gate closed until Monday pressure reading meter serial batch expires keep upright fragile "
    "Total Invoice Platform Warning voltage café Straße niño delivery entrance second floor quickly jumped Zürich"
)
MODELS = {"finder": "PP-OCRv6_det_small", "reader": "PP-OCRv6_rec_small", "turner": "ch_ppocr_mobile_v2.0_cls_mobile"}
SIZES = {"finder": (160, 352), "reader": (48, 403), "turner": (48, 192)}


def phrase(chance: random.Random, accents: bool) -> str:
    words = chance.sample([word for word in WORDS.split() if accents or word.isascii()], chance.randint(1, 5))
    figures = [
        f"{chance.uniform(1, 999):.2f}",
        f"#{chance.randint(1000, 99999)}",
        f"{chance.randint(1, 99)}%",
        "AB-1207/C",
    ]
    if chance.random() < 0.6:
        words.insert(chance.randint(0, len(words)), chance.choice(figures))
    return " ".join(words)


def font(face: str, size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.truetype(FONTS / f"{face}.ttf", size) if face else ImageFont.load_default(size)


def background(kind: str, size: tuple[int, int], seed: int) -> tuple[Image.Image, str]:
    """Returns the paper, and an ink that shows on it."""
    if kind == "dark":
        return Image.new("RGB", size, "#17324d"), "#ffe9a0"
    if kind == "shaded":
        ramp = Image.linear_gradient("L").resize(size).point(lambda level: 130 + level // 2)
        return Image.merge("RGB", (ramp, ramp, Image.new("L", size, 150))), "#401010"
    if kind == "mottled":
        blots = np.random.default_rng(seed).integers(
            140, 256, (size[1] // 24 + 1, size[0] // 24 + 1, 3), dtype=np.uint8
        )
        return Image.fromarray(blots).resize(size, Image.Resampling.BICUBIC), "#101030"
    return Image.new("RGB", size, "white"), "black"


def page(
    seed: int, size: tuple[int, int], points: tuple[int, int], kind: str, angle: float, most: int = 12
) -> Image.Image:
    chance = random.Random(seed)
    image, ink = background(kind, size, seed)
    pen = ImageDraw.Draw(image)
    top = points[0] // 2
    for _ in range(most):
        height = chance.randint(*points)
        if top + 1.4 * height > size[1]:
            break
        name = chance.choice(FACES)
        face = font(name, height)
        left = chance.randint(8, size[0] // 8)
        text = phrase(chance, accents=bool(name))  # Pillow's own font has none
        while " " in text and left + pen.textlength(text, face) > size[0] - 8:
            text = text.rsplit(" ", 1)[0]
        pen.text((left, top), text, ink, face)
        top += int(height * chance.uniform(1.6, 2.4))
    return image.rotate(angle, Image.Resampling.BICUBIC, expand=True, fillcolor=image.getpixel((0, 0)))


def worn(image: Image.Image) -> Image.Image:
    file = io.BytesIO()
    image.filter(ImageFilter.GaussianBlur(0.8)).save(file, "JPEG", quality=35)
    return Image.open(file)


def few() -> Iterator[tuple[str, Image.Image]]:
    yield "upright", page(1, (400, 400), (14, 24), "white", 0, most=8)
    yield "tilted", page(2, (380, 360), (18, 28), "dark", 9, most=6)
    yield "inverted", page(3, (400, 400), (20, 30), "mottled", 180, most=6)


def many() -> Iterator[tuple[str, Image.Image]]:
    kinds = ["white", "dark", "shaded", "mottled"]
    for i, angle in enumerate([0, 0, 0, 0, 2, -3, 7, -12, 20, -35, 90, 270, 180, 176]):
        image = page(10 + i, (640, 480), (12, 34), kinds[i % 4], angle)
        yield f"page-{i}", worn(image) if i % 3 == 2 else image
    for i in range(8):
        yield f"label-{i}", page(40 + i, (480 + 60 * i, 520), (11, 40), kinds[i % 4], i % 3 - 1)
    yield "small-print", page(30, (800, 600), (9, 12), "white", 0, most=24)
    yield "large", page(31, (3000, 1400), (50, 120), "shaded", 1)
    yield "strip", page(32, (700, 52), (24, 26), "white", 0)
    yield "tiny", page(33, (120, 24), (12, 12), "white", 0)
    yield "blank", Image.new("RGB", (320, 240), "grey")
    for name in ["page", "text"]:
        yield f"skimage-{name}", Image.open(str(files("skimage") / "data" / f"{name}.png"))
    yield "dashboard", Image.open(Path(__file__).parent.parent / "docs/images/rollout.png")


def record_tensors(out: Path) -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    for entry, (height, width) in SIZES.items():
        pixels = np.asarray(page(4, (width, height), (26, 26), "mottled", 0), dtype=np.float32)
        given = np.ascontiguousarray(pixels.transpose(2, 0, 1)[None] / 127.5 - 1)
        session = onnxruntime.InferenceSession(out / "models" / f"{MODELS[entry]}.onnx", options)
        np.save(out / f"{entry}-input.npy", given)
        np.save(out / f"{entry}-output.npy", session.run(None, {"x": given})[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--all", action="store_true")
    args = parser.parse_args()
    (args.out / "models").mkdir(parents=True, exist_ok=True)
    for name in MODELS.values():
        shutil.copy(str(files("rapidocr") / "models" / f"{name}.onnx"), args.out / "models")
    record_tensors(args.out)

    rapid = RapidOCR(params={"Global.log_level": "error", "EngineConfig.onnxruntime.intra_op_num_threads": 1})
    lines = {}
    for name, image in [*few(), *(many() if args.all else [])]:
        path = args.out / f"{name}.png"
        image.convert("RGB").save(path)
        read = rapid(path)
        found = zip(read.txts, read.scores, read.boxes, strict=True) if read.txts else []
        lines[path.name] = [{"text": text, "score": score, "polygon": box.tolist()} for text, score, box in found]
    (args.out / "lines.json").write_text(json.dumps(lines))


if __name__ == "__main__":
    main()
