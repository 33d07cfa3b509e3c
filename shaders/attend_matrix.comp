#version 450
// Cached ops.Attention for consecutive tokens: flash attention on cooperative matrices.
//
// A workgroup takes one head of a band of tokens, and each subgroup MATRIX_M of them. A matrix's layout
// is opaque, so scores pass through shared memory, where a few invocations keep each row's softmax.
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#define MARKS_AT_END
#include "common.glsl"
#include "cache.glsl"

SETTING(3) int MATRIX_M = 16;
SETTING(4) int MATRIX_N = 16;
SETTING(5) int MATRIX_K = 16;
SETTING(6) int SUBGROUPS = 4;
SETTING(7) int SUBGROUP_SIZE = 32;
SETTING(8) int KEYS = 64; // in a round
SETTING(9) bool COMPACT = false; // it keeps its loops rolled, and holds no keys for the next round

#define Sums coopmat<float, gl_ScopeSubgroup, MATRIX_M, MATRIX_N, gl_MatrixUseAccumulator>
#define Left coopmat<float16_t, gl_ScopeSubgroup, MATRIX_M, MATRIX_K, gl_MatrixUseA>
#define Right coopmat<float16_t, gl_ScopeSubgroup, MATRIX_K, MATRIX_N, gl_MatrixUseB>
#define ROW_MAJOR gl_CooperativeMatrixLayoutRowMajor

const int THREADS = SUBGROUPS * SUBGROUP_SIZE;
const int BAND = SUBGROUPS * MATRIX_M;
const int SHARERS = SUBGROUP_SIZE / MATRIX_M; // of a row
const int OWN_OCTETS = KEYS / 8 / SHARERS;    // of a row's scores
const int LOADS = (KEYS * OCTETS + THREADS - 1) / THREADS;
const int DEPTH_BLOCKS = HEAD_WIDTH / MATRIX_K;
const int WIDTH_BLOCKS = HEAD_WIDTH / MATRIX_N;

// Shared memory holds the keys, the values, the scores and their weights. At first the queries lie over them.
const int STRIDE = OCTETS + 1;
const int SCORE_STRIDE = KEYS / 4 + 1;
const int WEIGHT_STRIDE = KEYS / 8 + 1;
const int VALUES_AT = KEYS * STRIDE;
const int SCORES_AT = 2 * KEYS * STRIDE;
const int WEIGHTS_AT = SCORES_AT + BAND * SCORE_STRIDE;

Left queries[DEPTH_BLOCKS];
Sums sums[WIDTH_BLOCKS];
uvec4 keys[LOADS], values[LOADS];
int firstRow, row, sharer; // within the band
float largest = MASKED, total = 0.0;

int item(int i) { return int(gl_LocalInvocationID.x) + i * THREADS; }

void subgroupMeets() {
    subgroupMemoryBarrierShared();
    subgroupBarrier();
}

void loadQueries(int firstToken, int head) {
    for (int i = item(0); i < BAND * OCTETS; i += THREADS) {
        int at = 2 * ((max(firstToken + i / OCTETS, 0) * heads + head) * OCTETS + i % OCTETS);
        scratch[i / OCTETS * STRIDE + i % OCTETS] = uvec4(packOrSpoil(queryQuad(at) * scoreScale), packOrSpoil(queryQuad(at + 1) * scoreScale));
    }
    barrier();
    [[unroll]] for (int k = 0; k < DEPTH_BLOCKS; k++) coopMatLoad(queries[k], scratch, firstRow * STRIDE + k * MATRIX_K / 8, STRIDE, ROW_MAJOR);
}

// Positions past the last repeat it, since the cache may hold anything there.
void fetch(int line, int first, int last) {
    if (COMPACT) return;
    [[unroll]] for (int i = 0; i < LOADS; i++) {
        int position = min(first + item(i) / OCTETS, last);
        keys[i] = fetchOctet(line + position, item(i) % OCTETS);
        values[i] = fetchOctet(line + context + position, item(i) % OCTETS);
    }
}

uvec4 asHalves(uvec4 octet) { return INT8_GROUP == 0 ? octet : uvec4(packOrSpoil(quadOf(octet, 0)), packOrSpoil(quadOf(octet, 1))); }

void stage() {
    [[unroll]] for (int i = 0; i < LOADS; i++) {
        if ((i + 1) * THREADS > KEYS * OCTETS && item(i) >= KEYS * OCTETS) continue;
        int at = item(i) / OCTETS * STRIDE + item(i) % OCTETS;
        scratch[at] = asHalves(keys[i]);
        scratch[VALUES_AT + at] = asHalves(values[i]);
    }
}

void fetchAndStage(int line, int first, int last) {
    [[dont_unroll]] for (int i = item(0); i < KEYS * OCTETS; i += THREADS) {
        int position = min(first + i / OCTETS, last), at = i / OCTETS * STRIDE + i % OCTETS;
        scratch[at] = asHalves(fetchOctet(line + position, i % OCTETS));
        scratch[VALUES_AT + at] = asHalves(fetchOctet(line + context + position, i % OCTETS));
    }
}

void score() {
    [[unroll]] for (int n = 0; n < rolledIf(COMPACT, KEYS); n += MATRIX_N) {
        Sums scores = Sums(0.0);
        [[unroll]] for (int k = 0; k < DEPTH_BLOCKS; k++) {
            Right key;
            coopMatLoad(key, scratch, n * STRIDE + k * MATRIX_K / 8, STRIDE, gl_CooperativeMatrixLayoutColumnMajor);
            scores = coopMatMulAdd(queries[k], key, scores);
        }
        coopMatStore(scores, scratch, SCORES_AT + firstRow * SCORE_STRIDE + n / 4, SCORE_STRIDE, ROW_MAJOR);
    }
    subgroupMeets();
}

// Shares a number between a row's invocations, through the start of its scores, and gives their sum and their largest.
vec2 amongSharers(float own) {
    subgroupMeets();
    scratch[SCORES_AT + row * SCORE_STRIDE + sharer].x = floatBitsToUint(own);
    subgroupMeets();
    vec2 met = vec2(0, MASKED);
    [[unroll]] for (int i = 0; i < SHARERS; i++) {
        float theirs = uintBitsToFloat(scratch[SCORES_AT + row * SCORE_STRIDE + i].x);
        met = vec2(met.x + theirs, max(met.y, theirs));
    }
    subgroupMeets();
    return met;
}

// Multiplies each row of the sums by its own factor.
void rescale(float factor) {
    for (int i = sharer; i < MATRIX_N / 4; i += SHARERS) scratch[SCORES_AT + row * SCORE_STRIDE + i] = uvec4(floatBitsToUint(factor));
    subgroupMeets();
    Sums factors;
    coopMatLoad(factors, scratch, SCORES_AT + firstRow * SCORE_STRIDE, SCORE_STRIDE, ROW_MAJOR);
    [[unroll]] for (int n = 0; n < WIDTH_BLOCKS; n++) sums[n] = sums[n] * factors;
}

// reach is the row's position, counted from the round's first key.
void weigh(int reach) {
    vec4 scores[2 * OWN_OCTETS], tops = vec4(largest);
    [[unroll]] for (int i = 0; i < 2 * OWN_OCTETS; i++) {
        int quad = 2 * OWN_OCTETS * sharer + i;
        bvec4 seen = lessThan(uvec4(reach - 4 * quad - LANES), uvec4(window));
        scores[i] = mix(vec4(2.0 * MASKED), uintBitsToFloat(scratch[SCORES_AT + row * SCORE_STRIDE + quad]), seen);
        tops = max(tops, scores[i]);
    }
    float top = amongSharers(max(max(tops.x, tops.y), max(tops.z, tops.w))).y, kept = exp2(largest - top);
    vec4 added = vec4(0);
    [[unroll]] for (int i = 0; i < OWN_OCTETS; i++) {
        vec4 low = exp2(scores[2 * i] - top), high = exp2(scores[2 * i + 1] - top);
        added += low + high;
        scratch[WEIGHTS_AT + row * WEIGHT_STRIDE + OWN_OCTETS * sharer + i] =
            uvec4(packFloat2x16(f16vec2(low.xy)), packFloat2x16(f16vec2(low.zw)), packFloat2x16(f16vec2(high.xy)), packFloat2x16(f16vec2(high.zw)));
    }
    largest = top;
    total = total * kept + dot(added, vec4(1));
    rescale(kept);
}

void accumulate() {
    [[unroll]] for (int k = 0; k < rolledIf(COMPACT, KEYS); k += MATRIX_K) {
        Left weights;
        coopMatLoad(weights, scratch, WEIGHTS_AT + firstRow * WEIGHT_STRIDE + k / 8, WEIGHT_STRIDE, ROW_MAJOR);
        [[unroll]] for (int n = 0; n < WIDTH_BLOCKS; n++) {
            Right value;
            coopMatLoad(value, scratch, VALUES_AT + k * STRIDE + n * MATRIX_N / 8, STRIDE, ROW_MAJOR);
            sums[n] = coopMatMulAdd(weights, value, sums[n]);
        }
    }
}

void store(int token, int head) {
    float weight = amongSharers(total).x, scale = weight == 0.0 ? 0.0 : 1.0 / weight;
    [[unroll]] for (int n = 0; n < WIDTH_BLOCKS; n++) {
        coopMatStore(sums[n], scratch, SCORES_AT + firstRow * SCORE_STRIDE, SCORE_STRIDE, ROW_MAJOR);
        subgroupMeets();
        for (int i = sharer; i < MATRIX_N / 4 && token >= 0; i += SHARERS) {
            vec4 y = weight == 0.0 ? vec4(0) : uintBitsToFloat(scratch[SCORES_AT + row * SCORE_STRIDE + i]) * scale;
            storeQuad((token * heads + head) * (HEAD_WIDTH / 4) + n * MATRIX_N / 4 + i, y, 4);
        }
        subgroupMeets();
    }
}

void main() {
    // The last bands have the most to do, so they go first.
    int head = workgroupIndex() % heads, firstToken = tokens - (workgroupIndex() / heads + 1) * BAND;
    firstRow = int(gl_SubgroupID) * MATRIX_M;
    row = firstRow + int(gl_SubgroupInvocationID) % MATRIX_M;
    sharer = int(gl_SubgroupInvocationID) / MATRIX_M;
    vec2 lastPlace = placeQuad(firstToken + BAND - 1).xy;
    int last = int(lastPlace.x), position = last - (BAND - 1 - row), line = firstLine(int(lastPlace.y), head);
    int first = max(last - BAND + 2 - window, 0);

    fetch(line, first, max(last, 0));
    loadQueries(firstToken, head);
    [[unroll]] for (int n = 0; n < WIDTH_BLOCKS; n++) sums[n] = Sums(0.0);
    [[dont_unroll]] for (; first <= last; first += KEYS) {
        barrier();
        if (COMPACT) fetchAndStage(line, first, last);
        else stage();
        barrier();
        fetch(line, first + KEYS, last);
        score();
        weigh(position - first);
        accumulate();
    }
    barrier();
    store(firstToken + row, head);
    markRange();
}
