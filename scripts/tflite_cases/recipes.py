"""A case or more for each operator, with awkward sizes and options.

A recipe is written in floats. From it come a form in which an image arrives from a layer, and so has its axes in
another order inside edged, and for the operators that TFLite quantises an int8 form.
"""

import struct
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

from .build import Case, Operator, Subgraph, Tensor

random = np.random.default_rng(1)
IMAGE = (2, 6, 8, 4)
VALID, RELU, RELU6, TANH = 1, 1, 3, 4
STEP, ZERO = 1 / 40, -9  # of the int8 forms
IN_INT8 = """ABS ADD ARG_MAX AVERAGE_POOL_2D CONCATENATION DEPTH_TO_SPACE GATHER GREATER HARD_SWISH LEAKY_RELU MAXIMUM
MAX_POOL_2D MEAN MIRROR_PAD MUL PACK PAD PRELU REDUCE_MAX RELU RELU6 RESHAPE RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR
SLICE SPACE_TO_BATCH_ND SPLIT SQUARED_DIFFERENCE STRIDED_SLICE SUB SUM TRANSPOSE UNPACK"""
FUNCTIONS = """ABS CEIL COS ELU EXP FLOOR HARD_SWISH LOGISTIC NEG RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 ROUND SIGN SIN
SQUARE TANH"""


def fed(*shape: int, low: float = -3, kind: Any = np.float32) -> Tensor:
    return Tensor(random.uniform(low, 3, shape).astype(kind), "fed")


def weights(*shape: int) -> Tensor:
    return Tensor(random.uniform(-1, 1, shape).astype(np.float32), "held")


def held(numbers: Any, kind: Any = np.int32) -> Tensor:
    return Tensor(np.array(numbers, kind), "held")


def given(numbers: Any, kind: Any = np.int32) -> Tensor:
    return Tensor(np.array(numbers, kind), "fed")


def flags(*shape: int) -> Tensor:
    return Tensor(random.random(shape) < 0.6, "fed")


def result(kind: Any = np.float32, shape: tuple[int, ...] = ()) -> Tensor:
    return Tensor(np.zeros(shape, kind), "result")


def options(table: str, **fields: Any) -> Any:
    return getattr(schema, table + "OptionsT")(**fields)


def op(name: str, *inputs: Tensor | None, how: Any = None, gives: tuple[Any, ...] = (np.float32,)) -> Operator:
    return Operator(name, list(inputs), [result(kind) for kind in gives], how)


def elementwise() -> Iterator[Operator]:
    for name in FUNCTIONS.split():
        yield op(name, fed(*IMAGE))
    for name in ["LOG", "RSQRT", "SQRT"]:
        yield op(name, fed(*IMAGE, low=0.1))
    yield op("LEAKY_RELU", fed(*IMAGE), how=options("LeakyRelu", alpha=0.3))
    for approximate in [False, True]:
        yield op("GELU", fed(*IMAGE), how=options("Gelu", approximate=approximate))
    for name in ["ADD", "SUB", "MUL", "DIV"]:
        yield op(name, fed(*IMAGE), fed(8, 1, low=0.5), how=options(name.title(), fusedActivationFunction=RELU6))
        yield op(name, weights(4), fed(*IMAGE, low=0.5), how=options(name.title()))
    for name in ["FLOOR_DIV", "FLOOR_MOD"]:
        yield op(name, given([7, -7, 7, -7, 6]), given([2, 2, -2, -2, 3]), gives=(np.int32,))
        yield op(name, fed(*IMAGE), fed(4, low=0.5))
    for name in ["MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE"]:
        yield op(name, fed(*IMAGE), fed(2, 1, 8, 4))
    for name in ["EQUAL", "NOT_EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL"]:
        yield op(name, fed(*IMAGE, kind=np.int32), fed(4, kind=np.int32), gives=(bool,))
    yield op("GREATER", fed(*IMAGE), fed(4), gives=(bool,))
    for name in ["LOGICAL_AND", "LOGICAL_OR"]:
        yield op(name, flags(3, 5), flags(5), gives=(bool,))
    yield op("LOGICAL_NOT", flags(3, 5), gives=(bool,))
    yield op("ADD_N", fed(*IMAGE), fed(*IMAGE), fed(*IMAGE))
    yield op("POW", fed(*IMAGE, low=0.1), fed(4))
    yield op("PRELU", fed(*IMAGE), weights(1, 1, 4))
    yield op("SELECT", flags(2), fed(*IMAGE), fed(*IMAGE))
    yield op("SELECT_V2", flags(8, 1), fed(*IMAGE), fed(4))
    yield op("CAST", fed(*IMAGE), gives=(np.int32,))


def layers() -> Iterator[Operator]:
    for padding in [0, VALID]:
        window = {"padding": padding, "strideH": 2, "strideW": 3}
        dilated = {"padding": padding, "strideH": 1, "strideW": 1, "dilationHFactor": 2, "dilationWFactor": 3}
        yield op(
            "CONV_2D",
            fed(*IMAGE),
            weights(5, 3, 2, 4),
            weights(5),
            how=options("Conv2D", **window, fusedActivationFunction=RELU),
        )
        yield op("CONV_2D", fed(*IMAGE), weights(6, 2, 3, 2), weights(6), how=options("Conv2D", **dilated))
        yield op(
            "DEPTHWISE_CONV_2D",
            fed(*IMAGE),
            weights(1, 3, 3, 8),
            weights(8),
            how=options("DepthwiseConv2D", **window, depthMultiplier=2),
        )
        yield op(
            "DEPTHWISE_CONV_2D",
            fed(*IMAGE),
            weights(1, 2, 3, 4),
            weights(4),
            how=options("DepthwiseConv2D", **dilated, depthMultiplier=1),
        )
        yield op(
            "CONV_3D",
            fed(1, 4, 5, 7, 2),
            weights(2, 3, 2, 2, 3),
            weights(3),
            how=options("Conv3D", **window, strideD=1),
        )
        for name in ["MAX_POOL_2D", "AVERAGE_POOL_2D", "L2_POOL_2D"]:
            yield op(name, fed(*IMAGE), how=options("Pool2D", **window, filterHeight=3, filterWidth=4))
        size = [2, 13, 24, 5] if padding else [2, 11, 24, 5]
        yield op(
            "TRANSPOSE_CONV",
            held(size),
            weights(5, 3, 3, 4),
            fed(*IMAGE),
            weights(5),
            how=options("TransposeConv", **window),
        )
    doubling = options("TransposeConv", strideH=2, strideW=2)
    yield op("TRANSPOSE_CONV", given([2, 12, 16, 3]), weights(3, 4, 4, 4), fed(*IMAGE), how=doubling)
    yield op("TRANSPOSE_CONV", held([2, 12, 16, 3]), weights(3, 2, 2, 4), fed(*IMAGE), weights(3), how=doubling)
    yield op(
        "FULLY_CONNECTED",
        fed(*IMAGE),
        weights(5, 96),
        weights(5),
        how=options("FullyConnected", fusedActivationFunction=RELU),
    )
    yield op("FULLY_CONNECTED", fed(*IMAGE), weights(5, 4), None, how=options("FullyConnected", keepNumDims=True))
    yield op("BATCH_MATMUL", fed(*IMAGE), fed(6, 5, 4), how=options("BatchMatMul", adjY=True))
    yield op("BATCH_MATMUL", fed(*IMAGE), weights(8, 3), how=options("BatchMatMul", adjX=True))
    for time_first in [False, True]:
        matrices = [weights(5, columns) for columns in [4] * 4 + [5] * 4]
        peepholes = [weights(5) if time_first else None for _ in range(3)]
        state = [Tensor(np.zeros((3 if time_first else 2, 5), np.float32), "kept") for _ in range(2)]
        how = options("UnidirectionalSequenceLSTM", fusedActivationFunction=TANH, cellClip=0.9, timeMajor=time_first)
        biases = [weights(5) for _ in range(4)]
        yield op(
            "UNIDIRECTIONAL_SEQUENCE_LSTM", fed(2, 3, 4), *matrices, *peepholes, *biases, None, None, *state, how=how
        )


def reductions() -> Iterator[Operator]:
    for name in ["MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD"]:
        yield op(name, fed(*IMAGE), held([1, -3]), how=options("Reducer"))
        yield op(name, fed(*IMAGE), held([0, 3]), how=options("Reducer", keepDims=True))
    yield op("MEAN", fed(*IMAGE), given([1, 2]), how=options("Reducer"))
    for name in ["REDUCE_ANY", "REDUCE_ALL"]:
        yield op(name, flags(9, 2), held(1), how=options("Reducer"), gives=(bool,))
    yield op(
        "ARG_MAX", fed(*IMAGE), held(3), how=options("ArgMax", outputType=schema.TensorType.INT64), gives=(np.int64,)
    )
    yield op(
        "ARG_MIN", fed(*IMAGE), held([1]), how=options("ArgMin", outputType=schema.TensorType.INT32), gives=(np.int32,)
    )
    yield op("SOFTMAX", fed(*IMAGE), how=options("Softmax", beta=0.7))
    yield op("LOG_SOFTMAX", fed(*IMAGE))
    yield op("L2_NORMALIZATION", fed(*IMAGE), how=options("L2Norm"))
    yield op(
        "LOCAL_RESPONSE_NORMALIZATION",
        fed(*IMAGE),
        how=options("LocalResponseNormalization", radius=1, bias=2, alpha=0.3, beta=0.6),
    )
    yield op("CUMSUM", fed(*IMAGE), held(2), how=options("Cumsum", exclusive=True, reverse=True))
    yield op("TOPK_V2", fed(*IMAGE), held(2), gives=(np.float32, np.int32))


def moves() -> Iterator[Operator]:
    yield op("RESHAPE", fed(*IMAGE), held([4, -1, 3]))
    yield op("RESHAPE", fed(*IMAGE), given([12, 32]))
    yield op("RESHAPE", fed(*IMAGE), how=options("Reshape", newShape=[48, 8]))
    yield op("TRANSPOSE", fed(*IMAGE), held([2, 0, 3, 1]))
    yield op("SQUEEZE", fed(1, 6, 1, 4), how=options("Squeeze", squeezeDims=[2]))
    yield op("SQUEEZE", fed(1, 6, 1, 4), how=options("Squeeze"))
    yield op("EXPAND_DIMS", fed(*IMAGE), held(-2))
    yield op("TILE", fed(*IMAGE), held([1, 2, 1, 3]))
    yield op("BROADCAST_TO", fed(1, 6, 1, 4), held([3, 2, 6, 5, 4]))
    yield op("BROADCAST_ARGS", given([3, 1, 2]), held([4, 1]), gives=(np.int32,))
    yield op("FILL", held([2, 3]), fed())
    yield op("ZEROS_LIKE", fed(*IMAGE))
    yield op("SHAPE", fed(*IMAGE), how=options("Shape", outType=schema.TensorType.INT32), gives=(np.int32,))
    yield op("RANK", fed(*IMAGE), gives=(np.int32,))
    yield op("RANGE", given(2), held(11), held(3), gives=(np.int32,))
    for masks in [{}, {"beginMask": 6, "endMask": 12}, {"shrinkAxisMask": 5}, {"ellipsisMask": 2}, {"newAxisMask": 2}]:
        yield op(
            "STRIDED_SLICE",
            fed(*IMAGE),
            held([1, 4, -4, 0]),
            held([2, 1, 8, 3]),
            held([1, -2, 1, 2]),
            how=options("StridedSlice", **masks),
        )
    yield op(
        "STRIDED_SLICE",
        fed(*IMAGE),
        given([-1, 1]),
        given([0, 4]),
        held([1, 1]),
        how=options("StridedSlice", shrinkAxisMask=1),
    )
    yield op("SLICE", fed(*IMAGE), held([0, 1, 2, 1]), held([-1, 3, -1, 2]))
    yield op("REVERSE_V2", fed(*IMAGE), held([2]))
    yield op("CONCATENATION", fed(*IMAGE), weights(2, 6, 8, 3), how=options("Concatenation", axis=-1))
    yield op("CONCATENATION", fed(2, 1, 8, 4), fed(*IMAGE), how=options("Concatenation", axis=1))
    yield op("PACK", fed(*IMAGE), fed(*IMAGE), how=options("Pack", valuesCount=2, axis=-2))
    yield op("UNPACK", fed(*IMAGE), how=options("Unpack", num=6, axis=1), gives=(np.float32,) * 6)
    yield op("SPLIT", held(3), fed(*IMAGE), how=options("Split", numSplits=2), gives=(np.float32,) * 2)
    yield op(
        "SPLIT_V", fed(*IMAGE), held([1, -1, 2]), held(2), how=options("SplitV", numSplits=3), gives=(np.float32,) * 3
    )
    yield op("GATHER", fed(*IMAGE), given([[5, 0], [1, 1]]), how=options("Gather", axis=1))
    yield op("GATHER", fed(*IMAGE), given([[5, 0], [1, 1]]), how=options("Gather", axis=1, batchDims=1))
    yield op("GATHER_ND", fed(*IMAGE), given([[1, 5], [0, 2], [1, 0]]))
    yield op("SCATTER_ND", given([[1], [3], [1]]), fed(3, 2), held([4, 2]))
    yield op("EMBEDDING_LOOKUP", given([4, 0, 4]), weights(5, 3))
    for axis in [-1, 1]:
        yield op(
            "ONE_HOT",
            given([[0, 2], [-1, 3]]),
            held(4),
            held(5, np.float32),
            held(-1, np.float32),
            how=options("OneHot", axis=axis),
        )
    yield op("WHERE", flags(3, 5), gives=(np.int64,))


def spatial() -> Iterator[Operator]:
    margins = [[0, 0], [2, 1], [0, 3], [1, 2]]
    yield op("PAD", fed(*IMAGE), held(margins))
    yield op("PADV2", fed(*IMAGE), held(margins), held(1.5, np.float32))
    for mode in [0, 1]:
        yield op("MIRROR_PAD", fed(*IMAGE), held(margins), how=options("MirrorPad", mode=mode))
    for name in ["RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"]:
        for choice in [{}, {"alignCorners": True}, {"halfPixelCenters": True}]:
            for size in [[12, 16], [13, 5]]:
                yield op(name, fed(*IMAGE), held(size), how=options(name.title().replace("_", ""), **choice))
    yield op("DEPTH_TO_SPACE", fed(2, 3, 5, 12), how=options("DepthToSpace", blockSize=2))
    yield op("SPACE_TO_DEPTH", fed(*IMAGE), how=options("SpaceToDepth", blockSize=2))
    yield op("SPACE_TO_BATCH_ND", fed(*IMAGE), held([2, 3]), held([[1, 1], [0, 1]]))
    yield op("SPACE_TO_BATCH_ND", fed(2, 7, 3), held([4]), held([[1, 0]]))
    yield op("BATCH_TO_SPACE_ND", fed(12, 3, 2, 4), held([2, 3]), held([[1, 0], [0, 2]]))


def detectors() -> Iterator[Operator]:
    anchors = held(np.hstack([random.random((60, 2)), random.uniform(0.2, 0.5, (60, 2))]), np.float32)
    for regular, least in [(False, -9.0), (False, 2.9), (True, 0.5)]:
        settings = {"max_detections": 12, "max_classes_per_detection": 1, "detections_per_class": 5, "num_classes": 3}
        settings |= {"use_regular_nms": regular}
        scales = {"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 6.0}
        packed = flexbuffers.Dumps({**settings, **scales, "nms_score_threshold": least, "nms_iou_threshold": 0.3})
        yield op(
            "TFLite_Detection_PostProcess", fed(1, 60, 4), fed(1, 60, 4), anchors, how=packed, gives=(np.float32,) * 4
        )
    limits = [held(30), held(0.2, np.float32), held(0.5, np.float32)]
    yield op("NON_MAX_SUPPRESSION_V4", fed(40, 4), fed(40), *limits, gives=(np.int32, np.int32))
    yield op(
        "NON_MAX_SUPPRESSION_V5",
        fed(40, 4),
        fed(40),
        *limits,
        held(0, np.float32),
        gives=(np.int32, np.float32, np.int32),
    )
    layer = op(
        "Convolution2DTransposeBias", fed(1, 6, 8, 4), weights(3, 3, 3, 4), weights(3), how=struct.pack("<3i", 1, 2, 2)
    )
    yield replace(layer, outputs=[result(shape=(1, 12, 16, 3))])


def quantised_layers() -> Iterator[Operator]:
    """Weights of uint8 have a zero point, those of int8 a scale for each channel, and 16-bit layers sums of int64."""
    window = {"strideH": 1, "strideW": 2, "fusedActivationFunction": RELU6}
    for name, shape, axis, how in [
        ("CONV_2D", (21, 3, 3, 20), 0, options("Conv2D", **window)),
        ("CONV_2D", (40, 1, 1, 20), 0, options("Conv2D", **window)),
        ("DEPTHWISE_CONV_2D", (1, 3, 3, 20), 3, options("DepthwiseConv2D", **window, depthMultiplier=1)),
        ("FULLY_CONNECTED", (7, 180), 0, options("FullyConnected")),
    ]:
        for kind, zero, weights_zero, sums in [
            (np.uint8, 120, 149, np.int32),
            (np.int8, -20, 0, np.int32),
            (np.int16, 0, 0, np.int64),
        ]:
            low = 0 if kind == np.uint8 else -127
            scales = [0.001] if weights_zero else list(random.uniform(0.0005, 0.002, shape[axis]))
            filters = random.integers(low, low + 255, shape).astype(np.uint8 if weights_zero else np.int8)
            x = Tensor(random.integers(low, low + 255, (2, 9, 11, 20)).astype(kind), "fed", [0.02], zero)
            bias = Tensor(random.integers(-9000, 9000, shape[axis]).astype(sums), "held", [0.02 * s for s in scales])
            y = Tensor(np.zeros((), kind), "result", [0.03], zero)
            yield Operator(name, [x, Tensor(filters, "held", scales, weights_zero, axis), bias], [y], how)
    x = Tensor(random.integers(-128, 128, IMAGE).astype(np.int8), "fed", [0.02], 5)
    yield Operator("QUANTIZE", [x], [Tensor(np.zeros((), np.uint8), "result", [0.031], 100)])
    yield Operator("QUANTIZE", [fed(*IMAGE)], [replace(x, role="result")])
    yield op("DEQUANTIZE", x)
    yield op("CAST", x)


def control_flow() -> Iterator[tuple[str, Case]]:
    def shaped(kind: Any = np.float32) -> Tensor:
        return result(kind, (3, 20))

    def dense(x: Tensor, y: Tensor) -> Operator:
        return Operator("FULLY_CONNECTED", [x, weights(20, 20), None], [y], options("FullyConnected"))

    def layer() -> Subgraph:
        y = shaped()
        return Subgraph([dense(fed(3, 20), y)], [y])

    for number, condition in enumerate([given([True], bool), given([False], bool), held([False], bool)], 1):
        choice = Operator(
            "IF", [condition, fed(3, 20)], [shaped()], options("If", thenSubgraphIndex=1, elseSubgraphIndex=2)
        )
        yield f"IF-{number}", Case(Subgraph([choice], choice.outputs), layer(), layer())

    count, x, below = given([0]), fed(3, 20), result(bool, (1,))
    test = Subgraph([Operator("LESS", [count, held([4])], [below])], [below], [count, x])
    after, product, squashed = result(np.int32, (1,)), shaped(), shaped()
    steps = [Operator("ADD", [count, held([1])], [after]), dense(x, product), Operator("TANH", [product], [squashed])]
    for number, start in enumerate([given([1]), given([9]), held([2])], 1):
        how = options("While", condSubgraphIndex=1, bodySubgraphIndex=2)
        loop = Operator("WHILE", [start, fed(3, 20)], [result(np.int32, (1,)), shaped()], how)
        yield (
            f"WHILE-{number}",
            Case(Subgraph([loop], loop.outputs), test, Subgraph(steps, [after, squashed], [count, x])),
        )

    how = options("StableHLOComposite", name="odml.example", decompositionSubgraphIndex=1, compositeAttributes=[])
    composite = Operator("STABLEHLO_COMPOSITE", [fed(3, 20)], [shaped()], how)
    yield "STABLEHLO_COMPOSITE-1", Case(Subgraph([composite], composite.outputs), layer())


def after_layer(operator: Operator) -> Subgraph | None:
    """Passes the first image through a pool of one pixel."""
    images = [
        i
        for i, t in enumerate(operator.inputs)
        if t and t.role == "fed" and t.array.ndim == 4 and t.array.dtype == np.float32
    ]
    if not images:
        return None
    inputs = list(operator.inputs)
    image = inputs[images[0]]
    assert image
    pooled = replace(image, role="result")
    inputs[images[0]] = pooled
    pool = Operator(
        "MAX_POOL_2D", [image], [pooled], options("Pool2D", strideH=1, strideW=1, filterHeight=1, filterWidth=1)
    )
    return Subgraph([pool, replace(operator, inputs=inputs)], operator.outputs)


def in_int8(operator: Operator) -> Subgraph:
    def quantise(tensor: Tensor) -> Tensor:
        if tensor.array.dtype != np.float32:
            return tensor
        return Tensor(
            np.clip(np.round(tensor.array / STEP) + ZERO, -128, 127).astype(np.int8), tensor.role, [STEP], ZERO
        )

    outputs = [quantise(tensor) for tensor in operator.outputs]
    return Subgraph(
        [replace(operator, inputs=[tensor and quantise(tensor) for tensor in operator.inputs], outputs=outputs)],
        outputs,
    )


def cases() -> Iterator[tuple[str, Case]]:
    yield from control_flow()
    seen: Counter[str] = Counter()
    for group in [elementwise, layers, reductions, moves, spatial, detectors, quantised_layers]:
        for operator in group():
            seen[operator.name] += 1
            name = f"{operator.name}-{seen[operator.name]}"
            yield name, Case(Subgraph([operator], operator.outputs))
            layered = after_layer(operator)
            if layered:
                yield f"{name}-layered", Case(layered)
            if operator.name in IN_INT8.split():
                yield f"{name}-int8", Case(in_int8(operator))
