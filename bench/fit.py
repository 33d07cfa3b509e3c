"""Set `edged fit` beside the peak memory of a process that loads and runs each model.

It fails if an estimate is more than 10% under, or on the CPU more than 10% over.
"""

import argparse
import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

MIB = 1 << 20
TOLERANCE = 0.10
MODELS = ["resnet50", "mobilenet_v2", "yolov8n", "detr", "vit", "minilm", "whisper_encoder"]
MODELS += ["resnet18_qdq", "resnet18_dynamic"]
LANGUAGE_MODELS = ["smol-q4_k_m", "smol-q8_0"]
CONTEXT = 1024


def watch(command: list[str], gauge: Callable[[], int] = lambda: 0) -> tuple[str, int, int]:
    """Return a command's output, its peak resident bytes, and the most that the gauge rose meanwhile."""
    idle, resident, rise = gauge(), 0, 0
    with tempfile.TemporaryFile("w+") as out, subprocess.Popen(command, stdout=out) as child:
        while child.poll() is None:  # getrusage would count this process's memory as the child's
            status = ""
            with contextlib.suppress(OSError):  # it may just have ended
                status = Path(f"/proc/{child.pid}/status").read_text()
            resident = max([resident, *(int(kib) << 10 for kib in re.findall(r"Vm(?:HWM|RSS):\s*(\d+)", status))])
            rise = max(rise, gauge() - idle)
            time.sleep(0.01)
        if child.returncode:
            raise subprocess.CalledProcessError(child.returncode, command)
        out.seek(0)
        return out.read(), resident, rise


def estimate(edged: str, model: Path, flags: list[str]) -> dict[str, Any]:
    out = subprocess.run([edged, "fit", str(model), "--json", *flags], stdout=subprocess.PIPE, check=False).stdout
    return json.loads(out)["variants"][0]


def tensor_flags(edged: str, model: Path) -> tuple[list[str], list[str]]:
    """Return the flags that give the recorded inputs to `fit` and to `bench`."""
    shapes, files = [], []
    ports = json.loads(subprocess.check_output([edged, "inspect", str(model), "--json", "--backend=cpu"]))["inputs"]
    for i, port in enumerate(ports):
        file = model.parent / f"input{i or ''}.npy"
        with file.open("rb") as header:
            sizes = header.readline().split(b"(")[-1].split(b")")[0].decode()
        shapes.append(f"--shape={port['name']}={sizes}")
        files.append(f"--input={port['name']}={file}")
    return shapes, files


def system_gauge() -> int:
    """Return a number that rises by what any process or driver takes of the memory."""
    return -(int(re.findall(r"MemAvailable:\s*(\d+)", Path("/proc/meminfo").read_text())[0]) << 10)


@contextlib.contextmanager
def empty_caches() -> Iterator[None]:
    """Give the commands within no kernel that edged or a driver has compiled before."""
    with tempfile.TemporaryDirectory() as cache:
        os.environ |= dict.fromkeys(["EDGED_CACHE_DIR", "MESA_SHADER_CACHE_DIR", "__GL_SHADER_DISK_CACHE_PATH"], cache)
        yield


def compare(edged: str, model: Path, flags: list[str]) -> list[str]:
    """Print a model's row, and return what is wrong with it."""
    if model.suffix == ".gguf":  # it fills the context
        name, fit = model.stem, [f"--context={CONTEXT}", "--slots=1"]
        bench = [f"--context={CONTEXT}", f"--depth={CONTEXT - 128}", "--prompt-tokens=127", "--max-tokens=8"]
    else:
        name, (fit, bench) = model.parent.name, tensor_flags(edged, model)
    with empty_caches():
        variant = estimate(edged, model, [*flags, *fit])
    on_gpu = variant["backend"] != "cpu"
    # What a GPU takes of the host's memory is not resident in the process, unless the GPU is software.
    takes_unseen = variant["unified"] and "llvmpipe" not in variant["device"]

    def peak() -> int:
        command = [edged, "bench", str(model), "--runs=1", *flags, *bench]
        return max(watch(command, system_gauge)[1:]) if takes_unseen else watch(command)[1]

    with empty_caches():
        first = peak()
        later = peak()
    guess = variant["peak_bytes"]
    error = guess / max(first, later) - 1
    sizes = " | ".join(f"{size / MIB:.0f}" for size in (guess, first, later))
    print(f"| {name} | {variant['backend']} | {sizes} | {error:+.1%} |", flush=True)
    # A compiler's memory varies from run to run, so beside a GPU an estimate may err further on the safe side.
    if error < -TOLERANCE or error > TOLERANCE and not on_gpu:
        return [f"{name} is off by {error:+.1%}"]
    return []


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edged", default="bin/edged")
    parser.add_argument("--tools", type=Path, required=True, help="the folder that scripts/tools.sh fills")
    parser.add_argument("--backend", default="cpu", choices=["cpu", "vulkan", "auto"])
    parser.add_argument("--flag", action="append", default=[], help="for both commands, as --flag=--precision=fp32")
    parser.add_argument("models", nargs="*", default=MODELS + LANGUAGE_MODELS)
    args = parser.parse_args()
    print("| Model | Back end | Estimate, MiB | First start | Second start | Error |\n|---|---|---:|---:|---:|---:|")
    faults = []
    for name in args.models:
        language = args.tools / "language" / f"{name}.gguf"
        model = language if language.exists() else args.tools / "models" / name / "model.onnx"
        faults += compare(args.edged, model, [f"--backend={args.backend}", *args.flag])
    if faults:
        sys.exit("; ".join(faults))


if __name__ == "__main__":
    main()
