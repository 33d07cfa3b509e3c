#version 450
// ops.Pick. A workgroup of 256 takes one part of one row.
#include "common.glsl"

#define vocabulary SIZE(0)
#define parts SIZE(1)
#define skippedTokens SIZE(2)

INPUT(logit, 1, false)
INPUT(place, 2, false)

uint scramble(uint x) {
    x = (x ^ x >> 16) * 0x85EBCA6Bu;
    x = (x ^ x >> 13) * 0xC2B2AE35u;
    return x ^ x >> 16;
}

// log is not accurate near one, which is where the winners come from, so a series stands in there.
float gumbel(uint random) {
    float draw = (float(random >> 9) + 0.5) / 8388608.0, rest = 1.0 - draw;
    return -log(rest < 0.03 ? rest * (1.0 + rest * (0.5 + rest / 3.0)) : -log(draw));
}

vec2 better(vec2 a, vec2 b) { return b.x > a.x || b.x == a.x && b.y < a.y ? b : a; }

void main() {
    int row = workgroupIndex() / parts, each = (vocabulary + parts - 1) / parts, first = workgroupIndex() % parts * each;
    int thread = int(gl_LocalInvocationID.x), last = min(first + each, vocabulary) - 1;
    vec4 place = placeQuad(skippedTokens + row);
    uint key = scramble(uint(place.w) ^ scramble(uint(max(place.x, 0.0))));
    vec2 best = vec2(-INFINITY, 0);
    for (; first <= last; first += 4 * 256) {
        float scores[4];
        [[unroll]] for (int i = 0; i < 4; i++) scores[i] = logitAt(row * vocabulary + min(first + i * 256 + thread, last));
        [[unroll]] for (int i = 0; i < 4; i++) {
            int token = min(first + i * 256 + thread, last);
            if (place.z > 0.0) scores[i] += place.z * gumbel(scramble(key + scramble(uint(token))));
            best = better(best, vec2(scores[i], token));
        }
    }
    [[unroll]] for (int few = 16; few > 0; few /= 16) {
        if (thread < 16 * few) scratch[thread].xy = floatBitsToUint(best);
        barrier();
        if (thread < few) {
            [[unroll]] for (int i = 1; i < 16; i++) best = better(best, uintBitsToFloat(scratch[thread + i * few].xy));
        }
    }
    if (thread == 0) {
        resultScalars[2 * workgroupIndex()] = best.x;
        resultScalars[2 * workgroupIndex() + 1] = best.y;
    }
}
