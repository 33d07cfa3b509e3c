"""One turn of a peer, for cpu.py. Its peak memory leaves out Python and the libraries as they are once imported."""

import importlib
import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

WARM_UP_SECONDS = 0.3  # as in edged bench
Run = Callable[[], np.ndarray]


def load_onnxruntime(onnxruntime: Any, folder: Path, inputs: list[np.ndarray], threads: int) -> Run:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    session = onnxruntime.InferenceSession(folder / "model.onnx", options, providers=["CPUExecutionProvider"])
    feed = {port.name: tensor for port, tensor in zip(session.get_inputs(), inputs, strict=True)}
    return lambda: session.run(None, feed)[0]


def load_ncnn(ncnn: Any, folder: Path, inputs: list[np.ndarray], threads: int) -> Run:
    net = ncnn.Net()
    net.opt.num_threads, net.opt.use_vulkan_compute, net.opt.use_bf16_storage = threads, False, False
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
    net.load_param(str(folder / "model.ncnn.param"))
    net.load_model(str(folder / "model.ncnn.bin"))
    narrowed = [tensor[0].astype(np.int32) if tensor.dtype == np.int64 else tensor[0] for tensor in inputs]
    feed = [ncnn.Mat(tensor).clone() for tensor in narrowed]

    def run() -> np.ndarray:
        with net.create_extractor() as extractor:
            for index, tensor in enumerate(feed):
                extractor.input(f"in{index}", tensor)
            outputs = [np.array(extractor.extract(name)[1]) for name in sorted(net.output_names())]
        return outputs[0]

    return run


def memory_mib(field: str) -> float:
    fields = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(fields[field].split()[0]) / 1024


def main() -> None:
    engine, folder, threads, runs, answer = sys.argv[1:]
    library, before = importlib.import_module(engine), memory_mib("VmRSS")
    inputs = [np.load(path) for path in sorted(Path(folder).glob("input*.npy"))]
    run = {"onnxruntime": load_onnxruntime, "ncnn": load_ncnn}[engine](library, Path(folder), inputs, int(threads))
    np.save(answer, run())
    warm = time.perf_counter() + WARM_UP_SECONDS
    while time.perf_counter() < warm:
        run()
    times = []
    for _ in range(int(runs)):
        start = time.perf_counter()
        run()
        times.append(1000 * (time.perf_counter() - start))
    peak = memory_mib("VmHWM") - before
    print(json.dumps({"median_ms": statistics.median(times), "min_ms": min(times), "peak_mib": peak}))


if __name__ == "__main__":
    main()
