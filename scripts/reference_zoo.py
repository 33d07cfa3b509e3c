"""Export more families of model, with ONNX Runtime's answers, as reference_models.py lays them out.

The quick ones run in every test. The rest need transformers and ultralytics, and run in 'make test-models'.
"""

import argparse
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import timm
import torch
import torchvision
from huggingface_hub import hf_hub_download
from onnxruntime import quantization
from PIL import Image

Maker = Callable[[Path], None]
QUICK = ["minilm", "mobilenet_v3", "vit_small_random", "resnet18_qdq", "resnet18_qlinear"]


def record(folder: Path, *tensors: np.ndarray) -> None:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    # Without VNNI, ONNX Runtime's fastest int8 kernels saturate their sums.
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(folder / "model.onnx", options, providers=["CPUExecutionProvider"])
    feed = {port.name: tensor for port, tensor in zip(session.get_inputs(), tensors, strict=True)}
    for index, output in enumerate(session.run(None, feed)):
        np.save(folder / f"{index}.npy", output)
    for index, tensor in reversed(list(enumerate(tensors))):
        np.save(folder / f"input{index or ''}.npy", tensor)


def export(folder: Path, model: torch.nn.Module, *inputs: torch.Tensor, **options: Any) -> None:
    with torch.no_grad():
        torch.onnx.export(model.eval(), inputs, folder / "model.onnx", verbose=False, **options)
    record(folder, *(tensor.numpy() for tensor in inputs))


def settle(model: torch.nn.Module, side: int) -> torch.nn.Module:
    """Give random weights the statistics that training would, or the activations fade to nothing."""
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
            torch.nn.init.uniform_(layer.weight, 0.2, 0.6)
            torch.nn.init.uniform_(layer.bias, 0.0, 1.0)
    with torch.no_grad():
        model.train()(torch.randn(4, 3, side, side))
    return model.eval()


def yolo(name: str) -> torch.nn.Module:
    from ultralytics.nn.tasks import DetectionModel

    model = DetectionModel(f"{name}.yaml", verbose=False)
    settle(model, 320)
    for branch in [*model.model[-1].cv2, *model.model[-1].cv3]:  # or the boxes would hardly depend on the image
        torch.nn.init.normal_(branch[-1].weight, std=0.5)
        torch.nn.init.zeros_(branch[-1].bias)
    model.fuse(verbose=False)
    model.model[-1].export, model.model[-1].format = True, "onnx"
    return model


class Outputs(torch.nn.Module):
    """Picks tensors out of the dictionary that a transformers model returns."""

    def __init__(self, model: torch.nn.Module, *names: str) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        result = self.model(*inputs)
        return tuple(result[name] for name in self.names)


class Samples(quantization.CalibrationDataReader):
    def __init__(self, tensors: list[torch.Tensor]) -> None:
        self.feeds = iter({"input": tensor.numpy()} for tensor in tensors)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self.feeds, None)


def quantise(folder: Path, model: torch.nn.Module, samples: list[torch.Tensor], form: str) -> None:
    export(folder, model, samples[0], dynamo=False, opset_version=17, input_names=["input"])
    source, target = (folder / "model.onnx").rename(folder / "float.onnx"), folder / "model.onnx"
    if form == "dynamic":
        quantization.quantize_dynamic(source, target, weight_type=quantization.QuantType.QUInt8)
    else:
        options: dict[str, Any] = {"quant_format": quantization.QuantFormat.from_string(form), "per_channel": True}
        if form == "QOperator":
            options["activation_type"] = quantization.QuantType.QUInt8
        quantization.quantize_static(source, target, Samples(samples), **options)
    source.unlink()
    record(folder, samples[0].numpy())


class Zoo:
    """With no photographs, it downloads nothing: the same architectures get seeded weights and inputs."""

    def __init__(self, images: Path | None) -> None:
        self.images = images

    def photo(self, height: int, width: int, name: str = "chelsea.png") -> torch.Tensor:
        if not self.images:
            return torch.randn(1, 3, height, width)
        image = Image.open(self.images / name).convert("RGB").resize((width, height))
        return (torchvision.transforms.functional.to_tensor(image)[None] - 0.45) / 0.226

    def transformer(self, kind: str, name: str, **settings: Any) -> Any:
        import transformers

        architecture = getattr(transformers, kind)
        if self.images:
            return architecture.from_pretrained(name)
        return architecture(architecture.config_class(**settings))

    def vit(self, folder: Path) -> None:
        model = self.transformer("ViTForImageClassification", "google/vit-base-patch16-224", num_labels=1000)
        export(folder, Outputs(model, "logits"), self.photo(224, 224), dynamo=True)

    def detr(self, folder: Path) -> None:
        import transformers

        backbone = None if self.images else transformers.ResNetConfig(out_features=["stage4"])
        model = self.transformer("DetrForObjectDetection", "facebook/detr-resnet-50", backbone_config=backbone)
        inputs = self.photo(320, 480), torch.ones(1, 320, 480, dtype=torch.int64)
        export(folder, Outputs(model, "logits", "pred_boxes"), *inputs, dynamo=False, opset_version=17)

    def whisper_encoder(self, folder: Path) -> None:
        import transformers

        model = self.transformer("WhisperModel", "openai/whisper-tiny").encoder
        seconds = np.arange(5 * 16000) / 16000
        chirp = np.sin(2 * np.pi * (200 + 300 * seconds) * seconds)
        spectrum = transformers.WhisperFeatureExtractor()(chirp, sampling_rate=16000, return_tensors="pt")
        export(folder, Outputs(model, "last_hidden_state"), spectrum.input_features, dynamo=False, opset_version=14)

    def minilm(self, folder: Path) -> None:
        tokens, mask = torch.randint(1000, 20000, (2, 19)), torch.ones(2, 19, dtype=torch.int64)
        mask[1, 11:] = 0
        if self.images:
            for file in ("onnx/model.onnx", "tokenizer.json"):
                shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", file), folder / Path(file).name)
            record(folder, tokens.numpy(), mask.numpy(), np.zeros_like(tokens.numpy()))
        else:
            model = self.transformer("BertModel", "", hidden_size=384, num_hidden_layers=6, intermediate_size=1536)
            export(folder, Outputs(model, "last_hidden_state"), tokens, mask, dynamo=False, opset_version=14)

    def quantised(self, form: str) -> Maker:
        def make(folder: Path) -> None:
            model = timm.create_model("resnet18.a1_in1k", pretrained=bool(self.images))
            samples = [self.photo(224, 224, name) for name in ("chelsea.png", "astronaut.png", "rocket.jpg")]
            quantise(folder, model if self.images else settle(model, 224), samples, form)

        return make

    def makers(self) -> dict[str, Maker]:
        def seeded(build: Callable[[], torch.nn.Module], side: int, **options: Any) -> Maker:
            return lambda folder: export(folder, build(), torch.rand(1, 3, side, side), **options)

        def vision(name: str) -> Callable[[], torch.nn.Module]:
            return lambda: settle(torchvision.models.get_model(name), 224)

        def small_vit() -> torch.nn.Module:
            return timm.create_model("vit_tiny_patch16_224", img_size=96, depth=3)

        return {
            "minilm": self.minilm,
            "yolov8n": seeded(lambda: yolo("yolov8n"), 640, dynamo=False, opset_version=12),
            "yolo11n": seeded(lambda: yolo("yolo11n"), 640, dynamo=False, opset_version=19),
            "mobilenet_v3": seeded(vision("mobilenet_v3_small"), 224, dynamo=False, opset_version=13),
            "efficientnet_b0": seeded(vision("efficientnet_b0"), 224, dynamo=True),
            "vit_small_random": seeded(small_vit, 96, dynamo=False, opset_version=14),
            "resnet18_qdq": self.quantised("QDQ"),
            "resnet18_qlinear": self.quantised("QOperator"),
            "resnet18_dynamic": self.quantised("dynamic"),
            "vit": self.vit,
            "detr": self.detr,
            "whisper_encoder": self.whisper_encoder,
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--images", type=Path, help="the folder of photographs; without it, all weights are seeded")
    parser.add_argument("--all", action="store_true", help="not only the quick ones")
    args = parser.parse_args()
    for name, make in Zoo(args.images).makers().items():
        folder = args.out / name
        if (folder / "input.npy").exists() or not (args.all or name in QUICK):
            continue
        folder.mkdir(parents=True, exist_ok=True)
        torch.manual_seed(0)
        try:
            make(folder)
        except OSError as error:  # what the hub's client raises for a failed download
            print(f"Could not make {name}, so its test will skip: {error}", file=sys.stderr)


if __name__ == "__main__":
    main()
