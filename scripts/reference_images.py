"""Write the small images that task/media/picture is tested on, with what other libraries make of them.

NAME.want.png is the answer for NAME. Needs Pillow, torchvision, opencv-python-headless and libjpeg's cjpeg.
"""

import hashlib
import io
import subprocess
import tempfile
import zipfile
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps
from torchvision import transforms

OUT = Path(__file__).parent.parent / "task/media/picture/testdata"


def scene(width: int, height: int) -> Image.Image:
    """Ramps, saturated edges and noise, alike under no turn or mirror."""
    y, x = np.mgrid[:height, :width]
    pixels = np.dstack([x * 255 // width, y * 255 // height, (x + y) % 16 * 17]).astype(np.uint8)
    pixels[2:9, 3:14] = (255, 0, 0)
    pixels[9:12, 3:8] = (0, 0, 255)
    pixels[-8:, -12:] = np.random.default_rng(0).integers(0, 256, (8, 12, 3))
    pixels[:16, -21:] = 255
    return Image.fromarray(pixels)


def keep(name: str, data: bytes, want: Image.Image | None = None) -> None:
    if want is None:
        upright = ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGBA")
        want = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright)
    (OUT / name).write_bytes(data)
    want.convert("RGB").save(OUT / f"{name}.want.png", icc_profile=None)


def encode(image: Image.Image, kind: str, **options: object) -> bytes:
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def files() -> None:
    image = scene(37, 27)
    array = np.asarray(image)
    clear = image.copy()
    clear.putalpha(Image.linear_gradient("L").resize(image.size))
    keep("420.jpg", encode(image, "JPEG", quality=90))
    keep("422-restarts.jpg", encode(scene(38, 26), "JPEG", subsampling=1, restart_marker_blocks=2))
    keep("444-optimised.jpg", encode(image, "JPEG", subsampling=0, quality=100, optimize=True))
    sampling = [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_440]
    keep("440.jpg", cv2.imencode(".jpg", array, sampling)[1].tobytes())
    keep("grey.jpg", encode(image.convert("L"), "JPEG"))
    keep("progressive.jpg", encode(image, "JPEG", progressive=True))
    keep("cmyk.jpg", encode(image.convert("CMYK"), "JPEG"))
    keep("lossy-alpha.webp", encode(clear, "WEBP"))
    keep("palette.png", encode(image.quantize(16), "PNG", transparency=3))
    deep = np.asarray(image.convert("L")).astype(np.uint16) * 257
    keep("grey16.png", cv2.imencode(".png", deep)[1].tobytes(), image.convert("L"))  # which Pillow would clip
    deep = np.asarray(clear)[..., [2, 1, 0, 3]].astype(np.uint16) * 257
    keep("alpha16.png", cv2.imencode(".png", deep)[1].tobytes())
    exif = Image.Exif()
    exif[0x0112] = 6
    keep("turned.jpg", encode(image, "JPEG", exif=exif))
    keep("turned-alpha.png", encode(clear, "PNG", exif=exif))
    keep("turned.webp", encode(image, "WEBP", exif=exif, lossless=True))


def cjpeg(image: Image.Image, *options: str) -> bytes:
    command = ["cjpeg", "-optimize", *options]
    return subprocess.run(command, input=encode(image, "PPM"), capture_output=True, check=True).stdout


def samplings() -> None:
    """Write an archive of JPEGs, each with the digest of Pillow's pixels as its comment."""
    image = scene(37, 35)
    made = {}
    with tempfile.NamedTemporaryFile("w") as scans:
        scans.write("0; 1; 2;")
        scans.flush()
        kinds = {"baseline": [], "progressive": ["-progressive", "-restart", "2B"], "separate": ["-scans", scans.name]}
        samplings = (
            "2x2,1x1,1x2 2x2,2x1,1x1 1x1,2x2,1x1 1x2,2x1,1x1 2x1,2x1,2x1 4x1,1x1,1x1 4x2,1x1,1x1 4x1,2x1,2x1 "
            "1x4,1x2,1x1 3x1,1x1,1x1 1x3,1x1,1x3 3x2,1x2,1x1 4x1,1x4,1x1"
        )
        for sampling in samplings.split():
            for kind, options in kinds.items():
                made[f"{sampling}-{kind}"] = cjpeg(image, "-sample", sampling, *options)
        made["4x4,2x2,2x4"] = cjpeg(image, "-sample", "4x4,2x2,2x4", *kinds["separate"])
    for width in range(1, 7):  # libjpeg does not interpolate the narrowest
        made[f"narrow-{width}"] = cjpeg(image.crop((1, 0, 1 + width, 13)), "-sample", "2x2" if width % 2 else "2x1")
    made["rgb"] = cjpeg(image, "-rgb", "-sample", "1x1,2x2,1x1")
    made["grey"] = cjpeg(image, "-grayscale", "-sample", "4x2")
    made["cmyk"] = encode(image.convert("CMYK"), "JPEG", subsampling=2, progressive=True)
    inks = encode(Image.merge("CMYK", (*image.split(), image.convert("L"))), "JPEG", subsampling=1, optimize=True)
    made["cmyk-with-black"] = inks
    transform = inks.index(b"Adobe") + 11
    made["ycck"] = inks[:transform] + b"\2" + inks[transform + 1 :]
    made["cmyk-unmarked"] = inks.replace(b"Adobe", b"Other")
    with zipfile.ZipFile(OUT / "samplings.zip", "w") as archive:
        for name, file in made.items():
            entry = zipfile.ZipInfo(f"{name}.jpg")
            pixels = Image.open(io.BytesIO(file)).convert("RGB").convert("RGBA").tobytes()
            entry.comment = hashlib.sha256(pixels).hexdigest().encode()
            archive.writestr(entry, file)


def frames() -> None:
    random = np.random.default_rng(1)
    for name, shape, conversion in (
        ("nv12", (9, 8), cv2.COLOR_YUV2RGB_NV12),
        ("yuyv", (6, 8, 2), cv2.COLOR_YUV2RGB_YUYV),
    ):
        frame = random.integers(16, 236, shape, dtype=np.uint8)
        keep(f"8x6.{name}", frame.tobytes(), Image.fromarray(cv2.cvtColor(frame, conversion)))


def framings() -> None:
    """Each is of 420.jpg."""
    image = Image.open(OUT / "420.jpg")
    array = np.asarray(image)
    bicubic = transforms.InterpolationMode.BICUBIC
    boxed = cv2.copyMakeBorder(cv2.resize(array, (16, 12)), 2, 3, 0, 0, cv2.BORDER_CONSTANT, value=(114, 114, 114))
    results = {
        "torchvision-bilinear": transforms.CenterCrop(14)(transforms.Resize(16)(image)),
        "torchvision-bicubic": transforms.CenterCrop(12)(transforms.Resize(12, bicubic)(image)),
        "pillow-bicubic": image.resize((9, 40), Image.Resampling.BICUBIC),
        "pillow-nearest": image.resize((11, 10), Image.Resampling.NEAREST),
        "opencv-letterbox": boxed,
        "opencv-bicubic": cv2.resize(array, (50, 9), interpolation=cv2.INTER_CUBIC),
        "opencv-area": cv2.resize(array, (11, 10), interpolation=cv2.INTER_AREA),
        "opencv-nearest": cv2.resize(array, (11, 10), interpolation=cv2.INTER_NEAREST),
    }
    for name, result in results.items():
        Image.fromarray(np.asarray(result)).save(OUT / f"{name}.want.png")


if __name__ == "__main__":
    OUT.mkdir(exist_ok=True)
    files()
    samplings()
    frames()
    framings()
