#version 450
// ops.Project for many tokens, on cooperative matrices: fp16 operands, fp32 sums. Its input is already normalised.
// M counts tokens and N rows of weights, which are expanded on their way into shared memory.
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#define MARKS_AT_END
#include "project.glsl"

SETTING(7) int MATRIX_M = 16;
SETTING(8) int MATRIX_N = 16;
SETTING(9) int MATRIX_K = 16;
SETTING(10) int TILE_M = 64;
SETTING(11) int TILE_N = 64; // a multiple of 16
SETTING(12) int TILE_K = 64; // a multiple of 32
SETTING(13) int SUBGROUPS_M = 2;
SETTING(14) int SUBGROUPS_N = 2;
SETTING(15) int THREADS = 128;

layout(binding = 1) readonly buffer InputBlock8 { uvec4 inputOctets[]; };

const int BLOCKS_M = TILE_M / SUBGROUPS_M / MATRIX_M;
const int BLOCKS_N = TILE_N / SUBGROUPS_N / MATRIX_N;
const int ROW = TILE_K / 8;
const int STRIDE = ROW + 1; // padded, so that a matrix's rows fall in different banks
const int SUM_STRIDE = TILE_N / 4 + 1;
const int A_ITEMS = TILE_M * ROW;
const int B_ITEMS = TILE_N * TILE_K / 32;
const int A_LOADS = (A_ITEMS + THREADS - 1) / THREADS;
const int B_LOADS = (B_ITEMS + THREADS - 1) / THREADS;
const int OUT_ITEMS = SUBGROUPS_M * MATRIX_M * TILE_N / 8;
const int STORES = (OUT_ITEMS + THREADS - 1) / THREADS;

int firstToken;
uvec4 fetchedA[A_LOADS];
Chunk fetchedB[B_LOADS];
coopmat<float, gl_ScopeSubgroup, MATRIX_M, MATRIX_N, gl_MatrixUseAccumulator> sums[BLOCKS_M * BLOCKS_N];

uint item(int i) { return gl_LocalInvocationID.x + uint(i * THREADS); }
bool exists(int i, int items) { return (i + 1) * THREADS <= items || item(i) < uint(items); }

// tiles is where the workgroup's first one starts, the words in each, and how many more there are.
void fetch(int format, uvec3 tiles, uint round) {
    uint octets = uint(depth) / 8;
    [[unroll]] for (int i = 0; i < A_LOADS; i++) {
        uint token = uint(skippedTokens + min(firstToken + int(item(i) / ROW), tokens - 1));
        if (exists(i, A_ITEMS)) fetchedA[i] = inputOctets[token * octets + min(round * ROW + item(i) % ROW, octets - 1)];
    }
    [[unroll]] for (int i = 0; i < B_LOADS; i++) {
        uint tile = tiles.x + min(item(i) % TILE_N / 16, tiles.z) * tiles.y, chunk = min(round * (TILE_K / 32) + item(i) / TILE_N, chunkCount - 1);
        if (exists(i, B_ITEMS)) fetchedB[i] = fetchChunk(format, tile, chunkCount, chunk, item(i) % 16);
    }
}

// Weights 4i to 4i+3 as halves. A code set into the last places of 1024 needs no conversion.
uvec2 expanded(int format, Chunk c, int i, f16vec4 scales) {
    if (bitsOf(format) == 16 && scalingOf(format) == IEEE) return sixteenBitsOf(c, i);
    if (isFloat(format)) return packOrSpoil(unscaled(format, c, i));
    uint codes = codesOf(format, c, i);
    uvec2 set = uvec2(codes, codes >> 8) & 0x00FF00FFu | 0x64006400u, halves;
    [[unroll]] for (int k = 0; k < 2; k++) {
        precise f16vec2 exact = unpackFloat2x16(set[k]) - float16_t(float(1024 + zeroOf(format)));
        halves[k] = packFloat2x16(fma(exact, f16vec2(scales[i / 4]), f16vec2(-scales[2 + i / 4])));
    }
    return halves;
}

void stage(int format, uint round) {
    [[unroll]] for (int i = 0; i < A_LOADS; i++) {
        bool beyond = round * ROW + item(i) % ROW >= uint(depth) / 8;
        if (exists(i, A_ITEMS)) scratch[item(i) / ROW * STRIDE + item(i) % ROW] = mix(fetchedA[i], uvec4(0), bvec4(beyond));
    }
    [[unroll]] for (int i = 0; i < B_LOADS; i++) {
        if (!exists(i, B_ITEMS)) continue;
        f16vec4 scales = f16vec4(scalesOf(format, fetchedB[i], item(i) % 16));
        [[unroll]] for (int octet = 0; octet < 4; octet++) {
            scratch[(TILE_M + item(i) % TILE_N) * STRIDE + item(i) / TILE_N * 4 + octet] =
                uvec4(expanded(format, fetchedB[i], 2 * octet, scales), expanded(format, fetchedB[i], 2 * octet + 1, scales));
        }
    }
}

int blockRow(int m) { return (m * SUBGROUPS_M + int(gl_SubgroupID) % SUBGROUPS_M) * MATRIX_M; }
int blockColumn(int n) { return (int(gl_SubgroupID) / SUBGROUPS_M * BLOCKS_N + n) * MATRIX_N; }

void multiplyTiles() {
    [[unroll]] for (int k = 0; k < TILE_K; k += MATRIX_K) {
        coopmat<float16_t, gl_ScopeSubgroup, MATRIX_K, MATRIX_N, gl_MatrixUseB> b[BLOCKS_N];
        [[unroll]] for (int n = 0; n < BLOCKS_N; n++) {
            coopMatLoad(b[n], scratch, (TILE_M + blockColumn(n)) * STRIDE + (k >> 3), STRIDE, gl_CooperativeMatrixLayoutColumnMajor);
        }
        [[unroll]] for (int m = 0; m < BLOCKS_M; m++) {
            coopmat<float16_t, gl_ScopeSubgroup, MATRIX_M, MATRIX_K, gl_MatrixUseA> a;
            coopMatLoad(a, scratch, blockRow(m) * STRIDE + (k >> 3), STRIDE, gl_CooperativeMatrixLayoutRowMajor);
            [[unroll]] for (int n = 0; n < BLOCKS_N; n++) sums[m * BLOCKS_N + n] = coopMatMulAdd(a, b[n], sums[m * BLOCKS_N + n]);
        }
    }
}

void multiply(int format, uvec3 tiles) {
    uint rounds = uint(depth + TILE_K - 1) / TILE_K;
    fetch(format, tiles, 0);
    [[dont_unroll]] for (uint round = 0; round < rounds; round++) {
        stage(format, round);
        barrier();
        fetch(format, tiles, min(round + 1, rounds - 1));
        multiplyTiles();
        barrier();
    }
}

void store(int token, int column, vec4 y) {
    const float LARGEST_HALF = 65504.0;
    storeQuad((token * width + column) / 4, RESULT_HALF ? clamp(y, -LARGEST_HALF, LARGEST_HALF) : y, 4);
}

// Finishes eight rows of one token.
void finish(int token, int row, vec4 even, vec4 odd) {
    vec4 low = vec4(even.x, odd.x, even.y, odd.y), high = vec4(even.z, odd.z, even.w, odd.w);
    if (HAS_BIAS) {
        low += listQuad((biasAt + row) / 4);
        high += listQuad((biasAt + row) / 4 + 1);
    }
    if (PAIRED) {
        store(token, row / 2, joined(vec4(low.xz, high.xz), vec4(low.yw, high.yw)));
        return;
    }
    if (HAS_OTHER) {
        low = joined(low, otherQuad((token * width + row) / 4));
        high = joined(high, otherQuad((token * width + row) / 4 + 1));
    }
    store(token, row, low);
    store(token, row + 4, high);
}

void main() {
    int tilesM = (tokens + TILE_M - 1) / TILE_M, firstTiles = (firstRows + TILE_N - 1) / TILE_N, tileN = workgroupIndex() / tilesM;
    bool isFirst = SECOND_FORMAT == 0 || tileN < firstTiles;
    int start = (isFirst ? tileN : tileN - firstTiles) * TILE_N, left = (isFirst ? firstRows : secondRows) - start;
    firstToken = workgroupIndex() % tilesM * TILE_M;
    [[unroll]] for (int i = 0; i < BLOCKS_M * BLOCKS_N; i++) {
        sums[i] = coopmat<float, gl_ScopeSubgroup, MATRIX_M, MATRIX_N, gl_MatrixUseAccumulator>(0.0);
    }
    if (isFirst) multiply(FIRST_FORMAT, uvec3(start / 16 * firstTileWords, firstTileWords, (left - 1) / 16));
    else multiply(SECOND_FORMAT, uvec3(secondStart + start / 16 * secondTileWords, secondTileWords, (left - 1) / 16));

    // The sums leave through shared memory, a band of tokens at a time. A tile's even rows come before its odd ones.
    [[unroll]] for (int m = 0; m < BLOCKS_M; m++) {
        [[unroll]] for (int n = 0; n < BLOCKS_N; n++) {
            coopMatStore(sums[m * BLOCKS_N + n], scratch, blockRow(0) * SUM_STRIDE + (blockColumn(n) >> 2), SUM_STRIDE, gl_CooperativeMatrixLayoutRowMajor);
        }
        barrier();
        [[unroll]] for (int i = 0; i < STORES; i++) {
            int line = int(item(i) / (TILE_N / 8)), eighth = int(item(i) % (TILE_N / 8));
            int token = firstToken + m * SUBGROUPS_M * MATRIX_M + line, at = line * SUM_STRIDE + eighth / 2 * 4 + eighth % 2;
            if (exists(i, OUT_ITEMS) && token < tokens && 8 * eighth < left) {
                finish(token, firstRow + (isFirst ? 0 : firstRows) + start + 8 * eighth, uintBitsToFloat(scratch[at]), uintBitsToFloat(scratch[at + 2]));
            }
        }
        barrier();
    }
    markRange();
}
