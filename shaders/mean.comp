#version 450
// The mean of each row, summed in fp32.
#include "common.glsl"
#include "team.glsl"

layout(constant_id = 5) const bool QUADS = false; // the rows are of channels-last quads
layout(constant_id = 6) const bool HALF = false;

INPUT(x, 1, HALF)

void main() {
    int start = rowStart();
    vec4 sum = vec4(0);
    for (int i = member(); i < extent; i += TEAM) sum += QUADS ? xQuad(start + i * inner) : vec4(xAt(start + i * inner));
    vec4 mean = meet(sum, false) / float(extent);
    if (!hasRow() || member() != 0) return;
    if (QUADS) storeQuad(row(), mean, HALF);
    else resultScalars[row()] = mean.x;
}
