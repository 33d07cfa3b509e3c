#version 450
// ops.Norm, and the norm or the mere rounding that precedes a projection on matrix units. A workgroup takes a token.
#define MARKS_AT_END
#include "common.glsl"
#include "team.glsl"

SETTING(1) bool NORMS = false;
SETTING(2) bool ADDS = false;
SETTING(3) float EPSILON = 0.0;

#define quads SIZE(0)

INPUT(x, 1, false)
INPUT(gain, 2, false)
INPUT(other, 3, false)

void main() {
    int start = workgroupIndex() * quads;
    float scale = 1.0;
    if (NORMS) {
        vec4 squares = vec4(0);
        for (int q = member(); q < quads; q += TEAM) squares += xQuad(start + q) * xQuad(start + q);
        scale = 1.0 / sqrt(dot(meet(SUM, squares), vec4(1)) / float(4 * quads) + EPSILON);
    }
    for (int q = member(); q < quads; q += TEAM) {
        vec4 y = xQuad(start + q);
        if (NORMS) y *= scale * gainQuad(q);
        if (ADDS) y += otherQuad(start + q);
        storeQuad(start + q, RESULT_HALF ? clamp(y, -65504.0, 65504.0) : y, 4);
    }
    markRange();
}
