#version 450
// Nothing but multiplications and additions, to find the most that a device can do.
#include "common.glsl"

SETTING(1) int ROUNDS = 1;

void main() {
    // All sixteen differ, or a compiler would work out one and copy it.
    mat4 sums;
    [[unroll]] for (int i = 0; i < 4; i++) sums[i] = 1.0 / vec4(invocationIndex() + 4 * i + LANES + 2);
    for (int round = 0; round < ROUNDS; round++) {
        [[unroll]] for (int i = 0; i < 64; i++) sums[i % 4] = sums[i % 4] * sums[i % 4] + 0.25;
    }
    // Never, but a compiler cannot tell, as it could of a constant below zero.
    if (dot(sums * vec4(1), vec4(1)) == float(-1 - firstWorkgroup)) resultScalars[0] = 0.0;
}
