"""Recipes for the operators that have bodies, which are written in ONNX's own text."""

import numpy as np
import onnx
from recipes import Node, Recipe, ints
from values import Draw


def body(text: str) -> onnx.GraphProto:
    return onnx.parser.parse_graph(text)


def branches(d: Draw) -> list[Node]:
    """An If has no operands of its own, so its branches draw on constants, and on the condition that they capture."""
    first, second = (", ".join(map(str, d(4))) for _ in range(2))
    then = body(f"then () => (float[4] a) <float[4] w = {{{first}}}> {{ a = Relu(w) }}")
    inner = f"""
        then_branch = yes () => (float[2, 2] c) {{ c = Constant <value = float[2, 2] {{{first}}}> () }},
        else_branch = no () => (float[2, 2] e) {{ e = Neg(v) }}"""
    otherwise = body(f"otherwise () => (float[2, 2] b) <float[2, 2] v = {{{second}}}> {{ b = If (x0) <{inner}> }}")
    return [Node([np.array(holds)], {"then_branch": then, "else_branch": otherwise}) for holds in (True, False)]


# Each takes the iteration, a condition and two carried values, and may capture x3, which is the second as it was given.
LOOP_PORTS = (
    "(int64 i, bool on, float[?, ?] a, float[?, ?] b) => (bool more, float[?, ?] p, float[?, ?] q, float[?, ?] s)"
)
LOOP_BODIES = {
    "swaps what it carries": "more = Identity(on) p = Tanh(b) q = Identity(a) s = Add(a, x3)",
    "ends by its values": """
        one = Constant <value = float {1}> () most = Constant <value = float {9}> ()
        p = Add(a, one) q = Identity(b) s = Abs(p) top = ReduceMax <keepdims = 0> (p) more = Less(top, most)""",
    "grows, and slices by the iteration": """
        three = Constant <value = int64 {3}> () one = Constant <value = int64[1] {1}> ()
        at = Mod(i, three) start = Reshape(at, one) end = Add(start, one) s = Slice(x3, start, end)
        row = Gather(x3, at) q = Add(b, row) p = Concat <axis = 0> (a, s) more = Identity(on)""",
    "has a branch and a loop within": """
        two = Constant <value = int64 {2}> () odd = Mod(i, two) flag = Cast <to = 9> (odd)
        p = If (flag) <
            then_branch = yes () => (float[?, ?] t) { t = Sin(a) },
            else_branch = no () => (float[?, ?] e) { e = Sub(a, x3) }>
        q = Loop (odd, on, b) <body = inner (int64 j, bool go, float[?, ?] u) => (bool still, float[?, ?] w) {
            still = Identity(go) w = Add(u, x3) }>
        s = Identity(q) more = Identity(on)""",
}


def loops(d: Draw) -> list[Node]:
    nodes = []
    for name, text in LOOP_BODIES.items():
        attributes = {"body": body(f"body {LOOP_PORTS} {{ {text} }}")}
        for trips in (4, 40, None) if name == "ends by its values" else (4, 40):
            count = None if trips is None else np.array(trips)
            nodes.append(Node([count, np.array(True), d(3, 5), d(3, 5)], attributes, 3))
    known = body("""body (int64 i, bool on, float[3, 5] a) => (bool more, float[3, 5] p, float[3, 5] s) {
        more = Identity(on) p = Neg(a) s = Abs(a) }""")
    listed = body("""body (int64[1] i, bool on, float[3, 5] a) => (bool more, float[3, 5] p, float[1] s) {
        more = Identity(on) p = Neg(a) s = Cast <to = 1> (i) }""")
    nodes.append(Node([np.array(40), np.array(True), d(3, 5)], {"body": listed}, 2))
    for count, holds in (np.array(0), True), (np.array(3), False):
        nodes.append(Node([count, np.array(holds), d(3, 5)], {"body": known}, 2))
    return nodes


def scans(d: Draw) -> list[Node]:
    step = body("""step (float[4] sum, float[4] x, float[4] y) => (float[4] next, float[4] a, float[4] b) {
        scaled = Mul(x, x0) more = Add(sum, scaled) next = Tanh(more) a = Identity(next) b = Sub(y, sum) }""")
    plain = {"body": step, "num_scan_inputs": 2}
    turned = plain | {"scan_input_axes": [0, -1], "scan_input_directions": [1, 0]}
    turned |= {"scan_output_axes": [1, 0], "scan_output_directions": [0, 1]}
    nodes = []
    for length in (1, 3, 50):
        nodes.append(Node([d(4), d(length, 4), d(length, 4)], plain, 3))
        nodes.append(Node([d(4), d(length, 4), d(4, length)], turned, 3))
    return nodes


def noise(like: bool, **attributes: float) -> Recipe:
    """No two generators draw alike, so these have no spread. The engine's own tests look at the distributions."""

    def nodes(d: Draw) -> list[Node]:
        return [Node([d(3, 5)], attributes)] if like else [Node([], {"shape": ints(3, 5), **attributes})]

    return Recipe("each", nodes, opset=21, runtime_only=True)


CONTROL = {
    "If": Recipe("exact", branches, runtime_only=True),
    "Loop": Recipe("whole", loops, runtime_only=True),
    "Scan": Recipe("whole", scans, runtime_only=True),
    "RandomNormal": noise(False, mean=2.5, scale=1e-9),
    "RandomNormalLike": noise(True, mean=2.5, scale=1e-9),
    "RandomUniform": noise(False, low=-4.0, high=-3.999999),
    "RandomUniformLike": noise(True, low=-4.0, high=-3.999999),
}
