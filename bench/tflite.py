"""Time edged's CPU back end beside LiteRT with XNNPACK, on the files that scripts/reference_tflite.py recorded.

edged is timed from host tensor in to host tensor out, and LiteRT for invoke() alone, with whichever number of threads
suits it, up to edged's. The engines take turns. An engine's figure is its best turn's median.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

TURN_SECONDS = 0.25


def litert_turn(folder: Path, threads: int, runs: int) -> list[float]:
    interpreter = Interpreter(str(folder / "model.tflite"), num_threads=threads)
    interpreter.allocate_tensors()
    feed = [np.load(folder / f"input{i}.npy")[0] for i in range(len(interpreter.get_input_details()))]
    ports = [port["index"] for port in interpreter.get_input_details()]
    times = []
    for _ in range(runs + 3):
        for port, tensor in zip(ports, feed, strict=True):
            interpreter.set_tensor(port, tensor)
        began = time.perf_counter()
        interpreter.invoke()
        times.append(1000 * (time.perf_counter() - began))
    return times[3:]


def edged_turn(edged: Path, folder: Path, threads: int, runs: int) -> dict[str, float]:
    command = [str(edged), "bench", str(folder / "model.tflite"), "--backend=cpu", "--json", f"--runs={runs}"]
    with tempfile.TemporaryDirectory() as inputs:
        for i, port in enumerate(Interpreter(str(folder / "model.tflite")).get_input_details()):
            np.save(f"{inputs}/{i}.npy", np.load(folder / f"input{i}.npy")[0])
            command.append(f"--input={port['name']}={inputs}/{i}.npy")
        return dict(json.loads(subprocess.check_output(command, env={"GOMAXPROCS": str(threads)})))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recorded", type=Path)
    parser.add_argument("--only", default="*", help="a pattern of the files' names")
    parser.add_argument("--edged", type=Path, default=Path("bin/edged"))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument(
        "--least", action="store_true", help="compare the fastest runs, which a busy machine spoils less"
    )
    args = parser.parse_args()
    summary, key = (min, "min_ms") if args.least else (statistics.median, "median_ms")
    speeds = []
    for folder in sorted((args.recorded / "files").glob(args.only)):
        runs = min(max(int(1000 * TURN_SECONDS / min(litert_turn(folder, 1, 1))), 10), 5000)
        ours, theirs = [], []
        for _ in range(args.turns):
            ours.append(edged_turn(args.edged.resolve(), folder, args.threads, runs)[key])
            theirs += [summary(litert_turn(folder, threads, runs)) for threads in {1, args.threads}]
        speeds.append(min(theirs) / min(ours))
        print(
            f"{folder.name:40} edged {min(ours):8.3f} ms  LiteRT {min(theirs):8.3f} ms  {speeds[-1]:5.2f}x", flush=True
        )
    print(f"edged's speed over LiteRT's has a geometric mean of {statistics.geometric_mean(speeds):.2f}")


if __name__ == "__main__":
    main()
