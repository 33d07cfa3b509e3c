"""Time edged beside ncnn on Vulkan, in one run, after checking both against ONNX Runtime.

Batch 1, 224x224, fp16, host tensor in to host tensor out. The weights are seeded random ones.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import ncnn
import numpy as np
import pnnx

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "scripts"))
import reference_models

TOLERANCE = 1e-2
LONGEST_MS = 5000  # of one measurement, so that a slow device finishes too


@dataclass
class Timing:
    median_ms: float
    min_ms: float
    error: float
    note: str


def relative_error(output: np.ndarray, folder: Path) -> float:
    want = np.load(folder / "0.npy").ravel()
    return float(np.linalg.norm(output.ravel() - want) / np.linalg.norm(want))


def time_edged(edged: Path, folder: Path, runs: int) -> Timing:
    common = [str(folder / "model.onnx"), "--input", str(folder / "input.npy"), "--backend=vulkan", "--precision=fp16"]
    subprocess.check_output([edged, "run", *common, "--out", folder / "edged"])
    result = json.loads(subprocess.check_output([edged, "bench", *common, "--json", f"--runs={runs}"]))
    error = relative_error(np.load(folder / "edged/0.npy"), folder)
    return Timing(result["median_ms"], result["min_ms"], error, result["device"])


def convert_for_ncnn(folder: Path) -> None:
    converter = Path(pnnx.__file__).parent / "pnnx"
    subprocess.run([converter, "model.onnx", "inputshape=[1,3,224,224]"], cwd=folder, check=True, capture_output=True)


def time_ncnn(folder: Path, runs: int, *, winograd: bool, threads: int) -> Timing:
    """Pooled allocators, as in ncnn's own benchmark, keep allocation out of its time."""
    device = ncnn.get_gpu_device(ncnn.get_default_gpu_index())
    blobs, staging = ncnn.VkBlobAllocator(device), ncnn.VkStagingAllocator(device)
    with ncnn.Net() as net:
        net.opt.use_vulkan_compute = True
        net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = True
        net.opt.use_winograd_convolution = winograd
        net.opt.num_threads = threads
        net.opt.blob_vkallocator = net.opt.workspace_vkallocator = blobs
        net.opt.staging_vkallocator = staging
        net.load_param(str(folder / "model.ncnn.param"))
        net.load_model(str(folder / "model.ncnn.bin"))
        pixels = np.load(folder / "input.npy")[0]
        image = ncnn.Mat(pixels).clone()
        times = []
        for _ in range(2 * runs):
            start = time.perf_counter()
            with net.create_extractor() as extractor:
                extractor.input("in0", image)
                _, output = extractor.extract("out0")
            times.append(1000 * (time.perf_counter() - start))
        error = relative_error(np.array(output), folder)
    warm = times[runs:]
    return Timing(statistics.median(warm), min(warm), error, f"{winograd=}, {threads=}")


def compare(name: str, edged: Path, folder: Path, runs: int) -> bool:
    reference_models.untrained(name)(folder)
    convert_for_ncnn(folder)
    runs = min(runs, 1 + int(LONGEST_MS / time_edged(edged, folder, 1).median_ms))
    ours = time_edged(edged, folder, runs)
    tries = (time_ncnn(folder, runs, winograd=w, threads=n) for w in (True, False) for n in (1, 4))
    peer = min(tries, key=lambda t: t.median_ms)
    for engine, t in (("edged", ours), ("ncnn", peer)):
        print(f"{name:13} {engine:6} median {t.median_ms:7.3f} ms  min {t.min_ms:7.3f}  error {t.error:.1e}  {t.note}")
    print(
        f"{name:13} edged is {peer.median_ms / ours.median_ms:.2f} times as fast as ncnn {ncnn.__version__}", flush=True
    )
    return ours.error <= TOLERANCE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["resnet18", "resnet50", "mobilenet_v2"], help="torchvision names")
    parser.add_argument("--edged", type=Path, default=Path("bin/edged"))
    parser.add_argument("--runs", type=int, default=300)
    args = parser.parse_args()
    for name in args.models:
        with tempfile.TemporaryDirectory() as folder:
            if not compare(name, args.edged.resolve(), Path(folder), args.runs):
                sys.exit(f"edged's output for {name} is not within {TOLERANCE} of ONNX Runtime's")


if __name__ == "__main__":
    main()
