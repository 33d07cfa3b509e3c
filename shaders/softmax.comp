#version 450
// The softmax of each row.
#include "common.glsl"
#include "team.glsl"

INPUT(x, 1, false)

void main() {
    int first = rowStart() + member() * inner, end = rowStart() + extent * inner, step = TEAM * inner;
    float largest = -INFINITY, sum = 0.0;
    for (int i = first; i < end; i += step) largest = max(largest, xAt(i));
    largest = meet(vec4(largest), true).x;
    for (int i = first; i < end; i += step) sum += exp(xAt(i) - largest);
    sum = meet(vec4(sum), false).x;
    if (!hasRow()) return;
    for (int i = first; i < end; i += step) resultScalars[i] = exp(xAt(i) - largest) / sum;
}
