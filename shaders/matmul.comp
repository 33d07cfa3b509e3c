#version 450
// A·B for operands that are both computed; products with constant weights run as convolutions.
// The walk is over columns, bands of four rows, and the batch. Its third input only counts rows, up to zero.
#include "common.glsl"
#include "walk.glsl"

#define DEPTH OWN_SIZE_0
#define RESULT_ROW OWN_SIZE_1 // strides
#define A_ROW OWN_SIZE_2
#define A_DEPTH OWN_SIZE_3
#define B_DEPTH OWN_SIZE_4

WALKED(a, 1)
WALKED(b, 2)

void main() {
    if (invocationIndex() >= placeCount) return;
    Place p = placeOf(invocationIndex());
    ivec4 inA = p.at.y + min(LANES, -1 - p.at.w) * A_ROW;
    mat4 sums = mat4(0);
    for (int k = 0; k < DEPTH; k++) sums += outerProduct(bAtPlace(p, k * B_DEPTH), aEach(inA + k * A_DEPTH));
    [[unroll]] for (int row = 0; row < 4; row++) {
        if (p.at.w + row < 0) storeAtPlace(p, row * RESULT_ROW, sums[row]);
    }
}
