"""Set `edged fit` beside the peak memory of a process that loads and runs each model. It fails past 10%."""

import argparse
import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

MIB = 1 << 20
TOLERANCE = 0.10
MODELS = ["resnet50", "mobilenet_v2", "yolov8n", "vit", "minilm", "whisper_encoder", "resnet18_qdq", "resnet18_dynamic"]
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


def compare(edged: str, model: Path, backend: str) -> float:
    if model.suffix == ".gguf":  # it fills the context
        name, fit = model.stem, [f"--context={CONTEXT}", "--slots=1"]
        bench = [f"--context={CONTEXT}", f"--depth={CONTEXT - 128}", "--prompt-tokens=127", "--max-tokens=8"]
    else:
        name, (fit, bench) = model.parent.name, tensor_flags(edged, model)
    guess = estimate(edged, model, [f"--backend={backend}", *fit])["peak_bytes"]
    _, peak, _ = watch([edged, "bench", str(model), f"--backend={backend}", "--runs=1", *bench])
    print(f"| {name} | {backend} | {guess / MIB:.0f} | {peak / MIB:.0f} | {guess / peak - 1:+.1%} |", flush=True)
    return abs(guess / peak - 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edged", default="bin/edged")
    parser.add_argument("--tools", type=Path, required=True, help="the folder that scripts/tools.sh fills")
    parser.add_argument("--backend", default="cpu", choices=["cpu", "vulkan", "auto"])
    parser.add_argument("models", nargs="*", default=MODELS + LANGUAGE_MODELS)
    args = parser.parse_args()
    print("| Model | Back end | Estimate, MiB | Peak, MiB | Error |\n|---|---|---:|---:|---:|")
    worst = 0.0
    for name in args.models:
        language = args.tools / "language" / f"{name}.gguf"
        model = language if language.exists() else args.tools / "models" / name / "model.onnx"
        with tempfile.TemporaryDirectory() as cache:  # a first start, which takes the most
            os.environ |= {"EDGED_CACHE_DIR": cache, "MESA_SHADER_CACHE_DIR": cache}
            worst = max(worst, compare(args.edged, model, args.backend))
    if worst > TOLERANCE:
        sys.exit(f"an estimate is off by {worst:.1%}")


if __name__ == "__main__":
    main()
