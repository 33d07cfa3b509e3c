#version 450
// Convolution for any device: each invocation keeps a small tile of the result in registers.
// Small feature maps have too few tiles to keep a GPU busy, so a team can share the depth of one.
#define MARKS_AT_END
#include "conv.glsl"

SETTING(13) int TILE_PIXELS = 4;
SETTING(14) int TILE_QUADS = 1; // divides outQuads
SETTING(15) int TEAM = 1;       // divides the workgroup's size
SETTING(16) int UNROLL = 1;     // divides each member's share of inQuads

const int TILE = TILE_PIXELS * TILE_QUADS;
vec4 sums[TILE];

void accumulate(int under[TILE_PIXELS], int inQuad, int firstWeight, int across) {
    vec4 seen[TILE_PIXELS];
    [[unroll]] for (int p = 0; p < TILE_PIXELS; p++) seen[p] = seenAt(under[p], inQuad, vec4(0));
    [[unroll]] for (int q = 0; q < TILE_QUADS; q++) {
        [[unroll]] for (int i = 0; i < 4; i++) {
            vec4 w = weightQuad(firstWeight + q * across + i * outQuads);
            [[unroll]] for (int p = 0; p < TILE_PIXELS; p++) sums[p * TILE_QUADS + q] += w * seen[p][i];
        }
    }
}

void main() {
    int seats = int(gl_WorkGroupSize.x) / TEAM, seat = int(gl_LocalInvocationID.x) % seats, member = int(gl_LocalInvocationID.x) / seats;
    int across = outQuads / TILE_QUADS; // an invocation's quads are this far apart, so that neighbours load neighbouring weights
    uint tile = uint(workgroupIndex() * seats + seat);
    int firstPixel = int(tile / uint(across)) * TILE_PIXELS, firstQuad = int(tile % uint(across));
    if (TEAM == 1 && firstPixel >= outPixels) return;

    Origin origins[TILE_PIXELS];
    [[unroll]] for (int p = 0; p < TILE_PIXELS; p++) origins[p] = originOf(min(firstPixel + p, outPixels - 1));
    [[unroll]] for (int i = 0; i < TILE; i++) sums[i] = vec4(0);

    [[dont_unroll]] for (int tap = 0; tap < WINDOW_HEIGHT * WINDOW_WIDTH; tap++) {
        int under[TILE_PIXELS];
        [[unroll]] for (int p = 0; p < TILE_PIXELS; p++) under[p] = quadUnder(origins[p], tap / WINDOW_WIDTH, tap % WINDOW_WIDTH);
        [[dont_unroll]] for (int first = member * UNROLL; first < inQuads; first += TEAM * UNROLL) {
            [[unroll]] for (int i = 0; i < UNROLL; i++) accumulate(under, first + i, (tap * inQuads + first + i) * 4 * outQuads + firstQuad, across);
        }
    }

    if (TEAM == 1) {
        [[unroll]] for (int i = 0; i < TILE; i++) {
            if (firstPixel + i / TILE_QUADS < outPixels) finish(firstPixel + i / TILE_QUADS, firstQuad + i % TILE_QUADS * across, sums[i]);
        }
        markRange();
        return;
    }
    [[unroll]] for (int i = 0; i < TILE; i++) scratch[(i * TEAM + member) * seats + seat] = floatBitsToUint(sums[i]);
    barrier();
    for (int i = member; i < TILE; i += TEAM) {
        vec4 sum = vec4(0);
        [[unroll]] for (int m = 0; m < TEAM; m++) sum += uintBitsToFloat(scratch[(i * TEAM + m) * seats + seat]);
        if (firstPixel + i / TILE_QUADS < outPixels) finish(firstPixel + i / TILE_QUADS, firstQuad + i % TILE_QUADS * across, sum);
    }
    markRange();
}
