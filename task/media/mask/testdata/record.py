"""Records what pycocotools makes of seeded polygons: python record.py > pycocotools.jsonl."""

import json
import random

from pycocotools import mask


def shape(chance: random.Random, height: int, width: int) -> list[list[float]]:
    """Return polygons that may cross themselves, each other and the image's edges."""
    digits = chance.choice([0, 1, 2])
    return [
        [
            float(round(chance.uniform(-0.2, 1.2) * side, digits))
            for _ in range(chance.randint(3, 6))
            for side in (width, height)
        ]
        for _ in range(chance.randint(1, 2))
    ]


def main() -> None:
    """Print a line for each pair of shapes."""
    chance = random.Random(1)
    for _ in range(40):
        height, width = chance.randint(1, 300), chance.randint(1, 40)
        shapes = [shape(chance, height, width) for _ in range(2)]
        masks = [mask.merge(mask.frPyObjects(polygons, height, width)) for polygons in shapes]
        case = {
            "height": height,
            "width": width,
            "polygons": shapes,
            "counts": [m["counts"].decode() for m in masks],
            "area": int(mask.area(masks[0])),
            "box": [int(number) for number in mask.toBbox(masks[0])],
            "iou": float(mask.iou(masks[:1], masks[1:], [0])[0, 0]),
            "union": mask.merge(masks)["counts"].decode(),
        }
        print(json.dumps(case, separators=(",", ":")))


if __name__ == "__main__":
    main()
