"""For each operator, the nodes to try it with, and how close its answers must be."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from onnx import helper, numpy_helper
from values import TYPES, Draw

# "exact" allows no error. "each" allows one relative to each element, "whole" one relative to the largest,
# since terms may cancel, and "level" also allows an integer to be rounded the other way.
# "rounded" is for where ONNX Runtime rounds its operands to 8 bits, and edged does not.
Closeness = Literal["exact", "each", "whole", "level", "rounded"]


@dataclass
class Node:
    inputs: list[Any]  # arrays, or None for one that is left out
    attributes: dict[str, Any] = field(default_factory=dict)
    outputs: int = 1
    output_types: dict[int, str] = field(default_factory=dict)  # those that ONNX cannot infer


Nodes = Callable[[Draw], list[Node]]


@dataclass
class Recipe:
    closeness: Closeness
    nodes: Nodes
    long: Nodes | None = None  # with sums of very many terms
    typed: int = 0  # the input whose type varies, or -1 for the output
    opset: int = 23
    runtime_only: bool = False  # ONNX Runtime alone judges it, on ordinary float32 values


LONG = 300_007  # a prime, so that no block divides it


def ints(*values: int) -> np.ndarray:
    return np.array(values, np.int64)


def singles(*values: float) -> np.ndarray:
    return np.array(values, np.float32)


def code(dtype: str) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def image(d: Draw) -> np.ndarray:
    return d(d.n, 4, 6, 6)


def unary(*variants: dict[str, Any]) -> Nodes:
    return lambda d: [Node([d(d.n, 19)], attributes) for attributes in variants or [{}]]


def on_image(*variants: dict[str, Any], outputs: int = 1) -> Nodes:
    return lambda d: [Node([image(d)], attributes, outputs) for attributes in variants or [{}]]


def binary(d: Draw) -> list[Node]:
    """A scalar on either side takes other paths, once it is a constant."""
    return [Node(d.pairs()), Node([d(d.n, 19), d()]), Node([d(), d(d.n, 19)])]


def comparison(d: Draw) -> list[Node]:
    x = d(d.n, 19)
    if d.dtype == "bool":
        return binary(d)
    neighbours = np.nextafter(x, d(d.n, 19)) if d.is_float else x ^ (d.weights(d.n, 19) & 1)
    return [*binary(d), Node([x, neighbours])]


def variadic(d: Draw) -> list[Node]:
    return [*binary(d), Node([d(d.n, 19), d(19), d(d.n, 1)])]


def division(d: Draw, attributes: dict[str, Any]) -> list[Node]:
    nodes = binary(d)
    for node in nodes:
        node.attributes = attributes
        if not d.is_float:  # the standard leaves division by zero, and its overflow, undefined
            divisor = node.inputs[1]
            node.inputs[1] = np.where((divisor == 0) | (divisor == -1), 3, divisor).astype(d.dtype)
    return nodes


def remainder(d: Draw) -> list[Node]:
    return division(d, {"fmod": 1}) + ([] if d.is_float else division(d, {}))


def power(d: Draw) -> list[Node]:
    exponents = [np.abs(d.like(t).weights(19)) for t in TYPES if t != "bool" and (d.is_float or "int" in t)]
    nodes = [Node([d(d.n, 19), exponent]) for exponent in exponents]
    signs = np.array([1, 0, -1]).astype(d.dtype)
    nodes.append(Node([signs, np.array(2**53 + 1)]))
    if d.is_float:
        return [*nodes, *binary(d), Node([d(d.n, 19), np.array(2)])]
    return [*nodes, Node([np.abs(d(d.n, 19) // 2), singles(0.5)])]


def gelu(d: Draw) -> list[Node]:
    """At minus infinity the formula gives NaN and the limit is zero. Either will do, so that is left out."""
    x = np.maximum(d(d.n, 19), np.finfo(d.dtype).min)
    return [Node([x]), Node([x], {"approximate": "tanh"})]


def castable(d: Draw, to: str) -> np.ndarray:
    """The standard leaves it undefined what becomes of a float that an integer type cannot hold."""
    x = d(d.n, 19)
    if d.is_float and "int" in to:
        wide, limits = x.astype(np.float64), np.iinfo(to)
        x = np.where((wide >= limits.min) & (wide < limits.max), x, 1).astype(d.dtype)
    return x


def reduction(d: Draw) -> list[Node]:
    return [
        Node([d(d.n, 5, 4), ints(1)]),
        Node([d(5, d.n, 2), ints(1, -1)], {"keepdims": 0}),
        Node([d(18, d.n), ints(-1)]),
    ]


def mean(d: Draw) -> list[Node]:
    """The mean of nothing is undefined."""
    return [Node([d(d.n, 5, 4), ints(1)]), Node([d(3, d.n, 6, 2), ints(0, -1)], {"keepdims": 0})]


def long_reduction(d: Draw) -> list[Node]:
    return [Node([d(LONG)]), Node([d(1, 2, 400, 400), ints(2, 3)]), Node([d(LONG // 2, 2), ints(0)])]


def long_row(d: Draw, *shape: int) -> np.ndarray:
    """A long run of like terms with a few others, so that a norm or a softmax has something to find."""
    x = d(*shape)
    x[..., ::1000] = 1
    return x


def pools(**more: int) -> list[dict[str, Any]]:
    padded = {"kernel_shape": [3, 3], "pads": [1, 1, 1, 1], "strides": [2, 2], **more}
    return [{"kernel_shape": [2, 2]}, padded]


def convolution(d: Draw) -> list[Node]:
    return [
        Node([image(d), d.weights(5, 4, 2, 2), d.weights(5)], {"pads": [1, 0, 0, 1]}),
        Node([image(d), d.weights(4, 1, 3, 3)], {"group": 4}),
    ]


def product(d: Draw) -> list[Node]:
    return [Node([d(2, d.n, 7), d.weights(7, 5)]), Node([d(4, d.n), d.weights(d.n, 5)])]


def gemm(d: Draw) -> list[Node]:
    nodes = [Node([d(d.n, 7), d.weights(5, 7), d(5)], {"transB": 1, "alpha": 2.0, "beta": 3.0})]
    fractions = {"alpha": 0.5, "beta": 1.5}
    return [*nodes, Node([d.weights(d.n, 7), d.weights(7, 5), d.weights(5)], fractions)]


def resize(d: Draw) -> list[Node]:
    x, scales = d(d.n, 2, 4, 4), singles(1, 1, 2, 0.5)
    nodes = [Node([x, None, scales], {"mode": mode}) for mode in ("nearest", "linear", "cubic")]
    nodes.append(Node([d(1, 2, 6, 6), None, None, ints(1, 2, 4, 3)], {"mode": "linear", "antialias": 1}))
    if d.dtype == "bool":
        return nodes[:1]
    if d.regime == "special" and d.is_float:
        # No judge is sure of an infinity beside a weight of zero. Halving by the linear filter has no such weight.
        return [nodes[0], Node([x, None, singles(1, 1, 0.5, 0.5)], {"mode": "linear"})]
    return nodes


def grid_sample(d: Draw) -> list[Node]:
    coordinates = d if d.is_float else d.like("float32")
    return [Node([image(d), coordinates.weights(d.n, 3, 3, 2) / 2])]


def sequence(d: Draw) -> list[Node]:
    if d.is_float:
        start = {"large": 2.0**22 if d.dtype == "float32" else 2.0**40}.get(d.regime, 0.0)
        settings = [(start, start + d.n, 0.5), (start + d.n, start, -0.5)]
    else:
        limits = np.iinfo(d.dtype)
        last = limits.max - 3 if d.regime in ("huge", "special") else 20
        settings = [(last - 4 * d.n, last, 3), (-last + 4 * d.n, -last, -1)]
    return [Node([np.array(number, d.dtype) for number in numbers]) for numbers in settings]


def recurrent(gates: int, outputs: int) -> Nodes:
    def nodes(d: Draw) -> list[Node]:
        weights = [d.weights(1, gates * 2, 3), d.weights(1, gates * 2, 2), d.weights(1, gates * 4)]
        return [Node([d(4, d.n, 3), *weights], {"hidden_size": 2}, outputs)]

    return nodes


def scatter(d: Draw) -> list[Node]:
    nodes = [Node([d(4, 6), ints(3, 0, 2)[: d.n, None], d(d.n, 6)])]
    for how in ("add", "mul", "max", "min"):
        nodes.append(Node([d(4, 6), ints(3, 0, 3)[: d.n, None], d(d.n, 6)], {"reduction": how}))
    return nodes


def suppression(d: Draw) -> list[Node]:
    """Only the scores vary, and none is NaN: the standard gives those no order."""
    scores = np.nan_to_num(d(1, 2, 4 * d.n), nan=0.25, posinf=np.inf, neginf=-np.inf)
    return [Node([d.weights(1, 4 * d.n, 4), scores, ints(5), singles(0.3), singles(-1e35)])]


def grid(d: Draw) -> list[np.ndarray]:
    """A scale and a zero point."""
    return [np.array(0.05, np.float32), d.weights()]


def quantize(d: Draw) -> list[Node]:
    x = d(d.n, 19)
    if d.is_float:  # no integer stands for a NaN
        x = np.nan_to_num(x, nan=0, posinf=np.inf, neginf=-np.inf)
    scale = np.array(0.25 if d.is_float else 2, d.dtype)
    return [Node([x, scale, d.like(t).weights()]) for t in ("int8", "uint8", "int16", "uint16")]


def dequantize(d: Draw) -> list[Node]:
    zero = None if d.dtype == "int32" else d(19)
    return [Node([d(d.n, 19), d.like("float32").positive(19), zero])]


def quantized(*shapes: tuple[int, ...], **attributes: Any) -> Nodes:
    """Operands with a grid each, then the result's. The first has a batch axis before the given ones."""

    def nodes(d: Draw) -> list[Node]:
        inputs = [d(d.n, *shapes[0]), *grid(d)]
        for shape in shapes[1:]:
            inputs += [d.weights(*shape), *grid(d)]
        return [Node([*inputs, *grid(d)], attributes)]

    return nodes


def quantized_softmax(d: Draw) -> list[Node]:
    result = [np.array(1 / 256, np.float32), np.array(np.iinfo(d.dtype).min, d.dtype)]
    return [Node([d(d.n, 19), *grid(d), *result], {"axis": -1, "opset": 13})]


def quantized_gemm(d: Draw) -> list[Node]:
    bias = d.like("int32").weights(5)
    return [Node([d(d.n, 7), *grid(d), d.weights(7, 5), *grid(d), bias, *grid(d)])]


def named(names: str, recipe: Recipe) -> dict[str, Recipe]:
    return dict.fromkeys(names.split(), recipe)


ELEMENTWISE = {
    **named("Abs Ceil Floor Identity IsNaN Neg Not Relu Round Sign Dropout NonZero", Recipe("exact", unary())),
    **named("Cos Erf Exp HardSwish Log Mish Reciprocal Sigmoid Sin Softplus Sqrt Tanh", Recipe("each", unary())),
    "Atan": Recipe("each", unary()),
    **named("Elu HardSigmoid LeakyRelu", Recipe("each", unary({}, {"alpha": 0.3}))),
    "Gelu": Recipe("each", gelu),
    **named("Add Sub Mul And Or Xor", Recipe("exact", binary)),
    **named("Equal Greater GreaterOrEqual Less LessOrEqual", Recipe("exact", comparison)),
    **named("Max Min", Recipe("exact", variadic)),
    **named("Sum Mean", Recipe("each", variadic)),
    "Div": Recipe("exact", lambda d: division(d, {})),
    "Mod": Recipe("exact", remainder),
    "Pow": Recipe("each", power),
    "PRelu": Recipe("exact", lambda d: [Node([d(d.n, 19), d(19)]), Node([d(d.n, 19), d.weights(19)])]),
    "Clip": Recipe("exact", lambda d: [Node([d(d.n, 19), d(), d()]), Node([d(d.n, 19), None, d()])]),
    "Where": Recipe("exact", lambda d: [Node([d.like("bool")(d.n, 19), d(19), d(d.n, 1)])], typed=1),
    "Cast": Recipe("exact", lambda d: [Node([castable(d, to)], {"to": code(to)}) for to in TYPES]),
    "CastLike": Recipe("exact", lambda d: [Node([castable(d, to), np.zeros(1, to)]) for to in TYPES]),
}

MOVES = {
    **named("Flatten Shape Size Transpose", Recipe("exact", on_image())),
    **named("DepthToSpace SpaceToDepth", Recipe("exact", on_image({"blocksize": 2}))),
    "Concat": Recipe("exact", lambda d: [Node([d(4, d.n), d(4, 5)], {"axis": 1})]),
    "Constant": Recipe("exact", lambda d: [Node([], {"value": numpy_helper.from_array(d(d.n, 19))})], typed=-1),
    "ConstantOfShape": Recipe(
        "exact", lambda d: [Node([ints(d.n, 2)], {"value": numpy_helper.from_array(d(1))})], typed=-1
    ),
    "Expand": Recipe("exact", lambda d: [Node([d(d.n, 1, 5), ints(2, 1)])]),
    "Gather": Recipe("exact", lambda d: [Node([d(5, 9), ints(4, -1, 0)[: d.n]], {"axis": 1})]),
    "GatherElements": Recipe("exact", lambda d: [Node([d(3, 9), d.random.integers(-3, 3, (d.n, 9))])]),
    "GatherND": Recipe("exact", lambda d: [Node([d(3, 3, 5), d.random.integers(-3, 3, (d.n, 2))])]),
    "Pad": Recipe(
        "exact",
        lambda d: [Node([d(d.n, 9), ints(0, 2, 0, 1), d()], {"mode": m}) for m in ("constant", "reflect", "edge")],
    ),
    "Range": Recipe("exact", sequence),
    "Reshape": Recipe("exact", lambda d: [Node([image(d), ints(0, 12, 12)])]),
    "ScatterND": Recipe("each", scatter),
    "Slice": Recipe("exact", lambda d: [Node([d(d.n, 19), ints(2**63 - 1), ints(-(2**63)), ints(1), ints(-2)])]),
    "Split": Recipe("exact", lambda d: [Node([d(5, 6 + d.n), ints(6, d.n)], {"axis": 1}, 2)]),
    "Squeeze": Recipe("exact", lambda d: [Node([d(d.n, 1, 19), ints(1)])]),
    "Tile": Recipe("exact", lambda d: [Node([d(d.n, 9), ints(2, 3)])]),
    "Trilu": Recipe("exact", lambda d: [Node([d(d.n, 4, 5), np.array(1)])]),
    "Unsqueeze": Recipe("exact", lambda d: [Node([d(d.n, 19), ints(1)])]),
}

REDUCTIONS = {
    **named("ReduceMax ReduceMin", Recipe("exact", reduction)),
    **named("ReduceSum ReduceL2", Recipe("whole", reduction, long_reduction)),
    "ReduceMean": Recipe("whole", mean, long_reduction),
    "ReduceProd": Recipe("each", reduction),
    **named("ArgMax ArgMin", Recipe("exact", unary({"axis": 1}, {"axis": 1, "select_last_index": 1}))),
    "TopK": Recipe("exact", lambda d: [Node([d(d.n, 19), ints(4)], {"largest": i}, 2) for i in (0, 1)]),
    "CumSum": Recipe(
        "whole",
        lambda d: [Node([d(d.n, 5), np.array(1)], {"exclusive": i, "reverse": i}) for i in (0, 1)],
        lambda d: [Node([d(LONG // 4), np.array(0)])],
    ),
    **named(
        "Softmax LogSoftmax",
        Recipe("each", lambda d: [Node([d(3 * d.n, 5)])], lambda d: [Node([long_row(d, 1, LONG // 2)])]),
    ),
    "NonMaxSuppression": Recipe("exact", suppression),
}

NORMS = {
    "BatchNormalization": Recipe(
        "whole", lambda d: [Node([image(d), d.weights(4), d(4), d(4), d.positive(4)], {"epsilon": 0.125})]
    ),
    "GroupNormalization": Recipe("whole", lambda d: [Node([image(d), d.weights(4), d.weights(4)], {"num_groups": 2})]),
    "InstanceNormalization": Recipe(
        "whole",
        lambda d: [Node([image(d), d.weights(4), d.weights(4)])],
        lambda d: [Node([long_row(d, 1, 1, 50, 3000), d.weights(1), d.weights(1)])],
    ),
    "LayerNormalization": Recipe(
        "whole",
        lambda d: [Node([d(3 * d.n, 7), d.weights(7), d.weights(7)], {}, outputs) for outputs in (1, 3)],
        lambda d: [Node([long_row(d, 1, LONG // 2), d(LONG // 2)])],
    ),
    "RMSNormalization": Recipe(
        "whole",
        lambda d: [Node([d(3 * d.n, 7), d.weights(7)])],
        lambda d: [Node([d(1, LONG // 2), d(LONG // 2)])],
    ),
    "LpNormalization": Recipe(
        "each",
        lambda d: [Node([d(3 * d.n, 7)], {"p": p}) for p in (1, 2)],
        lambda d: [Node([d(1, LONG // 2)])],
    ),
    "LRN": Recipe("each", on_image({"size": 3})),
}

LAYERS = {
    "AveragePool": Recipe(
        "whole",
        on_image(*pools(count_include_pad=1)),
        lambda d: [
            Node([d(1, 2, 300, 301)], {"kernel_shape": [300, 300]}),
            Node([d(1, 2, 60_001)], {"kernel_shape": [60_000]}),
        ],
    ),
    "MaxPool": Recipe("exact", lambda d: on_image(*pools())(d) + on_image(*pools(), outputs=2)(d)),
    "GlobalAveragePool": Recipe("whole", on_image(), lambda d: [Node([d(1, 2, 400, 400)])]),
    "GlobalMaxPool": Recipe("exact", on_image()),
    "Conv": Recipe("whole", convolution, lambda d: [Node([d(1, 2, 300, 300), d(1, 2, 300, 300)])]),
    "ConvTranspose": Recipe("whole", lambda d: [Node([image(d), d.weights(4, 3, 2, 2)], {"strides": [2, 2]})]),
    "MatMul": Recipe("whole", product, lambda d: [Node([d(1, LONG), d(LONG, 1)])]),
    "Gemm": Recipe("whole", gemm, lambda d: [Node([d(1, LONG), d(1, LONG)], {"transB": 1})]),
    "LSTM": Recipe("whole", recurrent(4, 3)),
    "GRU": Recipe("whole", recurrent(3, 2)),
    "GridSample": Recipe("whole", grid_sample),
    "Resize": Recipe("level", resize),
    "Upsample": Recipe("exact", lambda d: [Node([d(d.n, 2, 3, 3), singles(1, 1, 2, 2)])], opset=9),
}

QUANTIZED = {
    "QuantizeLinear": Recipe("exact", quantize, opset=21),
    "DequantizeLinear": Recipe("each", dequantize),
    "DynamicQuantizeLinear": Recipe("level", lambda d: [Node([np.nan_to_num(d(d.n, 19), False, 0, 0, 0)], {}, 3)]),
    "MatMulInteger": Recipe(
        "exact",
        lambda d: [Node([d(d.n, 7), d(7, 5), d(), d()])],
        lambda d: [Node([d(1, LONG), d(LONG, 1) // 127 | 1])],
    ),
    "ConvInteger": Recipe(
        "exact",
        lambda d: [Node([image(d), d(5, 4, 2, 2), d(), d()])],
        lambda d: [Node([d(1, 2, 301, 301), d(1, 2, 301, 301) // 127 | 1])],
    ),
    "QLinearMatMul": Recipe("level", quantized((7,), (7, 5)), opset=21),
    "QLinearConv": Recipe("level", quantized((4, 6, 6), (5, 4, 2, 2))),
    **named("com.microsoft.QLinearAdd com.microsoft.QLinearMul", Recipe("level", quantized((19,), (19,)))),
    **named("com.microsoft.QLinearLeakyRelu com.microsoft.QLinearSigmoid", Recipe("level", quantized((19,)))),
    "com.microsoft.QLinearAveragePool": Recipe("level", quantized((4, 6, 6), kernel_shape=[2, 2])),
    "com.microsoft.QLinearGlobalAveragePool": Recipe("level", quantized((4, 6, 6))),
    "com.microsoft.QLinearConcat": Recipe(
        "level", lambda d: [Node([*grid(d), d(d.n, 9), *grid(d), d(2, 9), *grid(d)], {"axis": 0})]
    ),
    "com.microsoft.QLinearSoftmax": Recipe("level", quantized_softmax),
    "com.microsoft.QGemm": Recipe("level", quantized_gemm),
}

PLAIN = ELEMENTWISE | MOVES | REDUCTIONS | NORMS | LAYERS | QUANTIZED
