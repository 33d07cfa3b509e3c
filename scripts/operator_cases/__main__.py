"""Print seeded cases for the named operators in every element type that ONNX allows them, as a line of JSON each.

ONNX Runtime gives the answer, and a second judge confirms it: ONNX's reference implementation, or NumPy where
that has faults. Where they differ, the second decides, but only for a reason that judges.py lists.
"""

import argparse
import base64
import json
import sys
import warnings
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
import onnxruntime
from judges import ABORTS, NUMPY, UNEVEN, UNRELIABLE_REFERENCE
from onnx import helper
from onnx.reference import ReferenceEvaluator
from recipes import PLAIN, Node, Recipe, code
from recipes_control import CONTROL
from recipes_fused import FUSED
from values import TYPES, Draw, regimes

RECIPES = PLAIN | CONTROL | FUSED
MICROSOFT = "com.microsoft"
RELATIVE_ERROR = {"float16": 2e-3, "float32": 1e-5, "float64": 1e-12}
RELATIVE_ERROR_OF_LONG_SUMS = {"float32": 1e-4, "float64": 1e-11}

Answer = list[np.ndarray]


def allowed_types(op: str, recipe: Recipe) -> list[str]:
    if recipe.runtime_only:
        return ["float32"]
    if op.startswith(MICROSOFT):
        return ["int8", "uint8"]
    schema = onnx.defs.get_schema(op, recipe.opset)
    port = schema.outputs[0] if recipe.typed < 0 else schema.inputs[recipe.typed]
    spelling = {"float32": "float", "float64": "double"}
    return [t for t in TYPES if f"tensor({spelling.get(t, t)})" in port.types]


def feed_of(node: Node) -> dict[str, np.ndarray]:
    return {f"x{i}": np.asarray(x) for i, x in enumerate(node.inputs) if x is not None}


def model_of(op: str, recipe: Recipe, node: Node, dtype: str) -> onnx.ModelProto:
    domain, _, name = op.rpartition(".")
    inputs = ["" if x is None else f"x{i}" for i, x in enumerate(node.inputs)]
    outputs = [f"y{i}" for i in range(node.outputs)]
    sizes = {key: x.shape if recipe.runtime_only else [None] * x.ndim for key, x in feed_of(node).items()}
    graph = helper.make_graph(
        [helper.make_node(name, inputs, outputs, domain=domain, **node.attributes)],
        name,
        [helper.make_tensor_value_info(key, code(x.dtype.name), sizes[key]) for key, x in feed_of(node).items()],
        [helper.make_tensor_value_info(key, onnx.TensorProto.UNDEFINED, None) for key in outputs],
    )
    opsets = [helper.make_opsetid("", recipe.opset), helper.make_opsetid(MICROSOFT, 1)]
    model = onnx.shape_inference.infer_shapes(helper.make_model(graph, opset_imports=opsets, ir_version=11))
    for i, y in enumerate(model.graph.output):  # where ONNX infers no type, it is the input's
        y.type.tensor_type.elem_type = y.type.tensor_type.elem_type or code(node.output_types.get(i, dtype))
    return model


class Runtime:
    """Keeps a session for each model, since the regimes share them."""

    def __init__(self) -> None:
        self.sessions: dict[bytes, Any] = {}
        self.options = onnxruntime.SessionOptions()
        self.options.log_severity_level = 4
        self.options.intra_op_num_threads = 1
        self.options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL

    def answer(self, model: bytes, node: Node) -> Answer | None:
        try:
            if model not in self.sessions:
                self.sessions[model] = None
                self.sessions[model] = onnxruntime.InferenceSession(model, self.options)
            return self.sessions[model] and self.sessions[model].run(None, feed_of(node))
        except Exception:  # its errors share no narrower type
            return None


def listed(reasons: dict[str, dict[str, str]], op: str, draw: Draw) -> str | None:
    own = reasons.get(op, {})
    return own.get(draw.dtype) or own.get(f"{draw.regime} {'float' if draw.is_float else 'integer'}")


def second_opinion(op: str, model: onnx.ModelProto, node: Node, draw: Draw) -> Answer | None:
    """Halves are computed as float32, as ONNX Runtime does, and long sums as float64."""
    wider = {"float32": "float64"} if draw.regime == "long" else {"float16": "float32"}
    inputs = [x if x is None else np.asarray(x, wider.get(x.dtype.name)) for x in node.inputs]
    if op.startswith(MICROSOFT) or RECIPES[op].runtime_only or listed(UNRELIABLE_REFERENCE, op, draw):
        return None
    try:
        results = NUMPY[op](*inputs, **node.attributes) if op in NUMPY else NotImplemented
        if results is NotImplemented:
            results = ReferenceEvaluator(model).run(None, feed_of(Node(inputs)))
        elif not isinstance(results, tuple):
            results = [results]
    except Exception as error:  # the reference raises whatever NumPy does
        if draw.regime == "empty":
            return None
        raise RuntimeError(f"no second opinion: {error!r}") from error
    types = [helper.tensor_dtype_to_np_dtype(y.type.tensor_type.elem_type) for y in model.graph.output]
    return [np.asarray(y).astype(t) for y, t in zip(results, types, strict=False)]


def tolerance(want: np.ndarray, recipe: Recipe, regime: str) -> tuple[float, float]:
    """Give the relative and the absolute error that each element may have."""
    if want.dtype.kind != "f":
        return 0, int(recipe.closeness == "level")
    if recipe.closeness == "exact":
        return 0, 0
    relative = (RELATIVE_ERROR_OF_LONG_SUMS if regime == "long" else RELATIVE_ERROR)[want.dtype.name]
    if recipe.closeness == "rounded":
        relative = 1e-2
    largest = float(np.abs(want[np.isfinite(want)]).max(initial=0))
    scale = min(largest, 1) if recipe.closeness == "each" else largest
    return relative, relative * scale + 16 * float(np.finfo(want.dtype).smallest_subnormal)


def agree(got: np.ndarray, want: np.ndarray, relative: float, absolute: float) -> bool:
    if got.dtype != want.dtype or got.shape != want.shape:
        return False
    if relative == absolute == 0:
        return np.array_equal(got, want, equal_nan=True)
    return np.allclose(got.astype(np.float64), want.astype(np.float64), relative, absolute, equal_nan=True)


def judge(op: str, draw: Draw, runtime: Answer | None, second: Answer | None) -> tuple[Answer, str]:
    """Give the right answer, and who says so."""
    other = "NumPy" if op in NUMPY else "ONNX's reference"
    if second is None:
        if runtime is None:
            raise RuntimeError("no judge has an answer")
        return runtime, "ONNX Runtime alone"
    if runtime is None:
        return second, f"{other}, since ONNX Runtime cannot run it"
    pairs = list(zip(runtime, second, strict=True))
    if all(agree(got, want, *tolerance(want, RECIPES[op], draw.regime)) for got, want in pairs):
        # Where errors are allowed, measuring from the more exact judge keeps them from adding up.
        return second, f"ONNX Runtime and {other}"
    if reason := listed(UNEVEN, op, draw):
        return second, f"{other}, since ONNX Runtime {reason}"
    for got, want in pairs:
        if got.shape != want.shape:
            raise RuntimeError(f"ONNX Runtime gives the shape {got.shape} and {other} {want.shape}")
        differs = ~np.isclose(got, want, *tolerance(want, RECIPES[op], draw.regime), equal_nan=True)
        if differs.any():
            raise RuntimeError(f"ONNX Runtime gives {got[differs][:3]} and {other} {want[differs][:3]}")
    raise RuntimeError(f"ONNX Runtime and {other} differ in their last digits")


def encode(tensor: np.ndarray) -> dict[str, Any]:
    return {"Type": tensor.dtype.name, "Shape": tensor.shape, "Data": base64.b64encode(tensor.tobytes()).decode()}


def nodes_of(op: str, seed: int) -> Iterator[tuple[Draw, int, Node]]:
    recipe = RECIPES[op]
    for dtype in allowed_types(op, recipe):
        makers = dict.fromkeys(["ordinary"] if recipe.runtime_only else regimes(dtype), recipe.nodes)
        if recipe.long and (dtype in RELATIVE_ERROR_OF_LONG_SUMS or op.endswith("Integer")):
            makers["long"] = recipe.long
        for regime, make in makers.items():
            draw = Draw(np.random.default_rng([seed, zlib.crc32(f"{op} {dtype} {regime}".encode())]), dtype, regime)
            for index, node in enumerate(make(draw)):
                yield draw, index, node


def by_way_of_float32(op: str, draw: Draw, node: Node, runtime: Runtime) -> Answer | None:
    """Give ONNX Runtime's answer in a type that it has, where only the shape matters."""
    if draw.regime != "empty":
        return None
    inputs = [x.astype(np.float32) if x is not None and x.dtype == draw.dtype else x for x in node.inputs]
    twin = Node(inputs, node.attributes, node.outputs)
    answer = runtime.answer(model_of(op, RECIPES[op], twin, "float32").SerializeToString(), twin)
    return answer and [y.astype(draw.dtype) for y in answer]


def case_of(op: str, draw: Draw, node: Node, runtime: Runtime) -> dict[str, Any]:
    recipe = RECIPES[op]
    model = model_of(op, recipe, node, draw.dtype)
    encoded = model.SerializeToString()
    first = None if (op, draw.regime) in ABORTS else runtime.answer(encoded, node)
    second = second_opinion(op, model, node, draw)
    if first is None and second is None:
        first = by_way_of_float32(op, draw, node, runtime)
    want, why = judge(op, draw, first, second)
    return {
        "Op": op,
        "Type": draw.dtype,
        "Regime": draw.regime,
        "Model": base64.b64encode(encoded).decode(),
        "Feed": [encode(x) for x in feed_of(node).values()],
        "Want": [encode(y) for y in want],
        "Tolerances": [tolerance(y, recipe, draw.regime) for y in want],
        "Judge": why,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--types", default=",".join(TYPES), help="only these, with commas between")
    parser.add_argument("--regimes", help="likewise")
    parser.add_argument("operators", nargs="+")
    args = parser.parse_args()
    warnings.simplefilter("ignore")  # overflows and NaNs are what is being tried
    faults = [f"{op} has no recipe: add one to recipes.py" for op in args.operators if op not in RECIPES]
    for op in filter(RECIPES.__contains__, args.operators):
        runtime = Runtime()
        for draw, index, node in nodes_of(op, args.seed):
            name = f"{op} {draw.dtype} {draw.regime} {index}"
            if draw.dtype not in args.types.split(",") or draw.regime not in (args.regimes or draw.regime).split(","):
                continue
            try:
                print(json.dumps({"Name": name, **case_of(op, draw, node, runtime)}))
            except RuntimeError as fault:
                faults.append(f"{name}: {fault}")
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
