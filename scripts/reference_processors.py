"""Record what transformers' image processors and timm's transforms make of two pictures, for release/draft's tests.

Needs transformers, timm and Pillow, and fetches the configuration files of five models from the Hugging Face hub.
"""

import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from PIL import Image
from timm.data import create_transform, resolve_data_config
from timm.models._hub import load_model_config_from_path
from transformers import AutoImageProcessor

OUT = Path(__file__).parent.parent / "release/draft/testdata/processors.jsonl"
PICTURES = ((320, 213), (97, 251))  # width and height
SAMPLES = 12
CONFIG, PREPROCESSOR = "config.json", "preprocessor_config.json"

Files = dict[str, dict[str, Any]]

PUBLISHED = (
    "microsoft/resnet-50",
    "google/vit-base-patch16-224",
    "facebook/dinov2-small",
    "facebook/detr-resnet-50",
    "timm/resnet18.a1_in1k",
)
PROCESSORS = (
    "ViT DeiT Beit Bit CLIP ChineseCLIP Blip Siglip Pvt DINOv3ViT Segformer MobileNetV1 MobileNetV2 MobileViT ConvNext "
    "EfficientNet Levit PoolFormer Detr ConditionalDetr DeformableDetr Yolos RfDetr RTDetr"
)
MODEL_TYPES = (
    "vit_mae vit_msn swin swinv2 swiftformer dinat ijepa data2vec-vision dinov2 focalnet hiera convnextv2 cvt regnet "
    "resnet mobilevitv2 pvt_v2 table-transformer lw_detr mobilenet_v2"
)
IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
BOX = {"max_height": 64, "max_width": 96}
VARIATIONS: list[tuple[str, dict[str, Any]]] = [
    *[("ViT", {"size": 56, "resample": resample}) for resample in range(6)],
    *[("ViT", {"size": [300, 110], "resample": resample}) for resample in (0, 1, 4, 5)],
    ("ViT", {"size": 32, "do_rescale": False}),
    ("ViT", {"size": 32, "do_rescale": False, "do_normalize": False}),
    ("ViT", {"size": 32, "do_rescale": False, "image_mean": [123.7, 116.3, 103.5], "image_std": [58.4, 57.1, 57.4]}),
    ("ViT", {"size": 32, "do_normalize": False, **IMAGENET}),
    ("ViT", {"size": 32, "image_mean": 0.45, "image_std": 0.25}),
    ("ViT", {"size": 32, "rescale_factor": 1 / 127.5, "image_mean": 1.0, "image_std": 1.0}),
    ("ViT", {"size": 32, "rescale_factor": 1 / 256, **IMAGENET}),
    ("ViT", {"size": 32, "rescale_factor": 1 / 65535, "do_normalize": False}),
    ("ViT", {"size": 32, "do_rescale": None, "do_normalize": None, "do_pad": None, "crop_size": None}),
    ("DeiT", {"size": 32, "do_center_crop": None}),
    ("EfficientNet", {"size": 32, "include_top": None}),
    ("MobileViT", {"size": 36, "crop_size": 32, "do_flip_channel_order": None}),
    ("PoolFormer", {"size": 36, "crop_size": 32, "crop_pct": None}),
    ("Detr", {"size": None}),
    ("ViT", {"size": {"shortest_edge": 40}}),
    ("ViT", {"size": 40, "do_center_crop": True, "crop_size": 32}),
    ("ViT", {"size": 32, "crop_size": 16, "crop_pct": 0.5, "do_flip_channel_order": True, "include_top": True}),
    ("DeiT", {"size": {"height": 80, "width": 40}, "crop_size": {"height": 70, "width": 35}}),
    ("DeiT", {"size": 48, "do_center_crop": False}),
    ("Beit", {"size": 37, "crop_size": 32, "do_center_crop": True, "reduce_labels": False}),
    ("CLIP", {"size": 33, "crop_size": 33}),
    ("Bit", {"size": {"shortest_edge": 232}}),
    ("Bit", {"size": {"shortest_edge": 29}, "crop_size": 32}),
    ("MobileViT", {"size": 36, "crop_size": 32, "do_normalize": True, **IMAGENET}),
    ("MobileViT", {"size": 36, "crop_size": 32, "do_flip_channel_order": False}),
    ("ConvNext", {"size": 384, "crop_pct": 0.875, **IMAGENET}),
    ("ConvNext", {"size": {"shortest_edge": 383}}),
    ("ConvNext", {"size": 288, "crop_pct": 0.9}),
    ("EfficientNet", {"size": 56, "resample": 0, **IMAGENET}),
    ("EfficientNet", {"size": 32, "include_top": False, "rescale_offset": True, "rescale_factor": 1 / 127.5}),
    ("EfficientNet", {"size": 32, "rescale_offset": True, **IMAGENET}),
    ("EfficientNet", {"size": 32, "rescale_offset": True, "do_rescale": False, "do_normalize": False}),
    ("EfficientNet", {"size": 40, "do_center_crop": True, "crop_size": 33, "do_normalize": False}),
    ("Levit", {"size": {"height": 40, "width": 40}, "crop_size": 32}),
    ("PoolFormer", {"size": {"height": 32, "width": 32}, "crop_size": 32, "crop_pct": 0.95}),
    ("Detr", {"size": 60, "max_size": 100}),
    ("Detr", {"size": 60}),
    ("Detr", {"size": {"height": 40, "width": 60}, "do_center_crop": True, "crop_size": 20}),
    ("Detr", {"size": {"shortest_edge": 60, "longest_edge": 100}, "pad_size": {"height": 100, "width": 100}}),
    ("Detr", {"size": {"shortest_edge": 60, "longest_edge": 100}, "pad_size": 100, "do_pad": False}),
    ("Detr", {"size": BOX, "pad_size": {"height": 64, "width": 96}}),
    ("Yolos", {"size": 100, "max_size": 200}),
    ("RfDetr", {"size": {"height": 56, "width": 56}}),
    ("RTDetr", {"size": BOX, "do_pad": True, "pad_size": {"height": 64, "width": 96}, **IMAGENET}),
]
TIMM: list[dict[str, Any]] = [
    {},
    {"input_size": [3, 288, 288], "crop_pct": 0.9, "interpolation": "bilinear"},
    {"input_size": [3, 48, 48], "crop_pct": 1.0, "crop_mode": "squash", "mean": [0, 0, 0], "std": [1, 1, 1]},
    {"input_size": [3, 48, 48], "crop_pct": 0.9, "crop_mode": "squash", "interpolation": "lanczos"},
    {"input_size": [3, 48, 48], "crop_pct": 1.0, "crop_mode": "border"},
    {"input_size": [3, 48, 48], "crop_pct": 0.875, "crop_mode": "border"},
    {"input_size": [3, 48, 48], "crop_pct": 1.15, "interpolation": "nearest"},
    {"input_size": [3, 64, 40], "crop_pct": 0.95, "mean": [0.5], "std": [0.25]},
]


def picture(width: int, height: int) -> Image.Image:
    """Detail at every scale, so that another filter or a shift by one pixel shows. The test computes the same."""
    y, x, channel = np.mgrid[:height, :width, :3]
    levels = (x * x * (channel + 1) // 7 + y * y // 3 + x * y // 5 + 90 * channel) % 256
    return Image.fromarray(levels.astype(np.uint8))


def published(repository: str) -> Files:
    def fetch(name: str) -> dict[str, Any]:
        return dict(json.loads(Path(hf_hub_download(repository, name)).read_text()))

    if repository.startswith("timm/"):
        return {CONFIG: fetch(CONFIG)}
    return {CONFIG: {"model_type": fetch(CONFIG)["model_type"]}, PREPROCESSOR: fetch(PREPROCESSOR)}


def cases() -> list[tuple[str, Files]]:
    found = [(repository, published(repository)) for repository in PUBLISHED]
    for name in PROCESSORS.split():
        found.append((name, {PREPROCESSOR: {"image_processor_type": f"{name}ImageProcessor"}}))
    for model_type in MODEL_TYPES.split():
        found.append((model_type, {CONFIG: {"model_type": model_type}, PREPROCESSOR: {"do_resize": True}}))
    for index, (name, keys) in enumerate(VARIATIONS):
        found.append((f"{name}-{index}", {PREPROCESSOR: {"image_processor_type": f"{name}ImageProcessor", **keys}}))
    fast = {"image_processor_type": "ConvNextImageProcessorFast", "size": {"shortest_edge": 32}}
    found.append(("fast", {PREPROCESSOR: fast}))
    found.append(("nested", {"processor_config.json": {"image_processor": fast}, PREPROCESSOR: {"size": 9}}))
    for index, keys in enumerate(TIMM):
        found.append((f"timm-{index}", {CONFIG: {"architecture": "resnet18", "pretrained_cfg": keys}}))
    found.append(("timm-flat", {CONFIG: {"architecture": "resnet18", **TIMM[2]}}))
    built = {"model_args": {"img_size": 32}, "pretrained_cfg": {"input_size": [3, 64, 64], "fixed_input_size": True}}
    found.append(("timm-img-size", {CONFIG: {"architecture": "vit_tiny_patch16_224", **built}}))
    return found


def prepare(folder: str, files: Files, image: Image.Image) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the pixels and their mask."""
    if PREPROCESSOR not in files:
        settings = resolve_data_config(pretrained_cfg=load_model_config_from_path(folder)[0] | {"tag": ""})
        return create_transform(**settings)(image).numpy()[None], None
    result = AutoImageProcessor.from_pretrained(folder, backend="pil")(image, return_tensors="pt")
    return result["pixel_values"].numpy(), result["pixel_mask"].numpy() if "pixel_mask" in result else None


def summarise(pixels: np.ndarray, mask: np.ndarray | None) -> dict[str, Any]:
    flat = pixels.astype(np.float64).ravel()
    samples = flat[[i * 1_000_003 % flat.size for i in range(SAMPLES)]]
    summary = {
        "shape": list(pixels.shape),
        "range": float(f"{np.ptp(flat):.5g}"),
        "mean": float(f"{flat.mean():.6g}"),
        "samples": [float(f"{value:.5g}") for value in samples],
    }
    return summary if mask is None else summary | {"unmasked": int(mask.sum())}


def main() -> None:
    lines = []
    for name, files in cases():
        with tempfile.TemporaryDirectory() as folder:
            for file, content in files.items():
                Path(folder, file).write_text(json.dumps(content))
            want = [summarise(*prepare(folder, files, picture(*size))) for size in PICTURES]
        lines.append(json.dumps({"name": name, "files": files, "want": want}, separators=(",", ":")))
    OUT.parent.mkdir(exist_ok=True)
    OUT.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
