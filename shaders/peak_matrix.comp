#version 450
// Nothing but fp16 matrix products, to find the most that a device can do.
#include "common.glsl"
#define OPERAND float16_t
#define SUM_TYPE float
#include "matrix.glsl"

SETTING(1) int ROUNDS = 1;
SETTING(2) bool VARIES = false; // no two elements or products are alike, or a driver that emulates them could make one serve for all

OPERAND unlike(int n) { return OPERAND(float(int(gl_LocalInvocationID.x) + n) / 512.0); }

void main() {
    MatrixA a = MatrixA(OPERAND(workgroupIndex() & 1));
    MatrixB b[4];
    [[unroll]] for (int i = 0; i < 4; i++) b[i] = MatrixB(OPERAND(workgroupIndex() & 2));
    if (VARIES) {
        for (int e = 0; e < a.length(); e++) a[e] = unlike(e);
        [[unroll]] for (int i = 0; i < 4; i++) {
            for (int e = 0; e < b[i].length(); e++) b[i][e] = unlike(64 * (i + 1) + e);
        }
    }
    MatrixSum sums[4] = {MatrixSum(0.0), MatrixSum(1.0), MatrixSum(2.0), MatrixSum(3.0)};
    for (int round = 0; round < ROUNDS; round++) {
        [[unroll]] for (int i = 0; i < 4; i++) sums[i] = coopMatMulAdd(a, b[i], sums[i]);
        if (VARIES) a = a * OPERAND(0.99);
    }
    MatrixSum all = sums[0] + sums[1] + sums[2] + sums[3];
    float own = 0.0;
    for (int i = 0; i < all.length(); i++) own += all[i];
    if (own == -1.0) resultScalars[0] = 0.0; // never, but a compiler cannot tell
}
