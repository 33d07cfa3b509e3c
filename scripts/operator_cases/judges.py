"""The second opinion on each answer, and the reasons for which it may overrule ONNX Runtime.

A situation is an element type, or a regime followed by "float" or "integer".
"""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

Array: TypeAlias = np.ndarray

DROPS_NAN = {"special float": "drops some NaNs"}
DRIFTS = {"long float": "drifts in long sums"}
SATURATES = dict.fromkeys(["huge integer", "special integer"], "passes integers through float64, and saturates")
LOSES_TINY = dict.fromkeys(["tiny float", "subnormal float"], "loses tiny values")
SPREADS_NAN = dict.fromkeys(["special float", "huge float"], "makes NaNs of infinities")

# Where ONNX Runtime is known to be uneven, and how.
UNEVEN: dict[str, dict[str, str]] = {
    **dict.fromkeys(["ArgMax", "ArgMin", "GlobalMaxPool", "GRU", "LSTM", "MaxPool"], DROPS_NAN),
    **dict.fromkeys(["ReduceMax", "ReduceMin", "ScatterElements", "ScatterND", "Sign", "TopK"], DROPS_NAN),
    **dict.fromkeys(["AveragePool", "Conv", "CumSum", "Gemm", "GlobalAveragePool", "MatMul"], DRIFTS),
    **dict.fromkeys(["InstanceNormalization", "LpNormalization", "RMSNormalization"], DRIFTS),
    **dict.fromkeys(["ReduceL2", "ReduceMean", "ReduceProd", "ReduceSum"], DRIFTS | SATURATES),
    **dict.fromkeys(["Elu", "Tanh"], LOSES_TINY),
    "LRN": SPREADS_NAN,
    "LayerNormalization": DRIFTS | SPREADS_NAN,
    "Gelu": {"float64": "keeps its constants as float32"},
    "GroupNormalization": SPREADS_NAN | {"float64": "takes its statistics in float32"},
    "LogSoftmax": {"special float": "treats an infinity differently in each type"},
    "Clip": {"special float": "clips infinities that have no bound"},
    "Pow": dict.fromkeys(["int32", "int64"], "passes integers through float64, and saturates"),
    "Resize": {"int32": "passes int32 through float32"},
}

# Where ONNX's reference has the fault, so that ONNX Runtime decides alone.
UNRELIABLE_REFERENCE = {
    "GridSample": {"float64": "computes its weights in float32"},
}

# These end ONNX Runtime's process.
ABORTS = {("Einsum", "empty"), ("GRU", "empty"), ("LSTM", "empty")}


def windows(
    x: Array, fill: float, kernel_shape: list[int], pads: list[int] | None = None, strides: list[int] | None = None
) -> Array:
    """Give what lies under each position of a pool's window, along a new last axis."""
    rank = len(kernel_shape)
    pads, strides = pads or [0] * 2 * rank, strides or [1] * rank
    padded = np.pad(x, [(0, 0), (0, 0), *zip(pads[:rank], pads[rank:], strict=True)], constant_values=fill)
    views = sliding_window_view(padded, kernel_shape, tuple(range(2, x.ndim)))
    views = views[:, :, *(slice(None, None, stride) for stride in strides)]
    return views.reshape(*views.shape[: x.ndim], int(np.prod(kernel_shape)))


def average_pool(x: Array, count_include_pad: int = 1, **window: Any) -> Array:
    """The reference leaves NaNs out."""
    assert count_include_pad
    return windows(x, 0, **window).mean(-1)


def max_pool(x: Array, **window: Any) -> tuple[Array, Array]:
    """The reference leaves NaNs out, and miscounts positions."""
    values = windows(x.astype(np.float64), -np.inf, **window)
    positions = windows(np.arange(x.size).reshape(x.shape), -1, **window)
    largest = values.max(-1, keepdims=True)
    first = (((values == largest) | np.isnan(values)) & (positions >= 0)).argmax(-1, keepdims=True)
    return largest[..., 0], np.take_along_axis(positions, first, -1)[..., 0]


# The reference takes the norms' statistics in float32, even of float64.
EPSILON = float(np.float32(1e-5))


def layer_norm(x: Array, scale: Array, shift: Array | None = None) -> tuple[Array, Array, Array]:
    mean = x.mean(-1, keepdims=True)
    gain = 1 / np.sqrt(np.square(x - mean).mean(-1, keepdims=True) + EPSILON)
    return (x - mean) * gain * scale + (0 if shift is None else shift), mean, gain


def rms_norm(x: Array, scale: Array) -> Array:
    return x / np.sqrt(np.square(x).mean(-1, keepdims=True) + EPSILON) * scale


def group_norm(x: Array, scale: Array, shift: Array, num_groups: int) -> Array:
    rows = x.reshape(len(x), num_groups, int(np.prod(x.shape[1:])) // num_groups)
    return layer_norm(rows, np.ones(1, x.dtype))[0].reshape(x.shape) * scale[:, None, None] + shift[:, None, None]


def lp_norm(x: Array, p: int = 2) -> Array:
    """As in ONNX Runtime, and unlike the reference, squares may overflow or vanish."""
    length = np.linalg.norm(x, p, -1, keepdims=True)
    return np.where(length == 0, 0, x / length)


def reduce_l2(x: Array, axes: Array | None = None, keepdims: int = 1) -> Array:
    """Likewise. The reference also lets the squares of integers wrap round."""
    squares = np.square(x if x.dtype.kind == "f" else x.astype(np.float64))
    length = np.sqrt(squares.sum(None if axes is None else tuple(axes), keepdims=bool(keepdims)))
    return length if x.dtype.kind == "f" else np.minimum(length, np.iinfo(x.dtype).max)


def reduce_mean(x: Array, axes: Array | None = None, keepdims: int = 1) -> Array:
    """The reference lets a sum of integers wrap round. Python's own integers cannot."""
    over = None if axes is None else tuple(axes)
    if x.dtype.kind == "f":
        return x.mean(over, keepdims=bool(keepdims))
    total = x.astype(object).sum(over, keepdims=bool(keepdims))
    return np.sign(total) * (abs(total) // max(x.size // max(total.size, 1), 1))


# The reference computes these four partly in float32.
def erf(x: Array) -> Array:
    return np.vectorize(math.erf, [np.float64])(x)


def gelu(x: Array, approximate: str = "none") -> Array:
    if approximate == "tanh":
        return x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2
    return x * (1 + erf(x / math.sqrt(2))) / 2


def hard_swish(x: Array) -> Array:
    return x * np.clip(x / 6 + 0.5, 0, 1)


def local_response_norm(x: Array, size: int) -> Array:
    squares = np.pad(np.square(x), [(0, 0), (size // 2, size // 2), (0, 0), (0, 0)])
    return x / (1 + float(np.float32(1e-4)) / size * sliding_window_view(squares, size, 1).sum(-1)) ** 0.75


def log_softmax(x: Array) -> Array:
    """The reference takes the logarithm of probabilities that may have vanished."""
    shifted = x - x.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def parametric_relu(x: Array, slope: Array) -> Array:
    """The reference, unlike the standard, multiplies a zero by the slope."""
    return np.where(x < 0, x * slope, x)


def gemm(a: Array, b: Array, c: Array | None = None, **attributes: Any) -> Any:
    """The reference takes integers through float64 even when its factors are whole."""
    if a.dtype.kind == "f" or attributes != {"transB": 1, "alpha": 2, "beta": 3}:
        return NotImplemented
    return 2 * (a @ b.T) + 3 * np.asarray(c)


def power(x: Array, y: Array) -> Array:
    """NumPy would take a signed base with a uint64 exponent through float64."""
    if x.dtype.kind == "f" or y.dtype.kind == "f":
        return x.astype(np.float64) ** y.astype(np.float64)
    return x.astype(np.uint64) ** y.astype(np.uint64)


def quantize(x: Array, scale: Array, zero: Array) -> Array:
    """The reference converts to int32 before it saturates."""
    limits = np.iinfo(zero.dtype)
    return np.clip(np.rint(x / scale) + zero, limits.min, limits.max)


def resize(x: Array, _: None, scales: Array | None, sizes: Array | None = None, **attributes: Any) -> Any:
    """The reference picks the nearest element by way of float64, and multiplies infinities by zero."""
    if attributes["mode"] == "nearest":
        return x[:, :, :, ::2].repeat(2, axis=2)
    if scales is not None and list(scales) == [1, 1, 0.5, 0.5]:
        return average_pool(x, kernel_shape=[2, 2], strides=[2, 2])
    return NotImplemented


def grid_sample(x: Array, grid: Array) -> Any:
    """The reference fails on an empty batch."""
    return NotImplemented if x.size else np.zeros(x.shape[:2] + grid.shape[1:3])


def top_k(x: Array, k: Array, largest: int) -> tuple[Array, Array]:
    """NumPy sorts a NaN as the largest. The reference negates, which also spoils integers."""
    if largest:
        order = x.shape[-1] - 1 - np.argsort(x[..., ::-1], kind="stable")[..., ::-1]
    else:
        order = np.argsort(x, kind="stable")
    best = order[..., : k[0]]
    return np.take_along_axis(x, best, -1), best


# These stand in for ONNX's reference, unless they return NotImplemented.
NUMPY: dict[str, Callable[..., Any]] = {
    "AveragePool": average_pool,
    "Erf": erf,
    "Gelu": gelu,
    "Gemm": gemm,
    "GroupNormalization": group_norm,
    "HardSwish": hard_swish,
    "LogSoftmax": log_softmax,
    "LRN": local_response_norm,
    "Pow": power,
    "PRelu": parametric_relu,
    "GridSample": grid_sample,
    "LayerNormalization": layer_norm,
    "LpNormalization": lp_norm,
    "MaxPool": max_pool,
    "QuantizeLinear": quantize,
    "ReduceL2": reduce_l2,
    "ReduceMean": reduce_mean,
    "RMSNormalization": rms_norm,
    "Resize": resize,
    "TopK": top_k,
}
