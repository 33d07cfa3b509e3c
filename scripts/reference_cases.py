"""Write ONNX Runtime's answers into test cases that are laid out as ONNX's own are.

With --newer, first make the cases that the onnx package defines for opsets after Debian's 17.
Where ONNX Runtime cannot run a case, the standard's answer stays. Where the two disagree, the case is dropped.
"""

import argparse
import shutil
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

DEBIANS_LAST_OPSET = 17


def write(folder: Path, kind: str, tensors: list[np.ndarray]) -> None:
    for index, tensor in enumerate(tensors):
        onnx.save_tensor(numpy_helper.from_array(np.asarray(tensor)), folder / f"test_data_set_0/{kind}_{index}.pb")


def read(folder: Path, kind: str) -> list[np.ndarray]:
    count = len(list(folder.glob(f"test_data_set_0/{kind}_*.pb")))
    return [numpy_helper.to_array(onnx.load_tensor(folder / f"test_data_set_0/{kind}_{i}.pb")) for i in range(count)]


def make_newer(out: Path, operators: set[str]) -> None:
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases(None)
    for case in cases:
        model, (inputs, outputs) = case.model, case.data_sets[0]
        newer = any(o.domain == "" and o.version > DEBIANS_LAST_OPSET for o in model.opset_import)
        plain = all(isinstance(t, np.ndarray | np.generic) for t in [*inputs, *outputs])
        if newer and plain and {node.op_type for node in model.graph.node} <= operators:
            folder = out / case.name
            (folder / "test_data_set_0").mkdir(parents=True, exist_ok=True)
            onnx.save(model, folder / "model.onnx")
            write(folder, "input", inputs)
            write(folder, "output", outputs)


def agree(got: np.ndarray, want: np.ndarray) -> bool:
    if got.dtype != want.dtype or got.shape != want.shape:
        return False
    return bool(np.allclose(got, want, 1e-3, 1e-6, equal_nan=True) if got.dtype.kind == "f" else (got == want).all())


def answer(folder: Path) -> bool:
    """Report whether the case now holds ONNX Runtime's answer."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    standard = read(folder, "output")
    try:
        session = onnxruntime.InferenceSession(folder / "model.onnx", options)
        outputs = session.run(
            None, {p.name: t for p, t in zip(session.get_inputs(), read(folder, "input"), strict=True)}
        )
    except Exception:  # its errors share no narrower type
        if standard:
            return False
        raise
    if not all(agree(got, want) for got, want in zip(outputs, standard, strict=False)):
        shutil.rmtree(folder)
        return False
    write(folder, "output", outputs)
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("--newer", type=Path, metavar="OPERATORS", help="a file that lists the operators to cover")
    args = parser.parse_args()
    if args.newer:
        make_newer(args.cases, set(args.newer.read_text().split()))
    answered = [answer(model.parent) for model in sorted(args.cases.glob("*/model.onnx"))]
    print(f"ONNX Runtime answered {sum(answered)} of {len(answered)} cases")


if __name__ == "__main__":
    main()
