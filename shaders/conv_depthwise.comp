#version 450
// Convolution in which each channel has its own filter. The weights have a row for each tap.
#include "conv.glsl"

void main() {
    int pixel = int(uint(invocationIndex()) / uint(outQuads)), quad = int(uint(invocationIndex()) % uint(outQuads));
    if (pixel >= outPixels) return;

    Origin origin = originOf(pixel);
    vec4 sum = vec4(0);
    for (int y = 0; y < WINDOW_HEIGHT; y++) {
        for (int x = 0; x < WINDOW_WIDTH; x++) {
            sum += seenAt(quadUnder(origin, y, x), quad, vec4(0)) * weightQuad((y * WINDOW_WIDTH + x) * outQuads + quad);
        }
    }
    finish(pixel, quad, sum);
}
