#version 450
// Nothing but multiplications and additions, to find the most that a device can do.
#include "common.glsl"

SETTING(1) int ROUNDS = 1;

void main() {
    mat4 sums = mat4(float(invocationIndex()));
    for (int round = 0; round < ROUNDS; round++) {
        [[unroll]] for (int i = 0; i < 64; i++) sums[i % 4] = sums[i % 4] * sums[i % 4] + 0.25;
    }
    if (dot(sums * vec4(1), vec4(1)) == -1.0) resultScalars[0] = 0.0; // never, but a compiler cannot tell
}
