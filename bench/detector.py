"""Compare `edgectl check` with pycocotools on YOLOX-nano, and then make and measure its ladder.

The reference shares nothing with edged: OpenCV prepares each image as YOLOX's own demo does, ONNX Runtime runs the
model, and OpenCV suppresses the boxes. It fails if the two differ by more than 0.005, or if no step of the ladder is
1.5 times as fast as the original and keeps 90% of its mAP.
"""

import argparse
import contextlib
import io
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnxruntime
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

SIDE, STRIDES, PAD = 416, (8, 16, 32), 114
LEAST_SCORE, SERVED_SCORE, SUPPRESSION, TOP_K = 0.001, 0.25, 0.45, 100
TOLERANCE, SPEED_UP, KEPT = 0.005, 1.5, 0.9

Record = dict[str, Any]


def detect(session: onnxruntime.InferenceSession, file: Path) -> list[Record]:
    image = np.asarray(cv2.imread(str(file)))
    height, width = image.shape[:2]
    scale = SIDE / max(height, width)
    small = cv2.resize(image, (int(width * scale), int(height * scale)))
    frame = np.full((SIDE, SIDE, 3), PAD, np.float32)
    frame[: small.shape[0], : small.shape[1]] = small
    rows = session.run(None, {session.get_inputs()[0].name: frame.transpose(2, 0, 1)[None]})[0][0]
    cells = np.array([(x, y, s) for s in STRIDES for y in range(SIDE // s) for x in range(SIDE // s)])
    sizes = np.exp(rows[:, 2:4]) * cells[:, 2:] / scale
    starts = (rows[:, :2] + cells[:, :2]) * cells[:, 2:] / scale - sizes / 2
    scores, classes = rows[:, 4] * rows[:, 5:].max(1), rows[:, 5:].argmax(1)
    boxes = np.hstack([starts, sizes]).tolist()
    kept = cv2.dnn.NMSBoxesBatched(boxes, scores.tolist(), classes.tolist(), LEAST_SCORE, SUPPRESSION)
    found = []
    for row in kept[:TOP_K]:
        start, end = np.clip([starts[row], starts[row] + sizes[row]], 0, [width, height])
        box = [*start.tolist(), *(end - start).tolist()]
        found.append({"category_id": int(classes[row]), "score": float(scores[row]), "bbox": box})
    return found


def read_labels(file: Path, names: list[str]) -> list[Record]:
    labels = []
    for line in file.read_text().splitlines():
        name, *corners = line.split()
        left, top, right, bottom = map(float, corners)
        if name in names:
            box = [left, top, right - left, bottom - top]
            labels.append({"category_id": names.index(name), "bbox": box, "area": box[2] * box[3], "iscrowd": 0})
    return labels


def reference(model: Path, names: list[str], samples: Path) -> list[float]:
    """Return pycocotools' mAP of the ranked answers, and of those that are served."""
    session = onnxruntime.InferenceSession(model)
    files = sorted(samples.glob("*.jpg"))
    labels = [
        {**label, "image_id": i} for i, f in enumerate(files) for label in read_labels(f.with_suffix(".txt"), names)
    ]
    answers = [{**answer, "image_id": i} for i, f in enumerate(files) for answer in detect(session, f)]
    figures = []
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO()
        truth.dataset = {
            "info": {},
            "images": [{"id": i} for i in range(len(files))],
            "categories": [{"id": i} for i in range(len(names))],
            "annotations": [{**label, "id": i + 1} for i, label in enumerate(labels)],
        }
        truth.createIndex()
        for least in LEAST_SCORE, SERVED_SCORE:
            evaluation = COCOeval(truth, truth.loadRes([a for a in answers if a["score"] >= least]), "bbox")
            evaluation.evaluate()
            evaluation.accumulate()
            evaluation.summarize()
            figures.append(float(evaluation.stats[0]))
    return figures


def edgectl(*arguments: str | Path) -> str:
    return subprocess.run(["edgectl", *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


def measure(release: Path, samples: Path) -> dict[str, list[float]]:
    report = json.loads(edgectl("check", release, "--samples", samples, "--page", "", "--json"))
    return {v["name"]: [v["boxes"]["map"], v["boxes"]["served_map"]] for v in report["variants"]}


def has_good_step(release: Path, samples: Path, ladder: Path, whole: list[float]) -> bool:
    report = json.loads(edgectl("optimize", release, "--samples", samples, "--out", ladder, "--json"))
    latencies = {c["name"]: c.get("latency_ms") for c in report["candidates"]}
    found = False
    for name, figures in measure(ladder, samples).items():
        speed_up = report["candidates"][0]["latency_ms"] / latencies[name]
        print(f"{name}: {latencies[name]:.2f} ms, {speed_up:.2f} times as fast", end=", ")
        print(f"mAP {figures[0]:.3f}, served {figures[1]:.3f}")
        found |= speed_up >= SPEED_UP and all(own >= KEPT * best for own, best in zip(figures, whole, strict=True))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with models/yolox-nano.onnx and indoor/")
    parser.add_argument("--no-ladder", action="store_true", help="only compare the two")
    args = parser.parse_args()
    samples = args.data / "indoor"
    with tempfile.TemporaryDirectory() as work:
        release = Path(work)
        model = Path(shutil.copy(args.data / "models/yolox-nano.onnx", release))
        labels = Path(shutil.copy(args.data / "models/coco-labels.txt", release / "labels.txt"))
        edgectl("new", model)
        want = reference(model, labels.read_text().splitlines(), samples)
        (got,) = measure(release, samples).values()
        print(
            f"pycocotools: mAP {want[0]:.4f}, served {want[1]:.4f}\nedgectl:     mAP {got[0]:.4f}, served {got[1]:.4f}"
        )
        if not np.allclose(got, want, rtol=0, atol=TOLERANCE):
            sys.exit(f"they differ by more than {TOLERANCE}")
        if not args.no_ladder and not has_good_step(release, samples, release / "ladder", got):
            sys.exit(f"no step is {SPEED_UP} times as fast and keeps {KEPT:.0%} of the mAP")


if __name__ == "__main__":
    main()
