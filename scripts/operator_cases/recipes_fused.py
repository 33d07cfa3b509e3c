"""Recipes for whole layers: the standard's, and those that ONNX Runtime's tools write."""

from typing import Any

import numpy as np
from recipes import Closeness, Node, Nodes, Recipe, ints
from values import Draw


def int32s(*values: Any) -> np.ndarray:
    return np.array(values, np.int32)


def by_runtime(nodes: Nodes, closeness: Closeness = "whole") -> Recipe:
    return Recipe(closeness, nodes, runtime_only=True)


def fourier(d: Draw) -> list[Node]:
    return [
        Node([d(2, 12, 1)]),
        Node([d(2, 7, 3, 2), np.array(10), np.array(1)], {"inverse": 1}),
        Node([d(2, 3, 16, 1), np.array(8)], {"onesided": 1}),
        Node([d(2, 5, 2)], {"onesided": 1, "inverse": 1}),
    ]


def short_time_fourier(d: Draw) -> list[Node]:
    return [
        Node([d(2, 50, 1), np.array(5), d(20), np.array(20)]),
        Node([d(2, 50), np.array(7), None, np.array(16)], {"onesided": 0}),
    ]


def regions(d: Draw) -> list[Node]:
    boxes = np.array([[1, 1, 9.5, 7], [-4, -3, 5, 20], [3, 3, 3.2, 3.1]], np.float32)
    common = {"output_height": 2, "output_width": 3, "spatial_scale": 0.5}
    variants: list[dict[str, Any]] = [
        {},
        {"sampling_ratio": 2, "coordinate_transformation_mode": "output_half_pixel"},
        {"sampling_ratio": 1, "mode": "max"},
    ]
    return [Node([d(2, 3, 6, 5), boxes, ints(1, 0, 1)], common | variant) for variant in variants]


def einsum(d: Draw) -> list[Node]:
    equations: dict[str, list[tuple[int, ...]]] = {
        "bhid,bhjd->bhij": [(2, d.n, 4, 5), (2, d.n, 3, 5)],
        "...ij, jk, k -> ...i": [(2, 1, 4, d.n), (d.n, 5), (5,)],
        "ba,Ac": [(2, d.n), (4, 5)],
        "iji->j": [(4, d.n, 4)],
        "...a,...a->...": [(2, 1, 4), (2, d.n, 4)],
    }
    return [Node([d.weights(*s) for s in shapes], {"equation": text}) for text, shapes in equations.items()]


def scatter_elements(d: Draw) -> list[Node]:
    indices = np.array([[3, 0], [-1, 2], [1, 1]])[: d.n]
    nodes = [Node([d(3, 4), indices[:2], d(min(d.n, 2), 2)], {"axis": 1})]
    for how in ("add", "mul", "max", "min"):
        nodes.append(Node([d(3, 4), indices, d(d.n, 2)], {"axis": 1, "reduction": how}))
    return nodes


def attention(d: Draw) -> list[Node]:
    visible = np.tri(3, 7, 2, dtype=bool)
    grouped = {"q_num_heads": 4, "kv_num_heads": 2, "is_causal": 1}
    return [
        Node([d(2, 2, 3, 4), d(2, 2, 7, 4), d(2, 2, 7, 6), visible], {"scale": 0.3}),
        Node([d(2, 3, 16), d(2, 3, 8), d(2, 3, 8), None, d(2, 2, 5, 4), d(2, 2, 5, 4)], grouped, 3),
    ]


def rotary(d: Draw) -> list[Node]:
    positions = np.array([[0, 1, 2], [5, 3, 4]])
    partial = {"num_heads": 2, "rotary_embedding_dim": 4, "interleaved": 1}
    return [Node([d(2, 2, 3, 8), d(6, 4), d(6, 4), positions]), Node([d(2, 3, 16), d(2, 3, 2), d(2, 3, 2)], partial)]


def fused_rotary(d: Draw) -> list[Node]:
    positions = np.array([[0, 1, 2], [5, 3, 4]])
    partial = {"num_heads": 2, "rotary_embedding_dim": 4, "interleaved": 1}
    return [
        Node([d(2, 3, 16), positions, d(6, 4), d(6, 4)]),
        Node([d(2, 2, 3, 8), ints(2), d(6, 4), d(6, 4)]),
        Node([d(2, 3, 16), positions, d(6, 2), d(6, 2)], partial),
    ]


def key_masks() -> list[np.ndarray | None]:
    return [None, int32s(3, 2), int32s([1, 0, 1], [1, 1, 0])]


def projected_attention(d: Draw) -> list[Node]:
    def operands(width: int = 24) -> list[np.ndarray]:
        return [d(2, 3, 8), d(8, width) / 4, d(width)]

    masks = [*key_masks(), int32s(3, 2, 1, 0), np.tile(np.tri(3, dtype=np.int32), (2, 1, 1))]
    return [
        *(Node([*operands(), mask], {"num_heads": 2}) for mask in masks),
        Node([*operands(), None, d(2, 2, 2, 5, 4)], {"num_heads": 2, "unidirectional": 1}, 2),
        Node([*operands(20), None, None, d(1, 2, 3, 3)], {"num_heads": 2, "qkv_hidden_sizes": [8, 8, 4], "scale": 0.2}),
    ]


def multi_head_attention(d: Draw) -> list[Node]:
    def operands() -> list[np.ndarray]:
        return [d(2, 3, 8), d(2, 3, 8), d(2, 3, 8), d(24)]

    heads = {"num_heads": 2}
    return [
        *(Node([*operands(), mask], heads) for mask in key_masks()),
        Node([*operands(), None, d(2, 1, 3, 8), d(2, 2, 5, 4), d(2, 2, 5, 4)], heads | {"unidirectional": 1}, 3),
        Node([d(2, 3, 8), d(2, 2, 7, 4), d(2, 2, 7, 4)], heads),
    ]


def group_query_attention(d: Draw) -> list[Node]:
    def step(tokens: int, past: int, last: list[int], packed: bool = False, **attributes: Any) -> Node:
        batch, total = len(last), np.array(max(last) + 1, np.int32)
        fresh = [d(batch, tokens, 128), None, None] if packed else [d(batch, tokens, n) for n in (64, 32, 32)]
        inputs = [*fresh, d(batch, 2, past, 16), d(batch, 2, past, 16), int32s(*last), total]
        if "do_rotary" in attributes:
            inputs += [d(12, 8) / 3, d(12, 8) / 3]
        return Node(inputs, {"num_heads": 4, "kv_num_heads": 2, **attributes}, 3)

    return [
        step(4, 0, [3, 3]),
        step(1, 5, [5, 3], do_rotary=1),
        step(3, 5, [7], packed=True, do_rotary=1, rotary_interleaved=1),
        step(1, 9, [4, 6], local_window_size=3, softcap=2.0),
    ]


def embedding(d: Draw) -> list[Node]:
    tokens, segments, mask = int32s([4, 0, 6], [2, 2, 1]), int32s([0, 0, 1], [0, 1, 1]), int32s([1, 1, 1], [1, 1, 0])
    lengths = {1: "int32"}
    return [
        Node([tokens, segments, d(7, 8), d(5, 8), d(2, 8), d(8), d(8), mask], {}, 3, lengths),
        Node([tokens, None, d(7, 8), d(5, 8), None, d(8), d(8), None, int32s([4, 2, 0])], {"epsilon": 0.1}, 2, lengths),
    ]


def skip_norm(lists: int) -> Nodes:
    return lambda d: [
        Node([d(2, 3, 8), d(2, 3, 8), *(d(8) for _ in range(lists))], {}, 4),
        Node([d(2, 3, 8), d(3, 8), d(8)], {"epsilon": 0.1}),
    ]


def fused_product(d: Draw) -> list[Node]:
    return [
        Node([d(2, 4, 3), d(5, 4)], {"transA": 1, "transB": 1, "alpha": 0.5}),
        Node([d(3, 2, 4), d(5, 2, 4)], {"transBatchA": 1, "transBatchB": 1, "transB": 1}),
    ]


def octets(d: Draw, *shape: int) -> np.ndarray:
    return d.random.integers(0, 256, shape, np.uint8)


def packed_product(d: Draw) -> list[Node]:
    """The scales are powers of two, so the layers that are large enough to stay packed have nothing to round."""

    def node(rows: int, columns: int, bits: int, block: int, zeros: str = "") -> Node:
        blocks = -(-columns // block)
        scales = (2.0 ** d.random.integers(-8, -4, (rows, blocks))).astype(np.float32)
        zero = {"packed": octets(d, rows, -(-blocks * bits // 8)), "float": np.round(d(rows, blocks)) + 8}.get(zeros)
        inputs = [d(2, 3, columns), octets(d, rows, blocks, block * bits // 8), scales, zero, None, d(rows)]
        return Node(inputs, {"K": columns, "N": rows, "bits": bits, "block_size": block})

    small = [node(5, 40, 4, 16), node(5, 40, 4, 16, "packed"), node(5, 64, 4, 32, "float"), node(5, 64, 2, 16)]
    return [*small, node(260, 256, 4, 32), node(350, 192, 4, 64, "packed"), node(256, 256, 8, 128)]


def integer_product(d: Draw) -> list[Node]:
    scales = [np.array(0.05, np.float32), d.positive(5)]
    return [Node([octets(d, 2, 3, 7), octets(d, 7, 5), *scales, octets(d), octets(d, 5), d(5)])]


def dynamic_product(d: Draw) -> list[Node]:
    return [Node([d(2, 3, 7), octets(d, 7, 5), d.positive(5), octets(d, 5), d(5)])]


def quantized_lstm(d: Draw) -> list[Node]:
    nodes = []
    for directions, grid in (1, (1,)), (2, (2, 16)):
        weights = [d.like("int8").weights(directions, depth, 16) for depth in (6, 4)]
        scale, zero = d.positive(*grid) / 40, np.zeros(grid, np.int8)
        inputs = [d(5, 2, 6), *weights, d(directions, 32) / 4, None, None, None, None, scale, zero, scale * 2, zero]
        nodes.append(Node(inputs, {"hidden_size": 4, "direction": ["forward", "bidirectional"][directions - 1]}, 3))
    return nodes


STANDARD = {
    "Attention": by_runtime(attention),
    "DFT": by_runtime(fourier),
    "Einsum": Recipe("whole", einsum),
    "RoiAlign": Recipe("whole", regions, opset=21, runtime_only=True),
    "RotaryEmbedding": by_runtime(rotary),
    "ScatterElements": Recipe("each", scatter_elements),
    "SimplifiedLayerNormalization": by_runtime(lambda d: [Node([d(2, 3, 8), d(8)], {"axis": -1})]),
    "STFT": by_runtime(short_time_fourier),
}

MICROSOFTS = {
    "Attention": by_runtime(projected_attention),
    "BiasGelu": by_runtime(lambda d: [Node([d(3, 19), d(19)])]),
    "DynamicQuantizeLSTM": by_runtime(quantized_lstm, "rounded"),
    "DynamicQuantizeMatMul": by_runtime(dynamic_product),
    "EmbedLayerNormalization": by_runtime(embedding),
    "FastGelu": by_runtime(lambda d: [Node([d(3, 19)]), Node([d(3, 19), d(19)])]),
    "FusedMatMul": by_runtime(fused_product),
    "Gelu": by_runtime(lambda d: [Node([d(3, 19)])]),
    "GroupQueryAttention": by_runtime(group_query_attention),
    "MatMulIntegerToFloat": by_runtime(integer_product),
    "MatMulNBits": by_runtime(packed_product),
    "MultiHeadAttention": by_runtime(multi_head_attention),
    "QuickGelu": by_runtime(lambda d: [Node([d(3, 19)]), Node([d(3, 19)], {"alpha": 1.0})]),
    "RotaryEmbedding": by_runtime(fused_rotary),
    "SkipLayerNormalization": by_runtime(skip_norm(3)),
    "SkipSimplifiedLayerNormalization": by_runtime(skip_norm(2)),
}

FUSED = STANDARD | {f"com.microsoft.{name}": recipe for name, recipe in MICROSOFTS.items()}
