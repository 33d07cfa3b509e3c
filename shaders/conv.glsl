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

// Loading and unpacking are apart, so that a kernel need not wait for the load until it wants the numbers.
uvec4 loadResidual(int pixel, int quad) {
    int at = residualStart + pixel * residualPitch + quad;
    if (!USES(RESIDUAL)) return uvec4(0);
    if (RESIDUAL_STEP != 0.0) return uvec4(residualWords[at]);
    if (RESIDUAL_HALF) return residualHalves[at].xyxy;
    return residualWide[at];
}

vec4 unpackResidual(uvec4 bits) {
    // Each byte becomes the low bits of a float of 2^23, which is quicker than converting it.
    uvec4 offset = ((bits ^ 0x80808080u) >> uvec4(8 * LANES) & 0xFFu) | 0x4B000000u;
    precise vec4 whole = uintBitsToFloat(offset) - (8388736.0 + float(RESIDUAL_ZERO));
    if (RESIDUAL_STEP != 0.0) return RESIDUAL_STEP * whole;
    return RESIDUAL_HALF ? unpackQuad(bits.xy) : uintBitsToFloat(bits);
}

void finish(int pixel, int quad, vec4 sum) { storePixel(pixel, quad, epilogue(sum + biasQuad(quad), unpackResidual(loadResidual(pixel, quad)))); }
