// What the convolutions share. Weights are a matrix with a row for each tap and
// input channel, and a column for each output channel.
#include "common.glsl"
#include "activation.glsl"
#include "window.glsl"

layout(constant_id = 13) const bool HAS_RESIDUAL = false;

INPUT(image, 1, HALF)
INPUT(weight, 2, HALF)
INPUT(bias, 3, false)
INPUT(residual, 4, HALF)

// Returns what is added to the convolution at one output quad.
vec4 addend(int pixel, int quad) {
    if (HAS_RESIDUAL) return biasQuad(quad) + residualQuad(pixel * outQuads + quad);
    return biasQuad(quad);
}

void finish(int pixel, int quad, vec4 sum) { storeQuad(pixel * outQuads + quad, activate(sum), HALF); }
