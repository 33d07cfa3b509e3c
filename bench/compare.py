"""Time edged beside PyTorch with CUDA graphs, ncnn Vulkan and ONNX Runtime WebGPU, in one run.

Batch 1, fp16, host tensor in to host tensor out, with seeded random weights.
Every output is checked against ONNX Runtime.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import peers
import timm
import torch
import torchvision
from peers import Timing

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "scripts"))
import reference_zoo as zoo

TOLERANCE = 1e-2
INT8_TOLERANCE = 0.14  # a cosine of 0.99
MODELS = ["resnet18", "resnet50", "mobilenet_v2", "yolov8n", "vit", "resnet50_b8", "resnet50_b8_int8"]
WITHOUT_MATRICES = ["resnet50", "mobilenet_v2"]


def build(name: str, folder: Path) -> torch.nn.Module:
    """Make a model, and export it unless the folder has it already."""
    torch.manual_seed(0)
    family, batch = name.removesuffix("_int8").removesuffix("_b8"), 8 if "_b8" in name else 1
    if family == "vit":
        model = timm.create_model("vit_base_patch16_224")
    elif family.startswith("yolo"):
        model = zoo.yolo(family)
    else:
        model = zoo.settle(torchvision.models.get_model(family), 224)
    side = 640 if family.startswith("yolo") else 224
    if not (folder / "input.npy").exists():
        folder.mkdir(parents=True, exist_ok=True)
        pixels = torch.rand(batch, 3, side, side)
        if name.endswith("_int8"):
            zoo.quantise(folder, model, [pixels], "QDQ")
        else:
            zoo.export(folder, model, pixels, dynamo=False, opset_version=17)
    return model


def time_edged(edged: Path, folder: Path, runs: int, *, limits: str, tune: str) -> Timing:
    def run(verb: str, *flags: str) -> bytes:
        model = [str(folder / "model.onnx"), f"--input={folder}/input.npy", "--backend=vulkan", "--precision=auto"]
        settings = {"EDGED_VULKAN_LIMITS": limits, "EDGED_CACHE_DIR": str(folder / "cache")}
        return subprocess.check_output([edged, verb, *model, *flags], env=os.environ | settings)

    first = json.loads(run("bench", "--json", "--runs=20" if tune else "--runs=1", f"--tune={tune or '0s'}"))
    run("run", f"--out={folder}/edged")
    runs = min(runs, 1 + int(1000 * peers.LONGEST_S / first["median_ms"]))
    result = json.loads(run("bench", "--json", "--profile", f"--runs={runs}"))
    profile = result["profile"]
    note = (
        f"{len(profile['dispatches'])} dispatches, floor {profile['floor_ms']:.3f} ms, "
        f"arena {profile['arena_bytes'] / profile['live_bytes']:.2f} of live, "
        f"first answer {result['first_answer_ms']:.0f} ms, {result['device']}"
    )
    return Timing(
        result["median_ms"], result["p99_ms"], peers.relative_error(np.load(folder / "edged/0.npy"), folder), note
    )


def compare(name: str, folder: Path, args: argparse.Namespace) -> bool:
    model, edged = build(name, folder), partial(time_edged, args.edged.resolve(), folder, args.runs)
    engines: dict[str, Callable[[], Timing]] = {"edged": partial(edged, limits="full", tune="")}
    if args.tune:
        engines["edged, tuned"] = partial(edged, limits="full", tune=args.tune)
    if "_b8" not in name:
        engines["PyTorch CUDA graph"] = partial(peers.time_cuda, model, folder, args.runs)
        engines["ONNX Runtime WebGPU"] = partial(peers.time_webgpu, folder, args.runs)
    if "_b8" not in name and name != "vit":
        engines["ncnn"] = partial(peers.time_ncnn, folder, args.runs, matrices=True)
    if name in WITHOUT_MATRICES:
        engines["edged, no matrices"] = partial(edged, limits="fp16", tune="")
        engines["ncnn, no matrices"] = partial(peers.time_ncnn, folder, args.runs, matrices=False)
    accurate = True
    for engine, timer in engines.items():
        try:
            t = timer()
            figures = f"median {t.median_ms:7.3f} ms  p99 {t.p99_ms:7.3f}  error {t.error:.1e}"
            print(f"{name:17}{engine:21} {figures}  {t.note}", flush=True)
            accurate &= not engine.startswith("edged") or t.error <= (INT8_TOLERANCE if "int8" in name else TOLERANCE)
        except peers.UnavailableError as reason:
            print(f"{name:17}{engine:21} not run: {reason}", flush=True)
    return accurate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS, help=f"of {MODELS}, or other torchvision names")
    parser.add_argument("--edged", type=Path, default=Path("bin/edged"))
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--tune", default="", metavar="DURATION", help="also time edged after tuning for this long")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the models for the next run")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        wrong = [name for name in args.models if not compare(name, (args.keep or Path(scratch)).resolve() / name, args)]
    if wrong:
        sys.exit(f"edged's output is too far from ONNX Runtime's for {wrong}")


if __name__ == "__main__":
    main()
