"""Compares masks, key points and rotated boxes with Ultralytics' own post-processing.

Each head is exported with seeded weights, and `edged run` gets nothing but the file and a photograph. Ultralytics'
predictor is then handed the very outputs that edged read, so only the post-processing can differ.
With --record, it instead writes the outputs of tiny exports and Ultralytics' answers, for the Go tests.
"""

import argparse
import base64
import contextlib
import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnxruntime
import pycocotools.mask
import torch
from ultralytics import YOLO
from ultralytics.data.augment import LetterBox

# A name, the architecture, and Ultralytics' nms: False takes the end-to-end branch, and True suppresses in the graph.
HEADS = [
    ("segment", "yolo11n-seg", None),
    ("segment-end-to-end", "yolo26n-seg", False),
    ("segment-suppressed", "yolov8n-seg", True),
    ("pose", "yolo11n-pose", None),
    ("pose-end-to-end", "yolo26n-pose", False),
    ("pose-suppressed", "yolov8n-pose", True),
    ("rotated", "yolo11n-obb", None),
    ("rotated-end-to-end", "yolo26n-obb", False),
    ("semantic", "yolo26n-sem", None),
]
PHOTOGRAPHS = ["chelsea.png", "rocket.jpg", "astronaut.png"]
MOST_PIXELS_APART = 0.01
# Ultralytics scales a rotated box's sides by the two axes' gains, which rounding makes differ, whatever its angle.
MOST_CORNERS_APART = 1
LEAST_MASK_IOU = 0.999
MIN_SCORE = 0.02

Finding = dict[str, Any]


def framed(photograph: np.ndarray, side: int) -> torch.Tensor:
    pixels = LetterBox((side, side), auto=False)(image=photograph)[..., ::-1]
    return torch.from_numpy(pixels.transpose(2, 0, 1).copy())[None] / 255


def export(architecture: str, nms: bool | None, side: int, photographs: list[np.ndarray], path: Path) -> None:
    """Export seeded weights, normalised on the photographs so that what they find depends on the image."""
    torch.manual_seed(1)
    model = YOLO(architecture + ".yaml")
    for name, layer in model.model.named_modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
        elif isinstance(layer, torch.nn.Conv2d) and layer.bias is not None and re.search(r"cv[34].*\.2$", name):
            layer.weight.data *= 4
            if "cv3" in name:  # the classes' scores, of which a few should pass
                layer.bias.data[:] = -3 if layer.out_channels == 1 else -4
        elif isinstance(layer, torch.nn.Conv2d) and layer.out_channels == 64 and re.search(r"cv2\.\d\.2$", name):
            layer.bias.data[:] = -0.6 * torch.arange(16).repeat(4)  # boxes of a few cells, as trained ones are
    with torch.no_grad():
        crops = [photograph[10 * i :, 15 * i :] for photograph in photographs for i in range(640 // side)]
        model.model.train()(torch.cat([framed(crop, side) for crop in crops]))
    with contextlib.chdir(path.parent):
        written = model.export(format="onnx", imgsz=side, nms=nms, conf=MIN_SCORE, simplify=False, opset=17)
        Path(written).replace(path.name)


def encoded(pixels: np.ndarray) -> Finding:
    mask = pycocotools.mask.encode(np.asfortranarray(pixels.astype(np.uint8)))
    return {"size": mask["size"], "counts": mask["counts"].decode()}


def their_answer(path: Path, side: int, outputs: list[np.ndarray], photograph: np.ndarray, most: int) -> list[Finding]:
    """Return what Ultralytics makes of a model's outputs, in the form of edged's detections."""
    model = YOLO(path, task=onnxruntime.InferenceSession(path).get_modelmeta().custom_metadata_map["task"])
    model.predict(photograph, imgsz=side, conf=MIN_SCORE, iou=0.45, max_det=most, retina_masks=True, verbose=False)
    tensors = [torch.from_numpy(output.copy()) for output in outputs]
    given = tensors if len(tensors) > 1 else tensors[0]
    result = model.predictor.postprocess(given, framed(photograph, side), [photograph])[0]
    if model.task == "semantic":
        classes = result.semantic_mask.data.numpy()
        return [{"index": int(index), "score": 1, "mask": encoded(classes == index)} for index in np.unique(classes)]
    boxes = result.obb if model.task == "obb" else result.boxes
    findings = []
    for i, (left, top, right, bottom) in enumerate(boxes.xyxy.tolist()):
        if min(right, photograph.shape[1]) <= max(left, 0) or min(bottom, photograph.shape[0]) <= max(top, 0):
            continue  # it lies wholly in the padding
        finding: Finding = {"index": int(boxes.cls[i]), "score": float(boxes.conf[i])}
        if model.task == "obb":
            finding["polygon"] = boxes.xyxyxyxy[i][[2, 1, 0, 3]].tolist()
        else:
            finding["box"] = {"left": left, "top": top, "right": right, "bottom": bottom}
        if model.task == "segment":
            finding["mask"] = encoded(result.masks.data[i].numpy())
        if model.task == "pose":
            finding["keypoints"] = [{"x": x, "y": y, "score": s} for x, y, s in result.keypoints.data[i].tolist()]
        findings.append(finding)
    return findings


def numbers(finding: Finding, like: Finding) -> np.ndarray:
    values = [finding["score"], *np.ravel(finding.get("polygon", []))]
    values += [finding["box"][side] for side in like.get("box", [])]
    values += [point[key] for point in finding.get("keypoints", []) for key in ("x", "y", "score")]
    return np.array(values)


def rank(finding: Finding) -> tuple[float, int, float]:
    left = finding["polygon"][0][0] if "polygon" in finding else finding.get("box", {}).get("left", 0)
    return -float(np.float32(finding["score"])), finding["index"], left


def agrees(label: str, ours: list[Finding], theirs: list[Finding]) -> bool:
    ours, theirs = (sorted(found, key=rank) for found in (ours, theirs))
    if [f["index"] for f in ours] != [f["index"] for f in theirs] or not ours:
        print(f"{label}: edged finds {len(ours)} things and Ultralytics {len(theirs)}, or their classes differ")
        return False
    pairs = list(zip(ours, theirs, strict=True))
    apart = max(np.abs(numbers(a, b) - numbers(b, b)).max() for a, b in pairs)
    report = f"{label}: the same {len(ours)} things, at most {apart:.4f} pixels apart"
    iou = 1.0
    if "mask" in ours[0]:
        shared, covered = (
            sum(int(pycocotools.mask.area(pycocotools.mask.merge([a["mask"], b["mask"]], both))) for a, b in pairs)
            for both in (True, False)
        )
        iou = shared / covered
        report += f", and their masks' IoU is {iou:.4f}"
    print(report)
    return iou >= LEAST_MASK_IOU and apart <= (MOST_CORNERS_APART if "polygon" in ours[0] else MOST_PIXELS_APART)


def compare(edged: Path, path: Path, side: int, image: Path) -> bool:
    folder = path.with_suffix(".outputs")
    draft = path.parent / "model.toml"
    draft.unlink(missing_ok=True)
    subprocess.run([edged.with_name("edgectl"), "new", path], check=True, capture_output=True)
    settings = draft.read_text().replace("# top_k = 100", "top_k = 10000")
    draft.write_text(settings.replace("min_score = 0.25", f"min_score = {MIN_SCORE}"))
    command: list[str | Path] = [edged, "run", path.parent, image, "--backend", "cpu", "--json", "--out", folder]
    ours = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)["detections"]
    outputs = [np.load(file) for file in sorted(folder.glob("*.npy"))]
    theirs = their_answer(path, side, outputs, cv2.imread(str(image)), 10000)
    return agrees(f"{path.stem}, {image.name}", ours, theirs)


def recorded(path: Path, side: int, photograph: np.ndarray) -> Finding:
    """Return a case for the Go tests. Its outputs are rounded to fp16, to keep it small."""
    session = onnxruntime.InferenceSession(path)
    outputs = [o.astype(np.float16) for o in session.run(None, {"images": framed(photograph, side).numpy()})]
    metadata = session.get_modelmeta().custom_metadata_map
    return {
        "name": path.stem,
        "metadata": {key: metadata[key] for key in ("task", "stride", "end2end", "kpt_shape") if key in metadata},
        "outputs": [{"type": "float16", "shape": o.shape, "data": base64.b64encode(o).decode()} for o in outputs],
        "side": side,
        "width": photograph.shape[1],
        "height": photograph.shape[0],
        "detections": their_answer(path, side, [o.astype(np.float32) for o in outputs], photograph, 300)[:10],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="the folder that keeps the exports")
    parser.add_argument("--images", type=Path, default=Path("../shared/data/images"))
    parser.add_argument("--edged", type=Path, default=Path("bin/edged"))
    parser.add_argument("--record", type=Path, help="task/catalog/testdata/ultralytics.jsonl")
    args = parser.parse_args()
    photographs = [cv2.imread(str(args.images / name)) for name in PHOTOGRAPHS]
    side = 64 if args.record else 320
    cases, passed = [], True
    for name, architecture, nms in HEADS:
        if args.record and nms:
            continue  # their rows are those of the end-to-end heads
        path = args.work / f"{name}-{side}" / f"{name}.onnx"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            export(architecture, nms, side, photographs, path)
        if args.record:
            cases.append(recorded(path, side, cv2.resize(photographs[1], (192, 129))))
        else:
            passed &= all([compare(args.edged, path, side, args.images / image) for image in PHOTOGRAPHS])
    if args.record:
        args.record.write_text("".join(json.dumps(case, separators=(",", ":")) + "\n" for case in cases))
    sys.exit(not passed)


if __name__ == "__main__":
    main()
