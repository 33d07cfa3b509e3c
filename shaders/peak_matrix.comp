#version 450
// Nothing but fp16 matrix products, to find the most that a device can do.
#include "common.glsl"
#define OPERAND float16_t
#define SUM_TYPE float
#include "matrix.glsl"

SETTING(1) int ROUNDS = 1;
SETTING(2) bool VARIES = false; // no two products are alike, or a driver that emulates them could make one serve for all

void main() {
    MatrixA a = MatrixA(OPERAND(workgroupIndex() & 1));
    MatrixB b[4];
    [[unroll]] for (int i = 0; i < 4; i++) b[i] = MatrixB(OPERAND(workgroupIndex() & (VARIES ? 2 << i : 2)));
    MatrixSum sums[4] = {MatrixSum(0.0), MatrixSum(1.0), MatrixSum(2.0), MatrixSum(3.0)};
    for (int round = 0; round < ROUNDS; round++) {
        [[unroll]] for (int i = 0; i < 4; i++) sums[i] = coopMatMulAdd(a, b[i], sums[i]);
        if (VARIES) a = a * OPERAND(0.75);
    }
    MatrixSum all = sums[0] + sums[1] + sums[2] + sums[3];
    float own = 0.0;
    for (int i = 0; i < all.length(); i++) own += all[i];
    if (own == -1.0) resultScalars[0] = 0.0; // never, but a compiler cannot tell
}
