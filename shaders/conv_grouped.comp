#version 450
// Convolution in groups of any size. The weights have a row for each tap and input channel of one group.
#include "conv.glsl"

layout(constant_id = 14) const int GROUPS = 1;
layout(constant_id = 15) const int GROUP_INPUTS = 1;
layout(constant_id = 16) const int GROUP_OUTPUTS = 1;

void main() {
    int pixel = invocationIndex() / outQuads, quad = invocationIndex() % outQuads;
    if (pixel >= outPixels) return;

    Origin origin = originOf(pixel);
    ivec4 firstInput = min((quad * 4 + ivec4(0, 1, 2, 3)) / GROUP_OUTPUTS, GROUPS - 1) * GROUP_INPUTS;
    vec4 sum = addend(pixel, quad);
    for (int tap = 0; tap < WINDOW_HEIGHT * WINDOW_WIDTH; tap++) {
        int under = quadUnder(origin, tap / WINDOW_WIDTH, tap % WINDOW_WIDTH);
        if (under < 0) continue;
        for (int c = 0; c < GROUP_INPUTS; c++) {
            ivec4 at = under * 4 + firstInput + c;
            vec4 seen = vec4(imageAt(at.x), imageAt(at.y), imageAt(at.z), imageAt(at.w));
            sum += seen * weightQuad((tap * GROUP_INPUTS + c) * outQuads + quad);
        }
    }
    finish(pixel, quad, sum);
}
