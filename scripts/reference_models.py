"""Export the models that the engine's tests run, with ONNX Runtime's answers.

Each case is a folder holding model.onnx, input.npy and 0.npy, 1.npy ... (the outputs).
"""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime
import timm
import torch
import torchvision
from PIL import Image


class HubError(Exception):
    """Pretrained weights could not be had."""


def record(folder: Path, tensor: np.ndarray) -> None:
    """Store an input beside the folder's model, with what ONNX Runtime makes of it."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(folder / "model.onnx", options)
    for index, output in enumerate(session.run(None, {session.get_inputs()[0].name: tensor})):
        np.save(folder / f"{index}.npy", output)
    np.save(folder / "input.npy", tensor)  # last, so that it marks a whole case


def export(folder: Path, model: torch.nn.Module, example: torch.Tensor, *, dynamo: bool) -> None:
    """Use either of PyTorch's exporters. The older one is made to leave batch norm and the batch size to the engine."""
    path = folder / "model.onnx"
    if dynamo:
        torch.onnx.export(model.eval(), (example,), path, input_names=["input"], verbose=False)
    else:
        torch.onnx.export(
            model.eval(),
            (example,),
            path,
            input_names=["input"],
            dynamo=False,
            opset_version=13,
            do_constant_folding=False,
            dynamic_axes={"input": {0: "batch"}},
        )
    record(folder, example.numpy())


def pretrained(name: str, photo: Path, *, dynamo: bool) -> Callable[[Path], None]:
    def make(folder: Path) -> None:
        try:
            model = timm.create_model(name, pretrained=True)
        except Exception as error:  # the hub's client has no one type for a failed download
            raise HubError(error) from error
        prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
        export(folder, model, prepare(Image.open(photo).convert("RGB"))[None], dynamo=dynamo)

    return make


def untrained(name: str) -> Callable[[Path], None]:
    """Seeded random weights. Left at their defaults, the statistics would fade the activations to nothing."""

    def make(folder: Path) -> None:
        torch.manual_seed(0)
        model = torchvision.models.get_model(name)
        for layer in model.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.momentum = 1.0
                torch.nn.init.uniform_(layer.weight, 0.2, 0.6)
                torch.nn.init.uniform_(layer.bias, 0.0, 1.0)
        with torch.no_grad():
            model.train()(torch.randn(8, 3, 224, 224))
        export(folder, model, torch.randn(1, 3, 224, 224), dynamo=False)

    return make


def published(model: Path, tensor: Callable[[], np.ndarray]) -> Callable[[Path], None]:
    def make(folder: Path) -> None:
        (folder / "model.onnx").write_bytes(model.read_bytes())
        record(folder, tensor())

    return make


def pixels(photo: Path, mode: str, size: tuple[int, int]) -> np.ndarray:
    image = Image.open(photo).convert(mode).resize(size, Image.Resampling.BILINEAR)
    return np.atleast_3d(np.asarray(image, dtype=np.float32)).transpose(2, 0, 1)[None].copy()


def cases(data: Path) -> dict[str, Callable[[Path], None]]:
    found = {"mobilenet_v2": untrained("mobilenet_v2")}
    cat, face = data / "images/chelsea.png", data / "images/astronaut.png"
    found["mnist"] = published(data / "models/mnist.onnx", lambda: pixels(cat, "L", (28, 28)) / 255)
    for name in ("ultraface-rfb-320", "ultraface-slim-320"):
        found[name] = published(data / f"models/{name}.onnx", lambda: (pixels(face, "RGB", (320, 240)) - 127) / 128)
    found["resnet18"] = pretrained("resnet18.a1_in1k", cat, dynamo=False)
    found["resnet50"] = pretrained("resnet50.a1_in1k", cat, dynamo=True)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of third-party models and images")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    complete = True
    for name, make in cases(args.data).items():
        folder = args.out / name
        if (folder / "input.npy").exists():
            continue
        folder.mkdir(parents=True, exist_ok=True)
        try:
            make(folder)
        except HubError as error:
            print(f"Could not make {name}, so its test will skip: {error}", file=sys.stderr)
            complete = False
    if complete:
        (args.out / "complete").touch()


if __name__ == "__main__":
    main()
