// What the convolutions share. Weights are a matrix with a row for each tap and
// input channel, and a column for each output channel.
#include "common.glsl"
#include "epilogue.glsl"
#include "window.glsl"

SETTING(12) bool RESIDUAL_HALF = false;
#define residualStart SIZE(12)
#define residualPitch SIZE(13)

INPUT(weight, 2, HALF)
INPUT(bias, 3, false)
INPUT(residual, 4, RESIDUAL_HALF)

// With a step, the residual is int8.
layout(constant_id = 62) const float RESIDUAL_STEP = 0.0;
layout(constant_id = 63) const int RESIDUAL_ZERO = 0;

vec4 residualOf(int pixel, int quad) {
    int at = residualStart + pixel * residualPitch + quad;
    if (!USES(RESIDUAL)) return vec4(0);
    if (RESIDUAL_STEP == 0.0) return residualQuad(at);
    return RESIDUAL_STEP * vec4(((ivec4(residualWords[at]) << (24 - 8 * LANES)) >> 24) - RESIDUAL_ZERO);
}

void finish(int pixel, int quad, vec4 sum) { storePixel(pixel, quad, epilogue(sum + biasQuad(quad), residualOf(pixel, quad))); }
