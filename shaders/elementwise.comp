#version 450
// result = activation(a operation b), with each tensor walked by its own strides.
// With no operation it also copies: transposes, slices, joins and changes of layout.
#include "common.glsl"
#include "activation.glsl"

const int COPY = 0, ADD = 1, SUB = 2, MUL = 3, DIV = 4; // as ops.Binary

layout(constant_id = 4) const int OPERATION = COPY;
layout(constant_id = 5) const int RANK = 1;
layout(constant_id = 6) const bool QUADS = false; // axis 0 is a channels-last result's, taken four at a time
layout(constant_id = 7) const bool RESULT_HALF = false;
layout(constant_id = 8) const bool A_HALF = false;
layout(constant_id = 9) const bool B_HALF = false;

layout(push_constant) uniform Walk {
    ivec4 axes[6]; // innermost first: size, then the strides of the result, a and b
    ivec3 start;
    int count;
    int channels; // the lanes beyond these are padding, and become zero
};

INPUT(a, 1, A_HALF)
INPUT(b, 2, B_HALF)

float combine(ivec3 at) {
    if (OPERATION == ADD) return aAt(at.y) + bAt(at.z);
    if (OPERATION == SUB) return aAt(at.y) - bAt(at.z);
    if (OPERATION == MUL) return aAt(at.y) * bAt(at.z);
    if (OPERATION == DIV) return aAt(at.y) / bAt(at.z);
    return aAt(at.y);
}

void main() {
    uint rest = invocationIndex();
    if (rest >= count) return;

    int channel = int(rest % axes[0].x) * (QUADS ? 4 : 1);
    ivec3 at = start + channel * axes[0].yzw;
    [[unroll]] for (int axis = 1; axis < RANK; axis++) {
        rest /= axes[axis - 1].x;
        at += int(rest % axes[axis].x) * axes[axis].yzw;
    }

    if (!QUADS) {
        resultScalars[at.x] = activate(vec4(combine(at))).x;
        return;
    }
    vec4 v = vec4(0);
    [[unroll]] for (int lane = 0; lane < 4; lane++) {
        if (channel + lane < channels) v[lane] = combine(at + lane * axes[0].yzw);
    }
    storeQuad(at.x >> 2, activate(v), RESULT_HALF);
}
