"""Record pycocotools' and jiwer's figures for seeded labels and answers, for the tests of release/check/score.

`scripts/tools.sh scores` installs its Python. Rotated boxes go through pycocotools' matching with Shapely's overlaps.
"""

import copy
import json
import math
import random
from pathlib import Path
from typing import Any

import jiwer
import numpy as np
from pycocotools import mask as masks
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from shapely import Polygon, box

OUT = Path(__file__).parent.parent / "release/check/score/testdata"
WIDTH, HEIGHT, IMAGES, JOINTS, SERVED = 96, 72, 12, 17, 0.25
CLASSES = ["cat", "dog", "bird", "fish"]  # no fish is labelled

Record = dict[str, Any]
dice = random.Random(20)


def corners(x: float, y: float, width: float, height: float, angle: float) -> list[float]:
    cos, sin = math.cos(angle), math.sin(angle)
    offsets = [(-width / 2, -height / 2), (width / 2, -height / 2), (width / 2, height / 2), (-width / 2, height / 2)]
    return [round(n * 4) / 4 for dx, dy in offsets for n in (x + dx * cos - dy * sin, y + dx * sin + dy * cos)]


def box_of(outline: list[float]) -> list[float]:
    xs, ys = outline[::2], outline[1::2]
    return [min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)]


def run_lengths(outline: list[float]) -> Record:
    encoded = masks.merge(masks.frPyObjects([outline], HEIGHT, WIDTH))
    return {"size": [HEIGHT, WIDTH], "counts": encoded["counts"].decode()}


def as_crowd(outline: list[float]) -> Record:
    """Write run lengths as a list, as COCO's own files do for crowds."""
    pixels = np.concatenate([[0], masks.decode(run_lengths(outline)).flatten("F"), [2]])
    edges = np.flatnonzero(np.diff(pixels))
    return {"size": [HEIGHT, WIDTH], "counts": np.diff(edges, prepend=0).tolist()}


def scene(image: int, labels: list[Record], answers: list[Record]) -> None:
    """Add things that are found well, badly, twice, as another class or not at all."""
    for _ in range(dice.randrange(7) if image else 0):
        shape = [
            dice.uniform(15, 80),
            dice.uniform(15, 55),
            dice.uniform(8, 40),
            dice.uniform(8, 30),
            dice.uniform(0, 3),
        ]
        outline, category = corners(*shape), dice.randrange(3)
        points = [(round(shape[0] + dice.gauss(0, 4)), round(shape[1] + dice.gauss(0, 4))) for _ in range(JOINTS)]
        crowd = dice.random() < 0.12
        seen = [0 if crowd or len(labels) % 9 == 4 else dice.choice([0, 1, 2, 2]) for _ in points]
        labels.append(
            {
                "id": len(labels) + 1,
                "image_id": image,
                "category_id": 10 + category,
                "bbox": box_of(outline),
                "area": round(shape[2] * shape[3]),
                "iscrowd": int(crowd),
                "segmentation": as_crowd(outline) if crowd else [outline],
                "keypoints": [
                    n for (x, y), v in zip(points, seen, strict=True) for n in ((x, y, v) if v else (0, 0, 0))
                ],
                "num_keypoints": sum(v > 0 for v in seen),
            }
        )
        for _ in range(dice.choice([0, 1, 1, 1, 2, 3])):
            error = dice.choice([0.2, 0.6, 1.2, 3])
            moved = corners(*[n + dice.gauss(0, e) for n, e in zip(shape, [error] * 4 + [error / 20], strict=True)])
            joints = [[round(n + dice.gauss(0, error) * 0.7, 1) for n in point] + [1] for point in points]
            answers.append(
                {
                    "image_id": image,
                    "category_id": 10 + (category if dice.random() < 0.85 else dice.randrange(4)),
                    "score": round(dice.random() / (1 + error / 2), 5),
                    "bbox": box_of(moved),
                    "polygon": moved,
                    "segmentation": run_lengths(moved),
                    "keypoints": [n for joint in joints for n in joint],
                }
            )


class RotatedEval(COCOeval):
    def computeIoU(self, image: int, category: int) -> Any:
        """Compare a crowd, which has no corners, by its box."""
        labels, answers = self._gts[image, category], sorted(self._dts[image, category], key=lambda a: -a["score"])
        overlaps = np.zeros((len(answers), len(labels)))
        for i, answer in enumerate(answers):
            for j, label in enumerate(labels):
                own = Polygon(np.reshape(answer["polygon"], (4, 2)))
                if label["iscrowd"]:
                    left, top, width, height = label["bbox"]
                    overlaps[i, j] = own.intersection(box(left, top, left + width, top + height)).area / own.area
                else:
                    other = Polygon(np.reshape(label["segmentation"][0], (4, 2)))
                    overlaps[i, j] = own.intersection(other).area / own.union(other).area
        return overlaps


def figures(labels: Record, answers: list[Record], kind: str) -> Record:
    truth = COCO()
    truth.dataset = copy.deepcopy(labels)
    truth.createIndex()
    found = truth.loadRes(copy.deepcopy(answers))
    evaluation = RotatedEval(truth, found, "bbox") if kind == "rotated" else COCOeval(truth, found, kind)
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    precision, recall = evaluation.eval["precision"][..., 0, -1], evaluation.eval["recall"][0, :, 0, -1]
    return {
        "map": evaluation.stats[:3].tolist(),
        "ap": {name: precision[:, :, i].mean() for i, name in enumerate(CLASSES[:3])},
        "recall": dict(zip(CLASSES[:3], recall.tolist(), strict=False)),
    }


def texts() -> Record:
    words = ["the", "café", "No.", "42", "東京", "exit", "Straße", "0O0", "a"]
    labels = [" ".join(dice.choices(words, k=dice.randrange(1, 8))) for _ in range(30)]
    edits = [lambda c: c] * 12 + [lambda c: "", lambda c: c + "l", lambda c: "ö", lambda c: " "]
    answers = [" ".join("".join(dice.choice(edits)(c) for c in label).split()) for label in labels]
    answers[0] = ""
    return {"labels": labels, "answers": answers, "cer": jiwer.cer(labels, answers), "wer": jiwer.wer(labels, answers)}


def main() -> None:
    labels: Record = {
        "info": {},
        "images": [{"id": i, "file_name": f"{i:02}.jpg", "width": WIDTH, "height": HEIGHT} for i in range(IMAGES)],
        "categories": [{"id": 10 + i, "name": name} for i, name in enumerate(CLASSES)],
        "annotations": [],
    }
    answers: list[Record] = []
    for image in range(IMAGES):
        scene(image, labels["annotations"], answers)
    served = [answer for answer in answers if answer["score"] >= SERVED]
    kinds = ["bbox", "segm", "keypoints", "rotated"]
    recorded = {
        "answers": answers,
        "ranked": {kind: figures(labels, answers, kind) for kind in kinds},
        "served": {kind: figures(labels, served, kind) for kind in kinds},
        "text": texts(),
    }
    OUT.mkdir(exist_ok=True)
    for name, content in {"labels.json": labels, "reference.json": recorded}.items():
        (OUT / name).write_text(json.dumps(content, separators=(",", ":"), ensure_ascii=False) + "\n")


if __name__ == "__main__":
    main()
