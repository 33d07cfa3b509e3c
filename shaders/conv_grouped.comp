#version 450
// Convolution in groups of any size. The weights have a row for each tap and input channel of one group.
#include "conv.glsl"

SETTING(13) int GROUPS = 1;
SETTING(14) int GROUP_INPUTS = 1;
SETTING(15) int GROUP_OUTPUTS = 1;

void main() {
    int pixel = invocationIndex() / outQuads, quad = invocationIndex() % outQuads;
    if (pixel >= outPixels) return;

    Origin origin = originOf(pixel);
    ivec4 firstInput = min((quad * 4 + LANES) / GROUP_OUTPUTS, GROUPS - 1) * GROUP_INPUTS;
    vec4 sum = vec4(0);
    for (int tap = 0; tap < WINDOW_HEIGHT * WINDOW_WIDTH; tap++) {
        int under = quadUnder(origin, tap / WINDOW_WIDTH, tap % WINDOW_WIDTH);
        if (under < 0) continue;
        for (int c = 0; c < GROUP_INPUTS; c++) {
            sum += imageEach(under * 4 + firstInput + c) * weightQuad((tap * GROUP_INPUTS + c) * outQuads + quad);
        }
    }
    finish(pixel, quad, sum);
}
