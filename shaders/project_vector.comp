#version 450
// ops.Project for a few tokens, with the norm before it and whatever follows. It needs no device feature.
//
// A workgroup takes one tile of 16 rows. Each invocation takes two of them over a slice of the
// depth, so that loads are whole lines and a pair can be gated or rotated where it is summed.
#include "project.glsl"
#include "rotary.glsl"

SETTING(7) bool NORMS = false;
SETTING(8) float EPSILON = 0.0;
SETTING(9) int HEAD_WIDTH = 0; // unless zero, this is ops.QKV with an fp16 cache, and the other input is the places
SETTING(10) int COLUMNS = 1;   // tokens in a workgroup
SETTING(11) int SLICES = 8;    // a multiple of 4, and at least COLUMNS
SETTING(12) int UNROLL = 1;    // chunks that an invocation has in flight
SETTING(13) bool COMPACT = false; // for a GPU with few registers

#define cacheHeads SIZE(10)
#define context SIZE(11)
#define frequenciesAt SIZE(12)

INPUT(x, 1, false)
layout(binding = 5) writeonly buffer CacheBlock { uint cacheWords[]; };

const int THREADS = 8 * SLICES;
const int SPAN = SLICES * UNROLL; // chunks in a round
const int CHUNK_STRIDE = 9;       // quads: one more than it needs, to spread the banks

int firstToken;
vec3 sums[COLUMNS]; // of the two rows, and of the input's squares

void accumulate(int format, Chunk even, Chunk odd, uint pair, uint chunk) {
    vec4 evenScales = scalesOf(format, even, pair), oddScales = scalesOf(format, odd, pair + 8);
    [[unroll]] for (int part = 0; part < 2; part++) {
        vec3 dots[COLUMNS];
        [[unroll]] for (int c = 0; c < COLUMNS; c++) dots[c] = vec3(0);
        [[unroll]] for (int j = 0; j < 4; j++) {
            int i = 4 * part + j;
            vec4 a = unscaled(format, even, i), b = unscaled(format, odd, i);
            [[unroll]] for (int c = 0; c < COLUMNS; c++) {
                vec4 x = uintBitsToFloat(scratch[(c * SPAN + chunk) * CHUNK_STRIDE + i]);
                [[unroll]] for (int k = 0; k < 4; k++) dots[c] = vec3(fma(vec2(a[k], b[k]), vec2(x[k]), dots[c].xy), dots[c].z + x[k]);
            }
        }
        [[unroll]] for (int c = 0; c < COLUMNS; c++) {
            sums[c].xy += vec2(evenScales[part], oddScales[part]) * dots[c].xy;
            if (hasMins(format)) sums[c].xy -= vec2(evenScales[2 + part], oddScales[2 + part]) * dots[c].z;
        }
    }
}

void multiplyInRounds(int format, uint tile) {
    uint thread = gl_LocalInvocationID.x, pair = thread % 8, slice = thread / 8, quads = uint(depth) / 4;
    for (uint first = 0; first < chunkCount; first += SPAN) {
        // Every load of the round is started before any is waited for.
        vec4 inputs[UNROLL * COLUMNS], gains[UNROLL];
        Chunk even[UNROLL], odd[UNROLL];
        [[unroll]] for (int u = 0; u < UNROLL; u++) {
            uint quad = min(first * 8 + u * THREADS + thread, quads - 1);
            gains[u] = NORMS ? listQuad(int(quad)) : vec4(1);
            [[unroll]] for (int c = 0; c < COLUMNS; c++) {
                inputs[u * COLUMNS + c] = xQuad((skippedTokens + min(firstToken + c, tokens - 1)) * int(quads) + int(quad));
            }
        }
        [[unroll]] for (int u = 0; u < UNROLL; u++) {
            uint chunk = min(first + u * SLICES + slice, chunkCount - 1);
            even[u] = fetchChunk(format, tile, chunkCount, chunk, pair);
            odd[u] = fetchChunk(format, tile, chunkCount, chunk, pair + 8);
        }
        [[unroll]] for (int u = 0; u < UNROLL; u++) {
            [[unroll]] for (int c = 0; c < COLUMNS; c++) {
                vec4 x = mix(vec4(0), inputs[u * COLUMNS + c], bvec4(first * 8 + u * THREADS + thread < quads));
                if (NORMS) sums[c].z += dot(x, x);
                scratch[(c * SPAN + u * SLICES + slice) * CHUNK_STRIDE + pair] = floatBitsToUint(x * gains[u]);
            }
        }
        barrier();
        [[unroll]] for (int u = 0; u < UNROLL; u++) accumulate(format, even[u], odd[u], pair, u * SLICES + slice);
        barrier();
    }
}

// The scale of one half of a row's chunk, and what is then taken away.
vec2 halfScales(int format, uint tile, uint chunk, uint lane, uint part) {
    vec4 scales = scalesOf(format, fetchChunk(format, tile, chunkCount, chunk, lane), lane);
    return part == 0 ? scales.xz : scales.yw;
}

vec4 scaledQuad(int format, uint tile, uint quad, uint lane, vec2 scales) {
    return unscaled(format, fetchQuad(format, tile, chunkCount, quad / 8, lane, quad % 8), 0) * scales.x - scales.y;
}

// Holds only four weights of each row at a time. The GPUs that need this keep shared memory in
// main memory, so the input is read where it lies, by each of the eight pairs.
void multiplyCompactly(int format, uint tile) {
    uint pair = gl_LocalInvocationID.x % 8, slice = gl_LocalInvocationID.x / 8, quads = uint(depth) / 4;
    [[dont_unroll]] for (uint first = 4 * slice; first < quads; first += 4 * SLICES) {
        vec2 evenScales = halfScales(format, tile, first / 8, pair, first / 4 % 2);
        vec2 oddScales = halfScales(format, tile, first / 8, pair + 8, first / 4 % 2);
        [[dont_unroll]] for (uint quad = first; quad < min(first + 4, quads); quad++) {
            vec4 gains = NORMS ? listQuad(int(quad)) : vec4(1);
            vec4 even = gains * scaledQuad(format, tile, quad, pair, evenScales);
            vec4 odd = gains * scaledQuad(format, tile, quad, pair + 8, oddScales);
            [[unroll]] for (int c = 0; c < COLUMNS; c++) {
                vec4 x = xQuad((skippedTokens + min(firstToken + c, tokens - 1)) * int(quads) + int(quad));
                sums[c] += vec3(dot(even, x), dot(odd, x), NORMS ? dot(x, x) / 8.0 : 0.0);
            }
        }
    }
}

void multiply(int format, uint tile) {
    if (COMPACT) multiplyCompactly(format, tile);
    else multiplyInRounds(format, tile);
}

// Gives each of the first 8 * COLUMNS invocations its pair's sums, normalised.
vec2 gather() {
    uint thread = gl_LocalInvocationID.x;
    [[unroll]] for (int c = 0; c < COLUMNS; c++) scratch[c * THREADS + thread].xyz = floatBitsToUint(sums[c]);
    barrier();
    for (uint item = thread; item < 32 * COLUMNS; item += THREADS) {
        uint at = item / 32 * THREADS + item % 32;
        vec3 sum = vec3(0);
        [[unroll]] for (int i = 0; i < THREADS; i += 32) sum += uintBitsToFloat(scratch[at + i].xyz);
        scratch[at].xyz = floatBitsToUint(sum);
    }
    barrier();
    if (thread >= 8 * COLUMNS) return vec2(0);
    vec2 y = vec2(0);
    [[unroll]] for (int i = 0; i < 32; i += 8) y += uintBitsToFloat(scratch[thread / 8 * THREADS + thread % 8 + i].xy);
    if (!NORMS) return y;
    vec4 squares = vec4(0);
    [[unroll]] for (int i = 0; i < rolledIf(COMPACT, 32); i += 4) {
        [[unroll]] for (int j = 0; j < 4; j++) squares[j] += uintBitsToFloat(scratch[thread / 8 * THREADS + i + j].z);
    }
    return y / sqrt(dot(squares, vec4(1)) / float(depth) + EPSILON);
}

void remember(vec2 y, int token, int row, vec2 place, float frequency) {
    if (place.x < 0.0) return;
    int head = (row - width) / max(HEAD_WIDTH, 1); // among the keys, then the values
    vec2 turn = turned(place.x, frequency);
    if (row < width || head < cacheHeads) y = vec2(y.x * turn.x - y.y * turn.y, y.x * turn.y + y.y * turn.x);
    if (row < width) {
        resultScalars[token * width + row] = y.x;
        resultScalars[token * width + row + 1] = y.y;
        return;
    }
    int line = ((int(place.y) * cacheHeads + head % cacheHeads) * 2 + head / cacheHeads) * context + int(place.x);
    cacheWords[(line * HEAD_WIDTH + row % max(HEAD_WIDTH, 1)) / 2] = packOrSpoil(y.xyxy).x;
}

// What a pair of rows needs once it has been summed.
struct Ending {
    vec2 bias, other;
    float frequency;
};

Ending fetchEnding(int token, int row, int end) {
    Ending e = Ending(vec2(0), vec2(0), 0.0);
    int next = min(row + 1, end - 1);
    if (HAS_BIAS) e.bias = vec2(listAt(biasAt + row), listAt(biasAt + next));
    if (HAS_OTHER) e.other = vec2(otherAt(token * width + row), otherAt(token * width + next));
    if (HEAD_WIDTH != 0) {
        e.other = otherQuad(token).xy;
        e.frequency = listAt(frequenciesAt + row % max(HEAD_WIDTH, 1) / 2);
    }
    return e;
}

void main() {
    int groups = (tokens + COLUMNS - 1) / COLUMNS, tile = workgroupIndex() / groups, firstTiles = (firstRows + 15) / 16;
    bool isFirst = SECOND_FORMAT == 0 || tile < firstTiles;
    firstToken = workgroupIndex() % groups * COLUMNS;

    int thread = int(gl_LocalInvocationID.x), token = firstToken + thread / 8;
    int row = firstRow + (isFirst ? 16 * tile : firstRows + 16 * (tile - firstTiles)) + thread % 8 * 2;
    int end = firstRow + firstRows + (isFirst ? 0 : secondRows);
    bool finishes = thread < 8 * COLUMNS && token < tokens && row < end;

    // Loaded now, it arrives with the weights instead of stalling the end, but takes registers meanwhile.
    Ending ending = Ending(vec2(0), vec2(0), 0.0);
    if (finishes && !COMPACT) ending = fetchEnding(token, row, end);

    [[unroll]] for (int c = 0; c < COLUMNS; c++) sums[c] = vec3(0);
    if (isFirst) multiply(FIRST_FORMAT, uint(tile * firstTileWords));
    else multiply(SECOND_FORMAT, uint(secondStart + (tile - firstTiles) * secondTileWords));
    vec2 y = gather();

    if (!finishes) return;
    if (COMPACT) ending = fetchEnding(token, row, end);
    y += ending.bias;
    if (HEAD_WIDTH != 0) {
        remember(y, token, row, ending.other, ending.frequency);
    } else if (PAIRED) {
        resultScalars[token * width + row / 2] = joined(y.xxxx, y.yyyy).x;
    } else {
        y = joined(y.xyxy, ending.other.xyxy).xy;
        resultScalars[token * width + row] = y.x;
        if (row + 1 < end) resultScalars[token * width + row + 1] = y.y;
    }
}
