"""Time ResNet-50 and a Llama with a GPU budget of half their weights, each way, and check their answers.

The weights are seeded. It needs NumPy and a built edged. With an NVIDIA GPU
that nothing else uses, it also sets `edged fit` beside the GPU's measured peak.
"""

import argparse
import ctypes
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import seeded
from fit import MIB, TOLERANCE, estimate, watch

WAYS = ["whole", "stream", "cpu"]
LLAMA_1B = seeded.Llama(16, 2048, 8192, 128256, 32, 8, quantised=True)
SMALL_LLAMA = seeded.Llama(12, 256, 512, 512, 4, 2, quantised=True)
# The CPU rounds what it multiplies by quantised weights, so only one of floats must give the same text on it.
EXACT_LLAMA = SMALL_LLAMA._replace(quantised=False)
FP16_TOLERANCE = 1e-2


def gpu_gauge() -> Callable[[], int]:
    """Return what gives the bytes in use on the first NVIDIA GPU, or zero without one."""
    device, memory = ctypes.c_void_p(), (ctypes.c_ulonglong * 3)()
    try:
        nvml = ctypes.CDLL("libnvidia-ml.so.1")
    except OSError:
        return lambda: 0
    if nvml.nvmlInit_v2() or nvml.nvmlDeviceGetHandleByIndex_v2(0, ctypes.byref(device)):
        return lambda: 0
    return lambda: 0 if nvml.nvmlDeviceGetMemoryInfo(device, memory) else memory[2]


class Subject:
    """One model, and the flags that every command takes for it."""

    def __init__(self, edged: str, path: Path, *flags: str) -> None:
        self.edged, self.path, self.flags = edged, path, ["--backend=vulkan", *flags]
        self.slots = ["--slots=1"] if path.suffix == ".gguf" else []
        self.half = estimate(edged, path, self.flags + self.slots)["gpu"]["weights_bytes"] // 2

    def placed(self, way: str) -> list[str]:
        return self.flags + ([] if way == "whole" else [f"--gpu-budget={self.half >> 10}KiB", f"--overflow={way}"])

    def run(self, way: str, *flags: str) -> bytes:
        return subprocess.check_output([self.edged, "run", str(self.path), *self.placed(way), *flags])

    def bench(self, way: str, gauge: Callable[[], int], *flags: str) -> bool:
        """Print a run's speed and memory, and report whether it kept to its budget and its estimate."""
        time.sleep(0.2)  # for the driver to take back the last run's memory
        out, host, gpu = watch([self.edged, "bench", str(self.path), "--json", *self.placed(way), *flags], gauge)
        result, guess = json.loads(out), estimate(self.edged, self.path, self.placed(way) + self.slots)
        speed = f"{result['median_ms']:.3f} ms"
        if self.slots:
            speed = f"prefill {result['prefill_tokens_per_second']:.0f}/s"
            speed += f", decode {result['decode_tokens_per_second']:.1f}/s"
        print(f"{self.path.stem} {way}: {speed}, loaded in {result['load_ms']:.0f} ms on {result['device']}")
        print(f"  holds {result['gpu_bytes'] / MIB:.1f} MiB. {result.get('overflow', '')}")
        for side, total, peak in (("gpu", sum(guess["gpu"].values()), gpu), ("host", guess["peak_bytes"], host)):
            parts = " + ".join(f"{size / MIB:.1f}" for size in guess[side].values())
            measured = f"measured {peak / MIB:.1f} ({total / peak - 1:+.1%})" if peak else "not measured"
            print(f"  {side} peak: estimated {total / MIB:.1f} MiB ({parts}), {measured}", flush=True)
        foreseen = guess["peak_bytes"] >= (1 - TOLERANCE) * host
        return foreseen and (way == "whole" or result["gpu_bytes"] <= self.half)


def attempt(check: Callable[..., bool], *args: Any) -> bool:
    """Let the other measurements go on after a command fails."""
    try:
        return check(*args)
    except subprocess.CalledProcessError as failure:
        print(failure)
        return False


def check_scores(resnet: Subject, image: Path) -> bool:
    scores = {}
    for way in WAYS:
        resnet.run(way, f"--input={image}", f"--out={image.parent / way}")
        scores[way] = np.load(image.parent / way / "0.npy")
    off = {way: float(np.linalg.norm(scores[way] - scores["whole"]) / np.linalg.norm(scores["whole"])) for way in WAYS}
    print(f"{resnet.path.stem}: relative L2 from the whole run: streamed {off['stream']:.2g}, cpu {off['cpu']:.2g}")
    return off["stream"] == 0 and off["cpu"] < FP16_TOLERANCE


def check_text(llama: Subject, exact: list[str]) -> bool:
    words = {way: llama.run(way, "--prompt=Hi", "--max-tokens=16", "--temperature=0").split() for way in WAYS}
    agree = {way: len(os.path.commonprefix([words[way], words["whole"]])) for way in WAYS}  # type: ignore[arg-type]
    print(f"{llama.path.stem}: words alike from the start: {agree}; {len(set(words['whole']))} are distinct")
    return len(words["whole"]) > 1 and all(words[way] == words["whole"] for way in exact)


def measure(edged: str, folder: Path, small: bool, deadline: float) -> bool:
    side, prompt, answer = (32, 16, 4) if small else (224, 512, 32)
    image, gauge = folder / "image.npy", gpu_gauge()
    np.save(image, np.random.default_rng(1).standard_normal((1, 3, side, side), np.float32))

    def prepare_resnet() -> tuple[Subject, bool]:
        seeded.write_resnet50(folder / "resnet50.onnx", side)
        resnet = Subject(edged, folder / "resnet50.onnx")
        return resnet, attempt(check_scores, resnet, image)

    def prepare_llama(name: str, shape: seeded.Llama, *flags: str) -> tuple[Subject, bool]:
        seeded.write_llama(folder / f"{name}.gguf", shape)
        llama = Subject(edged, folder / f"{name}.gguf", *flags)
        return llama, attempt(check_text, llama, ["stream"] if shape.quantised else WAYS)

    with ThreadPoolExecutor() as pool:  # nothing is timed yet
        jobs = [
            pool.submit(prepare_resnet),
            pool.submit(prepare_llama, "llama-q4_0", SMALL_LLAMA if small else LLAMA_1B, f"--context={prompt}"),
            pool.submit(prepare_llama, "small-llama-f16", EXACT_LLAMA, "--context=32", "--precision=fp32"),
        ]
        subjects, passed = zip(*(job.result() for job in jobs), strict=True)
    flags = [
        ["--runs=3" if small else "--runs=50"],
        ["--runs=1", f"--prompt-tokens={prompt}", f"--max-tokens={answer}"],
    ]
    for which, way in [(which, way) for which in (0, 1) for way in WAYS] + [(0, "auto"), (1, "auto")]:
        if time.monotonic() > deadline:
            print(f"{subjects[which].path.stem} {way}: skipped, for want of time")
        else:
            passed += (attempt(subjects[which].bench, way, gauge, *flags[which]),)
    return all(passed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edged", default="bin/edged")
    parser.add_argument("--small", action="store_true", help="sizes that suit a software driver")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="start no run after this long")
    args, start = parser.parse_args(), time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["EDGED_CACHE_DIR"] = f"{folder}/cache"
        passed = measure(args.edged, Path(folder), args.small, start + args.seconds)
    print(f"Took {time.monotonic() - start:.0f} s.")
    if not passed:
        sys.exit("an answer differs, or a budget or an estimate was exceeded")


if __name__ == "__main__":
    main()
