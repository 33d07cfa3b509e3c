#version 450
// LayerNorm and RMSNorm of each row. The statistics are in fp32, since squares soon overflow fp16.
#include "common.glsl"
#include "team.glsl"

SETTING(1) bool HALF = false;
SETTING(2) bool CENTRED = false;
SETTING(3) float EPSILON = 0.0;

// All but the first two count quads.
#define rows SIZE(0)
#define rowLength SIZE(1)
#define paddedQuads SIZE(2)
#define inStart SIZE(3)
#define inPitch SIZE(4)
#define outStart SIZE(5)
#define outPitch SIZE(6)

INPUT(x, 1, HALF)
INPUT(scale, 2, false)
INPUT(shift, 3, false)

vec4 deviation(int row, int quad, float mean) {
    return mix(vec4(0), xQuad(inStart + row * inPitch + quad) - mean, lessThan(4 * quad + LANES, ivec4(rowLength)));
}

float average(vec4 own) { return meet(SUM, vec4(dot(own, vec4(1)))).x / float(rowLength); }

void main() {
    int row = min(teamsRow(), rows - 1);
    vec4 sum = vec4(0), squares = vec4(0);
    for (int q = member(); CENTRED && q < paddedQuads; q += TEAM) sum += deviation(row, q, 0.0);
    float mean = CENTRED ? average(sum) : 0.0;
    for (int q = member(); q < paddedQuads; q += TEAM) squares += deviation(row, q, mean) * deviation(row, q, mean);
    float gain = 1.0 / sqrt(average(squares) + EPSILON);
    if (teamsRow() >= rows) return;
    for (int q = member(); q < paddedQuads; q += TEAM) {
        storeQuad(outStart + row * outPitch + q, deviation(row, q, mean) * gain * scaleQuad(q) + shiftQuad(q), rowLength - 4 * q);
    }
}
