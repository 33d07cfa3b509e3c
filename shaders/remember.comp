#version 450
// What ops.QKV does after its projection, or ops.Rotary or ops.Store alone. A workgroup takes a few whole heads, and an invocation one quad.
#include "common.glsl"
#include "rotary.glsl"

SETTING(1) int HEAD_WIDTH = 8;
SETTING(2) int INT8_GROUP = 0; // zero for fp16
SETTING(3) bool HALVES = false;
SETTING(4) bool NORMS = false;
SETTING(5) float EPSILON = 0.0;
SETTING(6) bool ROTATES = true;
SETTING(7) bool POSITIONED = false; // rows have four positions, and are not rotated by their place
// The first pair that goes by each position after the first.
SETTING(8) int SECOND_START = 0;
SETTING(9) int THIRD_START = 0;
SETTING(10) int FOURTH_START = 0;

#define heads SIZE(0)
#define cacheHeads SIZE(1)
#define context SIZE(2)
#define scalesAt SIZE(3)
#define tokens SIZE(4)

const int QUADS = HEAD_WIDTH / 4;

INPUT(x, 1, false)
INPUT(place, 2, false)
INPUT(list, 3, false) // the frequencies, the queries' gain and the keys'
INPUT(position, 4, false)
layout(binding = 5) writeonly buffer CacheBlock1 { uint cacheWords[]; };
layout(binding = 5) writeonly buffer CacheBlock2 { uvec2 cachePairs[]; };

// Shares a number between invocations, and gives the sum and the largest of each run of them.
vec2 among(int run, float own) {
    barrier();
    scratch[gl_LocalInvocationID.x].x = floatBitsToUint(own);
    barrier();
    vec2 met = vec2(0, 1e-30);
    for (int i = 0; i < run; i++) {
        float theirs = uintBitsToFloat(scratch[gl_LocalInvocationID.x / run * run + i].x);
        met = vec2(met.x + theirs, max(met.y, theirs));
    }
    return met;
}

float positionOf(int pair, vec4 positions) {
    if (!POSITIONED || pair < SECOND_START) return positions.x;
    return pair < THIRD_START ? positions.y : pair < FOURTH_START ? positions.z : positions.w;
}

vec4 rotated(vec4 own, vec4 opposite, int quad, vec4 positions) {
    if (!HALVES) opposite = own.yxwz;
    vec4 signs = HALVES ? vec4(quad < QUADS / 2 ? -1 : 1) : vec4(-1, 1, -1, 1);
    ivec4 pairs = HALVES ? quad % (QUADS / 2) * 4 + LANES : 2 * quad + LANES / 2;
    vec4 frequencies = listEach(pairs);
    [[unroll]] for (int i = 0; i < 4; i++) {
        own[i] = dot(turned(positionOf(pairs[i], positions), frequencies[i]), vec2(own[i], signs[i] * opposite[i]));
    }
    return own;
}

void main() {
    int allHeads = heads + 2 * cacheHeads, quad = invocationIndex() % QUADS, facing = (quad + QUADS / 2) % QUADS;
    int item = min(invocationIndex() / QUADS, tokens * allHeads - 1), token = item / allHeads, head = item % allHeads;
    bool isQuery = head < heads, isValue = head >= heads + cacheHeads;
    vec2 place = placeQuad(token).xy;
    vec4 y = xQuad(item * QUADS + quad), opposite = HALVES ? xQuad(item * QUADS + facing) : vec4(0);
    if (NORMS) {
        float scale = 1.0 / sqrt(among(QUADS, dot(y, y)).x / float(HEAD_WIDTH) + EPSILON);
        int gainAt = QUADS / 2 + (isQuery ? 0 : QUADS);
        if (!isValue) y *= scale * listQuad(gainAt + quad);
        opposite *= scale * listQuad(gainAt + facing);
    }
    if (ROTATES && !isValue) y = rotated(y, opposite, quad, POSITIONED ? positionQuad(token) : place.xxxx);
    // A NaN makes its group's scale infinite, so that it is read back as a NaN and not as zero.
    vec4 sizes = mix(abs(y), vec4(INFINITY), isnan(y));
    float largest = INT8_GROUP == 0 ? 1.0 : among(max(INT8_GROUP / 4, 1), max(max(sizes.x, sizes.y), max(sizes.z, sizes.w))).y;

    if (invocationIndex() / QUADS != item || place.x < 0.0) return;
    if (isQuery) {
        resultFloats[(token * heads + head) * QUADS + quad] = y;
        return;
    }
    int line = ((int(place.y) * cacheHeads + (head - heads) % max(cacheHeads, 1)) * 2 + int(isValue)) * context + int(place.x), at = line * QUADS + quad;
    if (INT8_GROUP == 0) {
        cachePairs[at] = packOrSpoil(y);
        return;
    }
    cacheWords[at] = packSnorm4x8(y / largest);
    if (at % max(INT8_GROUP / 4, 1) == 0) cacheWords[scalesAt + at / max(INT8_GROUP / 4, 1)] = floatBitsToUint(largest / 127.0);
}
