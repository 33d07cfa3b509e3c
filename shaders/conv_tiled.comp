#version 450
// Convolution for any device: each invocation keeps a small tile of the result in registers.
#include "conv.glsl"

layout(constant_id = 14) const int TILE_PIXELS = 4;
layout(constant_id = 15) const int TILE_QUADS = 1; // divides outQuads

void main() {
    int across = outQuads / TILE_QUADS;
    int firstPixel = invocationIndex() / across * TILE_PIXELS, firstQuad = invocationIndex() % across * TILE_QUADS;
    if (firstPixel >= outPixels) return;

    Origin origins[TILE_PIXELS];
    vec4 sums[TILE_PIXELS * TILE_QUADS];
    [[unroll]] for (int p = 0; p < TILE_PIXELS; p++) {
        int pixel = min(firstPixel + p, outPixels - 1);
        origins[p] = originOf(pixel);
        [[unroll]] for (int q = 0; q < TILE_QUADS; q++) sums[p * TILE_QUADS + q] = addend(pixel, firstQuad + q);
    }

    int row = firstQuad;
    [[dont_unroll]] for (int tap = 0; tap < WINDOW_HEIGHT * WINDOW_WIDTH; tap++) {
        int under[TILE_PIXELS];
        [[unroll]] for (int p = 0; p < TILE_PIXELS; p++) under[p] = quadUnder(origins[p], tap / WINDOW_WIDTH, tap % WINDOW_WIDTH);

        for (int c = 0; c < inQuads; c++, row += 4 * outQuads) {
            vec4 seen[TILE_PIXELS];
            [[unroll]] for (int p = 0; p < TILE_PIXELS; p++) {
                seen[p] = mix(imageQuad(max(under[p], 0) + c), vec4(0), bvec4(under[p] < 0));
            }
            [[unroll]] for (int q = 0; q < TILE_QUADS; q++) {
                mat4 w = mat4(weightQuad(row + q), weightQuad(row + q + outQuads),
                              weightQuad(row + q + 2 * outQuads), weightQuad(row + q + 3 * outQuads));
                [[unroll]] for (int p = 0; p < TILE_PIXELS; p++) {
                    [[unroll]] for (int i = 0; i < 4; i++) sums[p * TILE_QUADS + q] += w[i] * seen[p][i];
                }
            }
        }
    }

    [[unroll]] for (int p = 0; p < TILE_PIXELS; p++) {
        if (firstPixel + p >= outPixels) continue;
        [[unroll]] for (int q = 0; q < TILE_QUADS; q++) finish(firstPixel + p, firstQuad + q, sums[p * TILE_QUADS + q]);
    }
}
