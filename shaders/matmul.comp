#version 450
// alpha*A·B + beta*C, one element an invocation. Products with constant weights run as convolutions instead.
#include "common.glsl"

layout(constant_id = 4) const bool HAS_C = false;

layout(push_constant) uniform Product {
    int count, rows, columns, depth;
    int aBatch, aRow, aColumn, bBatch, bRow, bColumn, cRow, cColumn; // strides
    float alpha, beta;
};

INPUT(a, 1, false)
INPUT(b, 2, false)
INPUT(c, 3, false)

void main() {
    int i = invocationIndex();
    if (i >= count) return;

    int batch = i / columns / rows, row = i / columns % rows, column = i % columns;
    int inA = batch * aBatch + row * aRow, inB = batch * bBatch + column * bColumn;
    float sum = 0.0;
    for (int k = 0; k < depth; k++) sum += aAt(inA + k * aColumn) * bAt(inB + k * bRow);
    resultScalars[i] = alpha * sum + (HAS_C ? beta * cAt(row * cRow + column * cColumn) : 0.0);
}
