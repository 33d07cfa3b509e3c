"""Pass each ONNX file through the full checker, and run it in ONNX Runtime.

With a folder's input.npy (and input1.npy ...), it also prints the cosine between the first output and its 0.npy.
"""

import argparse
from pathlib import Path

import numpy as np
import onnx
import onnxruntime


def cosine(model: Path, case: Path) -> float:
    onnx.checker.check_model(model, full_check=True)
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    # Without VNNI, ONNX Runtime's fastest int8 kernels saturate their sums.
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(model, options)
    feed = {port.name: np.load(case / f"input{index or ''}.npy") for index, port in enumerate(session.get_inputs())}
    got, want = (x.ravel().astype(np.float64) for x in (session.run(None, feed)[0], np.load(case / "0.npy")))
    return float(got @ want / np.linalg.norm(got) / np.linalg.norm(want))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, nargs="+", help="folders that hold model.onnx, input.npy and 0.npy")
    for case in parser.parse_args().cases:
        print(cosine(case / "model.onnx", case))


if __name__ == "__main__":
    main()
