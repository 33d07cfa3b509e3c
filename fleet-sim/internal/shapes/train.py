"""Trains the demo's two classifiers on generated shapes, and writes them to release/.

    pip install torch onnx onnxruntime
    python fleet-sim/internal/shapes/train.py

shapes.go draws the same shapes in Go. Keep the two alike.
"""

import math
from pathlib import Path

import onnxruntime
import torch
from torch import Tensor, nn

RELEASE = Path(__file__).parent / "release"
SIZE = 32
BATCH = 64
STEPS = 1500
HELD_OUT = 10_000
TRAINING_SEED, HELD_OUT_SEED = 1, 2


def inside(x: Tensor, y: Tensor) -> dict[str, Tensor]:
    """Says which points lie in each shape of radius 1, in the order of labels.txt."""
    radius = torch.hypot(x, y)
    near, far = torch.minimum(x.abs(), y.abs()), torch.maximum(x.abs(), y.abs())
    return {
        "circle": radius < 0.9,
        "square": far < 0.75,
        "triangle": (y > -0.5) & (y + math.sqrt(3) * x.abs() < 1),
        "cross": (near < 0.3) & (far < 1),
        "ring": (radius > 0.55) & (radius < 1),
        "crescent": (radius < 1) & (torch.hypot(x - 0.5, y) > 0.8),
    }


def draw(count: int, rng: torch.Generator) -> tuple[Tensor, Tensor]:
    """Returns noisy images from -1 to 1, each of one light shape on a dark ground."""

    def uniform(low: float, high: float, channels: int = 1) -> Tensor:
        return low + (high - low) * torch.rand(count, channels, 1, 1, generator=rng)

    # Twice the size, averaged down below, for the soft edges of a resized photo.
    axis = (torch.arange(2 * SIZE) + 0.5) / SIZE - 1
    radius, angle = uniform(0.4, 0.75), uniform(0, 2 * math.pi)
    x = (axis.view(1, -1) - uniform(-0.25, 0.25)) / radius
    y = (axis.view(-1, 1) - uniform(-0.25, 0.25)) / radius
    shapes = inside(x * angle.cos() + y * angle.sin(), y * angle.cos() - x * angle.sin())
    labels = torch.randint(len(shapes), (count,), generator=rng)
    mask = torch.stack(list(shapes.values()))[labels, torch.arange(count)]
    ink = nn.functional.avg_pool2d(mask.float(), 2)
    images = ink * uniform(0.5, 1, 3) + (1 - ink) * uniform(0, 0.45, 3)
    images += uniform(0, 0.15) * torch.randn(images.shape, generator=rng)
    return 2 * images.clamp(0, 1) - 1, labels


def network(layers: list[tuple[int, int]], classes: int) -> nn.Module:
    """Stacks 3x3 convolutions, each given as (channels, stride), under a linear head."""
    stack: list[nn.Module] = []
    width = 3
    for channels, stride in layers:
        stack += [nn.Conv2d(width, channels, 3, stride, 1, bias=False), nn.BatchNorm2d(channels), nn.ReLU()]
        width = channels
    return nn.Sequential(*stack, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, classes))


def train(model: nn.Module) -> None:
    rng = torch.Generator().manual_seed(TRAINING_SEED)
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=STEPS)
    for _ in range(STEPS):
        images, labels = draw(BATCH, rng)
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()
        schedule.step()
    model.eval()


def held_out_accuracy(path: Path) -> float:
    """Scores the exported file with ONNX Runtime, on images that training never saw."""
    session = onnxruntime.InferenceSession(path)
    rng = torch.Generator().manual_seed(HELD_OUT_SEED)
    right = 0
    for _ in range(HELD_OUT):
        image, label = draw(1, rng)
        right += int(session.run(None, {"image": image.numpy()})[0].argmax() == label.item())
    return right / HELD_OUT


def main() -> None:
    torch.set_num_threads(1)  # the order of sums, and so the weights, depend on it
    labels = list(inside(torch.zeros(1), torch.zeros(1)))
    (RELEASE / "labels.txt").write_text("\n".join(labels) + "\n")
    for name, layers in {
        "large": [(16, 2), (32, 1), (48, 2), (48, 1), (64, 2)],
        "small": [(8, 2), (12, 2), (16, 2)],
    }.items():
        torch.manual_seed(TRAINING_SEED)
        model = network(layers, len(labels))
        train(model)
        path = RELEASE / f"{name}.onnx"
        example = (torch.zeros(1, 3, SIZE, SIZE),)
        torch.onnx.export(
            model, example, path, input_names=["image"], output_names=["logits"], opset_version=17, dynamo=False
        )
        parameters = sum(p.numel() for p in model.parameters())
        print(f"{name}: {parameters} parameters, {path.stat().st_size} bytes, {held_out_accuracy(path):.2%} held out")


if __name__ == "__main__":
    main()
