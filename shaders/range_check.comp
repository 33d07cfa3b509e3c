#version 450
// Sets the result if any row that range.glsl marked was out of fp16's range, and clears the marks for the next run.
#include "common.glsl"

#define rowCount SIZE(0)
layout(binding = 1) buffer MarkBlock { uvec4 rows[]; };

void main() {
    int row = invocationIndex();
    if (row >= rowCount) return;
    uvec4 marks = rows[row];
    rows[row] = uvec4(0);
    bool onlyTiny = marks[MARK_TINY] != 0u && marks[MARK_ORDINARY] == 0u;
    if (onlyTiny || marks[MARK_HUGE] != 0u) resultBytes[0] = 1u;
}
