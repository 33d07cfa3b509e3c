#version 450
// Convolution as an implicit GEMM on cooperative matrices: fp16 operands, fp32 sums.
// M counts output pixels, N output channels, and K taps times input channels.
//
// A workgroup makes one TILE_M × TILE_N tile. Its subgroups divide M, N and also
// K, because small feature maps have too few tiles to keep a GPU busy. Their
// partial sums meet in shared memory, in a fixed order.
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#include "conv.glsl"

SETTING(13) int MATRIX_M = 16; // the device's own shape
SETTING(14) int MATRIX_N = 16;
SETTING(15) int MATRIX_K = 16;
SETTING(16) int TILE_M = 32;
SETTING(17) int TILE_N = 32;
SETTING(18) int TILE_K = 32;
SETTING(19) int SUBGROUPS_M = 1;
SETTING(20) int SUBGROUPS_N = 1;
SETTING(21) int SUBGROUPS_K = 1;
SETTING(22) int UNROLL = 1; // rounds
SETTING(23) int SUBGROUP_SIZE = 32;

// An octet is eight halves: the widest load.
layout(binding = 1) readonly buffer ImageBlock8 { uvec4 imageOctets[]; };
layout(binding = 2) readonly buffer WeightBlock8 { uvec4 weightOctets[]; }; // [N][K]

const int THREADS = SUBGROUPS_M * SUBGROUPS_N * SUBGROUPS_K * SUBGROUP_SIZE;
const int BLOCKS_M = TILE_M / SUBGROUPS_M / MATRIX_M; // matrices that one subgroup handles
const int BLOCKS_N = TILE_N / SUBGROUPS_N / MATRIX_N;
const int BLOCKS_K = TILE_K / SUBGROUPS_K / MATRIX_K;
#define TILES_N uint((outQuads * 4 + TILE_N - 1) / TILE_N)
#define PIXEL_OCTETS (inQuads / 2)
#define DEPTH_OCTETS (WINDOW_HEIGHT * WINDOW_WIDTH * PIXEL_OCTETS)
#define ROUNDS ((DEPTH_OCTETS + ROW - 1) / ROW)

const int ROW = TILE_K / 8; // octets in a row of either operand; it divides THREADS, so each thread stays in one column
const int SUM_ROW = TILE_N / 4; // and so does this
const int A_LOADS = (TILE_M * ROW + THREADS - 1) / THREADS;
const int B_LOADS = (TILE_N * ROW + THREADS - 1) / THREADS;
const int STORES = (TILE_M * SUM_ROW + THREADS - 1) / THREADS;

// Shared memory holds the rows of A, then the columns of B; at the end, the sums.
// Rows are padded so that a matrix's rows fall in different banks.
const int STRIDE = ROW + 1;
const int SUM_STRIDE = SUM_ROW + 2;

int firstPixel, tileN;
ivec3 subgroup; // its place along M, N and K
Origin origins[A_LOADS];
uvec4 fetchedA[A_LOADS], fetchedB[B_LOADS];
bool isPadding[A_LOADS];
coopmat<float, gl_ScopeSubgroup, MATRIX_M, MATRIX_N, gl_MatrixUseAccumulator> sums[BLOCKS_M * BLOCKS_N];

// The threads deal out a tile's items between them; this is a thread's i'th.
uint item(int i) { return gl_LocalInvocationID.x + uint(i * THREADS); }
bool exists(int i, int items) { return (i + 1) * THREADS <= items || item(i) < uint(items); }

// Padding is loaded like the rest and cleared in stage, because a branch here would make the thread wait for each load.
void fetch(int round) {
    uint depth = uint(round * ROW) + item(0) % ROW, tap = depth / PIXEL_OCTETS;
    bool inDepth = DEPTH_OCTETS % ROW == 0 || depth < DEPTH_OCTETS;
    [[unroll]] for (int i = 0; i < A_LOADS; i++) {
        int under = quadUnder(origins[i], int(tap / WINDOW_WIDTH), int(tap % WINDOW_WIDTH));
        isPadding[i] = under < 0 || !inDepth;
        if (exists(i, TILE_M * ROW)) fetchedA[i] = imageOctets[uint(max(under, 0)) / 2 + depth % PIXEL_OCTETS];
    }
    [[unroll]] for (int i = 0; i < B_LOADS; i++) {
        uint column = min(uint(tileN * TILE_N) + item(i) / ROW, uint(outQuads * 4 - 1));
        if (exists(i, TILE_N * ROW)) fetchedB[i] = weightOctets[column * DEPTH_OCTETS + (inDepth ? depth : 0)];
    }
}

void stage() {
    [[unroll]] for (int i = 0; i < A_LOADS; i++) {
        if (exists(i, TILE_M * ROW)) scratch[item(i) / ROW * STRIDE + item(i) % ROW] = mix(fetchedA[i], uvec4(0), bvec4(isPadding[i]));
    }
    [[unroll]] for (int i = 0; i < B_LOADS; i++) {
        if (exists(i, TILE_N * ROW)) scratch[(TILE_M + item(i) / ROW) * STRIDE + item(i) % ROW] = fetchedB[i];
    }
}

int blockRow(int m) { return (subgroup.x * BLOCKS_M + m) * MATRIX_M; }
int blockColumn(int n) { return (subgroup.y * BLOCKS_N + n) * MATRIX_N; }

void multiply() {
    [[unroll]] for (int block = 0; block < BLOCKS_K; block++) {
        int k = (subgroup.z * BLOCKS_K + block) * MATRIX_K;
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

// The pixel and quad of a thread's i'th output.
ivec2 outputOf(int i) { return ivec2(firstPixel + item(i) / SUM_ROW, tileN * SUM_ROW + item(i) % SUM_ROW); }

void main() {
    firstPixel = int(uint(workgroupIndex()) / TILES_N) * TILE_M;
    tileN = int(uint(workgroupIndex()) % TILES_N);
    subgroup = ivec3(gl_SubgroupID % SUBGROUPS_M, gl_SubgroupID / SUBGROUPS_M % SUBGROUPS_N, gl_SubgroupID / (SUBGROUPS_M * SUBGROUPS_N));
    [[unroll]] for (int i = 0; i < A_LOADS; i++) origins[i] = originOf(min(firstPixel + int(item(i) / ROW), outPixels - 1));
    fetch(0);

    // Loaded now, these arrive along with the first operands instead of stalling the end.
    vec4 bias = biasQuad(min(outputOf(0).y, outQuads - 1)), residuals[STORES];
    [[unroll]] for (int i = 0; i < STORES; i++) residuals[i] = residualOf(min(outputOf(i).x, outPixels - 1), min(outputOf(i).y, outQuads - 1));
    [[unroll]] for (int i = 0; i < BLOCKS_M * BLOCKS_N; i++) {
        sums[i] = coopmat<float, gl_ScopeSubgroup, MATRIX_M, MATRIX_N, gl_MatrixUseAccumulator>(0.0);
    }

    for (int first = 0; first < ROUNDS; first += UNROLL) {
        [[unroll]] for (int i = 0; i < UNROLL; i++) {
            if (first + i >= ROUNDS) continue;
            stage();
            if (first + i + 1 < ROUNDS) fetch(first + i + 1);
            barrier();
            multiply();
            barrier();
        }
    }

    [[unroll]] for (int m = 0; m < BLOCKS_M; m++) {
        [[unroll]] for (int n = 0; n < BLOCKS_N; n++) {
            int at = (subgroup.z * TILE_M + blockRow(m)) * SUM_STRIDE + (blockColumn(n) >> 2);
            coopMatStore(sums[m * BLOCKS_N + n], scratch, at, SUM_STRIDE, gl_CooperativeMatrixLayoutRowMajor);
        }
    }
    barrier();
    [[unroll]] for (int i = 0; i < STORES; i++) {
        ivec2 at = outputOf(i);
        if (!exists(i, TILE_M * SUM_ROW) || at.x >= outPixels || at.y >= outQuads) continue;
        vec4 sum = bias;
        [[unroll]] for (int k = 0; k < SUBGROUPS_K; k++) {
            sum += uintBitsToFloat(scratch[(k * TILE_M + item(i) / SUM_ROW) * SUM_STRIDE + item(i) % SUM_ROW]);
        }
        storePixel(at.x, at.y, epilogue(sum, residuals[i]));
    }
}
