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

vec4 residualOf(int pixel, int quad) { return USES(RESIDUAL) ? residualQuad(residualStart + pixel * residualPitch + quad) : vec4(0); }

void finish(int pixel, int quad, vec4 sum) { storePixel(pixel, quad, epilogue(sum + biasQuad(quad), residualOf(pixel, quad))); }
