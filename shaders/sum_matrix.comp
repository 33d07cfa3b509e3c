#version 450
// One product of two matrices that hold one number throughout, to show in what precision a driver sums.
#include "common.glsl"
#define OPERAND float16_t
#define SUM_TYPE float
#include "matrix.glsl"

#define element SIZE(0)

void main() {
    MatrixSum sum = coopMatMulAdd(MatrixA(OPERAND(element)), MatrixB(OPERAND(element)), MatrixSum(0.0));
    if (gl_LocalInvocationID.x == 0) resultScalars[0] = sum[0];
}
