#version 450
// A·B for operands that are both computed; products with constant weights run as convolutions.
// The walk is over columns, bands of four rows, and the batch. Its third input only counts rows.
#include "common.glsl"
#include "walk.glsl"

SETTING(5) int ROWS = 1;
SETTING(6) int DEPTH = 1;
SETTING(7) int RESULT_ROW = 1; // strides
SETTING(8) int A_ROW = 1;
SETTING(9) int A_DEPTH = 1;
SETTING(10) int B_DEPTH = 1;

WALKED(a, 1)
WALKED(b, 2)

void main() {
    if (invocationIndex() >= placeCount) return;
    Place p = placeOf(invocationIndex());
    ivec4 inA = p.at.y + min(LANES, ROWS - 1 - p.at.w) * A_ROW;
    mat4 sums = mat4(0);
    for (int k = 0; k < DEPTH; k++) sums += outerProduct(bAtPlace(p, k * B_DEPTH), aEach(inA + k * A_DEPTH));
    [[unroll]] for (int row = 0; row < 4; row++) {
        if (p.at.w + row < ROWS) storeAtPlace(p, row * RESULT_ROW, sums[row]);
    }
}
