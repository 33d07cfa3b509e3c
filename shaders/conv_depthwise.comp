#version 450
// Convolution in which each channel has its own filter. The weights have a row for each tap.
#include "conv.glsl"

void main() {
    int pixel = invocationIndex() / outQuads, quad = invocationIndex() % outQuads;
    if (pixel >= outPixels) return;

    Origin origin = originOf(pixel);
    vec4 sum = addend(pixel, quad);
    for (int y = 0; y < WINDOW_HEIGHT; y++) {
        for (int x = 0; x < WINDOW_WIDTH; x++) {
            // Loading without a branch lets all the taps' loads be in flight at once.
            int under = quadUnder(origin, y, x);
            vec4 seen = mix(imageQuad(max(under, 0) + quad), vec4(0), bvec4(under < 0));
            sum += seen * weightQuad((y * WINDOW_WIDTH + x) * outQuads + quad);
        }
    }
    finish(pixel, quad, sum);
}
