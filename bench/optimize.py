"""Run `edgectl optimize` on ResNet-50, check all that it wrote, and set its int8 beside ONNX Runtime's quantiser."""

import argparse
import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import photos
from onnxruntime import quantization
from PIL import Image

MEAN, STD = np.array([0.485, 0.456, 0.406], np.float32), np.array([0.229, 0.224, 0.225], np.float32)


def tensor(path: Path, side: int) -> np.ndarray:
    """Prepare an image as the drafted model.toml says: the central square, bilinear and antialiased."""
    image = Image.open(path).convert("RGB")
    short = min(image.size)
    left, top = (image.width - short) / 2, (image.height - short) / 2
    square = image.resize((side, side), Image.Resampling.BILINEAR, (left, top, left + short, top + short))
    return ((np.asarray(square, np.float32) / 255 - MEAN) / STD).transpose(2, 0, 1)[None].copy()


def logits(model: Path, files: list[Path]) -> np.ndarray:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.add_session_config_entry("session.x64quantprecision", "1")  # or sums saturate without VNNI
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(model, options)
    port = session.get_inputs()[0]
    return np.concatenate([session.run(None, {port.name: tensor(file, port.shape[-1])})[0] for file in files])


class Samples(quantization.CalibrationDataReader):
    def __init__(self, files: list[Path]) -> None:
        self.feeds = ({"input": tensor(file, 224)} for file in files)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self.feeds, None)


def make_ladder(model: Path, work: Path) -> None:
    if not (work / "photos").exists():
        with tempfile.TemporaryDirectory() as package:
            subprocess.run("apt-get download gcompris-qt-data && dpkg -x *.deb .", shell=True, cwd=package, check=True)
            photos.extract(Path(package), work / "photos")
    shutil.rmtree(work / "ladder", ignore_errors=True)
    command = ["bin/edgectl", "optimize", model, "--samples", work / "photos", "--out", work / "ladder"]
    subprocess.run([*map(str, command), "--keep-dropped"], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--check-only", action="store_true", help="use the ladder that is there")
    args = parser.parse_args()
    if not args.check_only:
        make_ladder(args.model, args.work)
    report = json.loads((args.work / "ladder/report.json").read_text())
    calibration, held_back = (
        [args.work / "photos" / file for file in report[key]] for key in ("calibration_files", "held_back_files")
    )
    files = {c["name"]: args.work / "ladder" / c["file"] for c in report["candidates"] if "file" in c}
    ladder = [c["latency_ms"] for c in report["candidates"] if "dropped" not in c]
    print(f"The ladder's {len(ladder)} variants span {max(ladder) / min(ladder):.2f} times in latency.")
    for name, file in files.items():
        onnx.checker.check_model(file, full_check=True)
        if not np.isfinite(logits(file, held_back[:1])).all():
            raise SystemExit(f"{name} gives NaN or infinity in ONNX Runtime")
    print(
        f"All {len(files)} files pass ONNX's checker and run in ONNX Runtime. There, on {len(held_back)} photographs:"
    )

    peer = args.work / "onnxruntime-int8.onnx"
    quantization.quantize_static(args.model, peer, Samples(calibration), per_channel=True)
    want, whole = logits(args.model, held_back), report["candidates"][0]["file_bytes"]
    for name, file in (("edgectl optimize", files["int8"]), ("quantize_static", peer)):
        got = logits(file, held_back)
        agreement = np.mean(got.argmax(1) == want.argmax(1))
        error = np.linalg.norm(got - want) / np.linalg.norm(want - want.mean(1, keepdims=True))
        print(f"{name:17} agreement {agreement:.1%}, error {error:.3f}, size {file.stat().st_size / whole:.1%}")


if __name__ == "__main__":
    main()
