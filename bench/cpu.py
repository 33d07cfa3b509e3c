"""Time edged's CPU back end beside ONNX Runtime and ncnn, at equal thread counts, after checking their answers.

Host tensor in to host tensor out, in fp32 but for the int8 model. The engines take turns, each turn in a new process.
An engine's figure is its best turn's median, which other work on the machine disturbs least.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import cpu_models
import numpy as np

HERE = Path(__file__).resolve().parent
PEERS = ["onnxruntime", "ncnn"]


@dataclass
class Turn:
    median_ms: float
    min_ms: float
    peak_mib: float


def inputs_of(folder: Path) -> list[Path]:
    return sorted(folder.glob("input*.npy"))


def run_edged(edged: Path, folder: Path, threads: int, *arguments: str) -> tuple[str, float]:
    """Returns what it printed, and its peak memory."""
    command = [str(edged), *arguments, str(folder / "model.onnx"), "--backend=cpu"]
    for name, path in zip(json.loads((folder / "names.json").read_text()), inputs_of(folder), strict=True):
        command.append(f"--input={name}={path}")
    done = subprocess.run(
        [sys.executable, "-S", HERE / "cpu_peak.py", *command],
        env={"GOMAXPROCS": str(threads)},
        check=True,
        stdout=subprocess.PIPE,
        text=True,
    )
    printed, _, peak = done.stdout.rstrip().rpartition("\n")
    return printed, float(peak)


def take_turn(engine: str, edged: Path, folder: Path, threads: int, runs: int, answer: Path) -> Turn:
    if engine != "edged":
        command = [sys.executable, str(HERE / "cpu_peer.py"), engine, str(folder), str(threads), str(runs), str(answer)]
        return Turn(**json.loads(subprocess.check_output(command)))
    if not answer.exists():
        run_edged(edged, folder, threads, "run", f"--out={answer.parent}")
    printed, peak = run_edged(edged, folder, threads, "bench", "--json", f"--runs={runs}")
    result = json.loads(printed)
    return Turn(result["median_ms"], result["min_ms"], peak)


def measure(edged: Path, folder: Path, threads: int, turns: int, runs: int) -> dict[str, Turn]:
    engines = ["edged", *(peer for peer in PEERS if peer != "ncnn" or (folder / "model.ncnn.param").exists())]
    taken: dict[str, list[Turn]] = {engine: [] for engine in engines}
    want, tolerance = np.load(folder / "0.npy").ravel(), 0.1 if folder.name.endswith("int8") else 1e-2
    with tempfile.TemporaryDirectory() as answers:
        for _ in range(turns):
            for engine in engines:
                answer = Path(answers, engine, "0.npy")
                answer.parent.mkdir(exist_ok=True)
                taken[engine].append(take_turn(engine, edged, folder, threads, runs, answer))
                error = np.linalg.norm(np.load(answer).ravel() - want) / np.linalg.norm(want)
                if not error <= tolerance:
                    sys.exit(f"{engine}'s answer for {folder.name} is off by {error:.1e}")
    return {
        engine: Turn(min(t.median_ms for t in own), min(t.min_ms for t in own), max(t.peak_mib for t in own))
        for engine, own in taken.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(cpu_models.RUNS))
    parser.add_argument("--edged", type=Path, default=Path("bin/edged"))
    parser.add_argument("--recorded", type=Path, required=True, help="what 'make test-models' exported")
    parser.add_argument("--work", type=Path, required=True, help="keeps converted models between runs")
    parser.add_argument("--threads", type=int, nargs="+", default=[2, 1])
    parser.add_argument("--turns", type=int, default=5)
    args = parser.parse_args()
    folders = {name: cpu_models.prepare(name, args.recorded, args.work) for name in args.models}
    ours: dict[tuple[str, int], float] = {}
    for threads in args.threads:
        print(f"\n{threads} threads: median ms (least ms, peak MiB), and edged's speed over the faster peer's")
        speeds = []
        for name, folder in folders.items():
            result = measure(args.edged.resolve(), folder, threads, args.turns, cpu_models.RUNS[name])
            ours[name, threads] = result["edged"].median_ms
            speed = min(result[peer].median_ms for peer in PEERS if peer in result) / ours[name, threads]
            speeds += [] if name.endswith("int8") else [speed]
            cells = (
                f"{engine} {t.median_ms:6.2f} ({t.min_ms:6.2f}, {t.peak_mib:3.0f})" for engine, t in result.items()
            )
            print(f"{name:18} {speed:4.2f}x  " + "  ".join(cells), flush=True)
        if speeds:
            print(
                f"In fp32 the geometric mean is {statistics.geometric_mean(speeds):.2f} and the least {min(speeds):.2f}"
            )
    if ("resnet50", 1) in ours and ("resnet50", 2) in ours:
        print(f"\nOn resnet50 two threads give {ours['resnet50', 1] / ours['resnet50', 2]:.2f} times one")


if __name__ == "__main__":
    main()
