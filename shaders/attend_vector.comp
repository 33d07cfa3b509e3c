#version 450
// Cached ops.Attention for a few tokens. A workgroup takes one head of one token, over the whole cache or one split of it.
//
// A group of invocations shares each position, eight elements apiece, and keeps its own running softmax.
// The groups' states are merged at the end. A second dispatch merges the splits' in the same way.
#include "common.glsl"
#include "cache.glsl"

SETTING(3) int GROUPS = 8; // a multiple of 8
SETTING(4) int SPLITS = 1; // at most GROUPS
SETTING(5) bool MERGES = false; // the first input is the splits' states
SETTING(6) bool COMPACT = false; // for a GPU with few registers: it holds one key or value at a time

struct State {
    vec4 low, high; // the weighted values
    vec2 softmax;   // the largest score, and the weights' total
};

int group, octet;

void addValue(inout State s, float weight, uvec4 value) {
    s.low += weight * quadOf(value, 0);
    s.high += weight * quadOf(value, 1);
}

State attend(int item, int split) {
    State s = State(vec4(0), vec4(0), vec2(MASKED, 0));
    vec2 place = placeQuad(item / heads).xy;
    vec4 queryLow = queryQuad(2 * (item * OCTETS + octet)) * scoreScale, queryHigh = queryQuad(2 * (item * OCTETS + octet) + 1) * scoreScale;
    int end = int(place.x) + 1, first = max(end - window, 0), each = (end - first + SPLITS - 1) / SPLITS, line = firstLine(int(place.y), item % heads);
    first += split * each;
    end = min(end, first + each);
    for (; first < end; first += 4 * GROUPS) {
        ivec4 positions = first + group + GROUPS * LANES;
        uvec4 keys[4], values[4];
        vec4 scores = vec4(0);
        if (COMPACT) {
            [[dont_unroll]] for (int i = 0; i < 4; i++) {
                uvec4 key = fetchOctet(line + min(positions.x + i * GROUPS, end - 1), octet);
                scores = vec4(scores.yzw, dot(quadOf(key, 0), queryLow) + dot(quadOf(key, 1), queryHigh));
            }
        } else {
            [[unroll]] for (int i = 0; i < 4; i++) keys[i] = fetchOctet(line + min(positions[i], end - 1), octet);
            [[unroll]] for (int i = 0; i < 4; i++) values[i] = fetchOctet(line + context + min(positions[i], end - 1), octet);
            [[unroll]] for (int i = 0; i < 4; i++) scores[i] = dot(quadOf(keys[i], 0), queryLow) + dot(quadOf(keys[i], 1), queryHigh);
        }
        scratch[octet * GROUPS + (group + octet) % GROUPS] = floatBitsToUint(scores); // skewed to spread the banks
        barrier();
        scores = vec4(0);
        [[unroll]] for (int i = 0; i < rolledIf(COMPACT, OCTETS); i++) scores += uintBitsToFloat(scratch[i * GROUPS + (group + i) % GROUPS]);
        barrier();

        float largest = max(max(s.softmax.x, scores.x), max(max(scores.y, scores.z), scores.w)), kept = exp2(s.softmax.x - largest);
        vec4 weights = mix(vec4(0), exp2(scores - largest), lessThan(positions, ivec4(end)));
        s = State(s.low * kept, s.high * kept, vec2(largest, s.softmax.y * kept + dot(weights, vec4(1))));
        if (COMPACT) {
            [[dont_unroll]] for (int i = 0; i < 4; i++) {
                addValue(s, weights.x, fetchOctet(line + context + min(positions.x + i * GROUPS, end - 1), octet));
                weights = weights.yzwx;
            }
        } else {
            [[unroll]] for (int i = 0; i < 4; i++) addValue(s, weights[i], values[i]);
        }
    }
    return s;
}

// Leaves in each of the first few groups the merger of every group that is a multiple of few further on.
void merge(inout State s, int groups, int few) {
    uint at = 3 * gl_LocalInvocationID.x;
    if (group < groups) {
        scratch[at] = floatBitsToUint(s.low);
        scratch[at + 1] = floatBitsToUint(s.high);
        scratch[at + 2].xy = floatBitsToUint(s.softmax);
    }
    barrier();
    if (group < few) {
        float largest = MASKED;
        [[unroll]] for (int i = 0; i < rolledIf(COMPACT, groups); i += few) largest = max(largest, uintBitsToFloat(scratch[at + 3 * i * OCTETS + 2].x));
        s = State(vec4(0), vec4(0), vec2(largest, 0));
        [[unroll]] for (int i = 0; i < rolledIf(COMPACT, groups); i += few) {
            uint from = at + 3 * i * OCTETS;
            vec2 softmax = uintBitsToFloat(scratch[from + 2].xy);
            float kept = exp2(softmax.x - largest);
            s.low += kept * uintBitsToFloat(scratch[from]);
            s.high += kept * uintBitsToFloat(scratch[from + 1]);
            s.softmax.y += kept * softmax.y;
        }
    }
}

void main() {
    group = int(gl_LocalInvocationID.x) / OCTETS;
    octet = int(gl_LocalInvocationID.x) % OCTETS;
    int items = tokens * heads, item = workgroupIndex() % items, split = MERGES ? group : workgroupIndex() / items;
    int stateAt = 3 * ((item * SPLITS + split) * OCTETS + octet);
    State s = State(vec4(0), vec4(0), vec2(MASKED, 0));
    if (!MERGES) s = attend(item, split);
    else if (split < SPLITS) s = State(queryQuad(stateAt), queryQuad(stateAt + 1), queryQuad(stateAt + 2).xy);

    if (COMPACT) {
        merge(s, GROUPS, 1); // given two rounds, Mesa 25's compiler for the Raspberry Pi never ends
    } else {
        // A group that merges reads no state but its own among those that are then written again, so one barrier serves each round.
        if (GROUPS > 8) merge(s, GROUPS, 8);
        merge(s, 8, 1);
    }
    if (group > 0) return;
    if (SPLITS > 1 && !MERGES) {
        resultFloats[stateAt] = s.low;
        resultFloats[stateAt + 1] = s.high;
        resultFloats[stateAt + 2] = s.softmax.xyxy;
        return;
    }
    float scale = s.softmax.y == 0.0 ? 0.0 : 1.0 / s.softmax.y;
    resultFloats[2 * (item * OCTETS + octet)] = s.low * scale;
    resultFloats[2 * (item * OCTETS + octet) + 1] = s.high * scale;
}
