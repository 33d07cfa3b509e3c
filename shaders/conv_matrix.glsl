// Convolution as an implicit GEMM. M counts output pixels, N output channels, and K taps times input channels.
// Operands move in slots, the widest load. The weights are [N][K].
//
// A workgroup makes one TILE_M × TILE_N tile. Its subgroups divide M, N and also
// K, because small feature maps have too few tiles to keep a GPU busy. Their
// partial sums meet in shared memory, in a fixed order.
SETTING(17) int BLOCKS_M = 1; // matrices that one subgroup handles in a round
SETTING(18) int BLOCKS_N = 1;
SETTING(19) int BLOCKS_K = 1;
SETTING(20) int SUBGROUPS_M = 1;
SETTING(21) int SUBGROUPS_N = 1;
SETTING(22) int SUBGROUPS_K = 1;
SETTING(23) int UNROLL = 1;  // rounds
SETTING(24) int PASSES = 1;  // in which the sums go through shared memory; it divides BLOCKS_M

const int TILE_M = BLOCKS_M * SUBGROUPS_M * MATRIX_M;
const int TILE_N = BLOCKS_N * SUBGROUPS_N * MATRIX_N;
const int ROW = BLOCKS_K * SUBGROUPS_K * MATRIX_K / PER_SLOT; // slots in a row of either operand
const int SUM_ROW = TILE_N / 4;                               // both divide THREADS, so each thread stays in one column
const int PASS_M = TILE_M / PASSES;
const int A_LOADS = (TILE_M * ROW + THREADS - 1) / THREADS;
const int B_LOADS = (TILE_N * ROW + THREADS - 1) / THREADS;
const int STORES = (PASS_M * SUM_ROW + THREADS - 1) / THREADS;
#define TILES_N uint((outQuads * 4 + TILE_N - 1) / TILE_N)
#define PIXEL_SLOTS uint(inQuads * 4 / PER_SLOT)
#define DEPTH_SLOTS (uint(WINDOW_HEIGHT * WINDOW_WIDTH) * PIXEL_SLOTS)
#define ROUNDS ((int(DEPTH_SLOTS) + ROW - 1) / ROW)

// Shared memory holds the rows of A, then the columns of B; at the end, the sums.
// Rows are padded so that a matrix's rows fall in different banks.
const int STRIDE = ROW + 1;
const int SUM_STRIDE = SUM_ROW + 2;

int firstPixel, tileN;
ivec3 subgroup; // its place along M, N and K
Origin origins[A_LOADS];
uvec4 fetchedA[A_LOADS], fetchedB[B_LOADS];
bool isPadding[A_LOADS], inDepth;
MatrixSum sums[BLOCKS_M * BLOCKS_N];
uvec4 residuals[STORES];

// Padding is loaded like the rest and replaced in stage, because a branch here would make the thread wait for each load.
void fetch(int round) {
    uint depth = uint(round * ROW) + item(0) % ROW, tap = depth / PIXEL_SLOTS;
    inDepth = DEPTH_SLOTS % ROW == 0 || depth < DEPTH_SLOTS;
    [[unroll]] for (int i = 0; i < A_LOADS; i++) {
        int under = quadUnder(origins[i], int(tap / WINDOW_WIDTH), int(tap % WINDOW_WIDTH));
        isPadding[i] = under < 0;
        if (exists(i, TILE_M * ROW)) fetchedA[i] = imageSlot(uint(max(under, 0)) / (PER_SLOT / 4) + depth % PIXEL_SLOTS);
    }
    [[unroll]] for (int i = 0; i < B_LOADS; i++) {
        uint column = min(uint(tileN * TILE_N) + item(i) / ROW, uint(outQuads * 4 - 1));
        if (exists(i, TILE_N * ROW)) fetchedB[i] = weightSlot(column * DEPTH_SLOTS + (inDepth ? depth : 0));
    }
}

void stage() {
    [[unroll]] for (int i = 0; i < A_LOADS; i++) {
        uvec4 seen = mix(fetchedA[i], uvec4(inDepth ? PADDING : 0u), bvec4(isPadding[i] || !inDepth));
        if (exists(i, TILE_M * ROW)) scratch[item(i) / ROW * STRIDE + item(i) % ROW] = seen;
    }
    [[unroll]] for (int i = 0; i < B_LOADS; i++) {
        if (exists(i, TILE_N * ROW)) scratch[(TILE_M + item(i) / ROW) * STRIDE + item(i) % ROW] = fetchedB[i];
    }
}

int blockRow(int m) { return (m * SUBGROUPS_M + subgroup.x) * MATRIX_M; }
int blockColumn(int n) { return (subgroup.y * BLOCKS_N + n) * MATRIX_N; }

void multiply() {
    [[unroll]] for (int block = 0; block < BLOCKS_K; block++) {
        int k = (subgroup.z * BLOCKS_K + block) * (MATRIX_K / PER_SLOT);
        MatrixB b[BLOCKS_N];
        [[unroll]] for (int n = 0; n < BLOCKS_N; n++) coopMatLoad(b[n], scratch, (TILE_M + blockColumn(n)) * STRIDE + k, STRIDE, BY_COLUMNS);
        [[unroll]] for (int m = 0; m < BLOCKS_M; m++) {
            MatrixA a;
            coopMatLoad(a, scratch, blockRow(m) * STRIDE + k, STRIDE, BY_ROWS);
            [[unroll]] for (int n = 0; n < BLOCKS_N; n++) sums[m * BLOCKS_N + n] = coopMatMulAdd(a, b[n], sums[m * BLOCKS_N + n]);
        }
    }
}

// A thread's outputs are all in one quad of channels.
int outputQuad() { return tileN * SUM_ROW + int(item(0) % SUM_ROW); }
int outputPixel(int pass, int i) { return firstPixel + pass * PASS_M + int(item(i) / SUM_ROW); }

void fetchResiduals(int pass) {
    [[unroll]] for (int i = 0; i < STORES; i++) residuals[i] = loadResidual(min(outputPixel(pass, i), outPixels - 1), min(outputQuad(), outQuads - 1));
}

void writePass(int pass, vec4 scale, vec4 bias) {
    [[unroll]] for (int m = 0; m < BLOCKS_M / PASSES; m++) {
        [[unroll]] for (int n = 0; n < BLOCKS_N; n++) {
            int at = (subgroup.z * PASS_M + blockRow(m)) * SUM_STRIDE + (blockColumn(n) >> 2);
            coopMatStore(sums[(pass * (BLOCKS_M / PASSES) + m) * BLOCKS_N + n], scratch, at, SUM_STRIDE, BY_ROWS);
        }
    }
    barrier();
    [[unroll]] for (int i = 0; i < STORES; i++) {
        if (!exists(i, PASS_M * SUM_ROW) || outputPixel(pass, i) >= outPixels || outputQuad() >= outQuads) continue;
        SumQuad sum = SumQuad(0);
        [[unroll]] for (int k = 0; k < SUBGROUPS_K; k++) sum += sumOf(scratch[(k * PASS_M + item(i) / SUM_ROW) * SUM_STRIDE + item(i) % SUM_ROW]);
        storePixel(outputPixel(pass, i), outputQuad(), epilogue(vec4(sum) * scale + bias, unpackResidual(residuals[i])));
    }
}

void main() {
    firstPixel = int(uint(workgroupIndex()) / TILES_N) * TILE_M;
    tileN = int(uint(workgroupIndex()) % TILES_N);
    subgroup = ivec3(gl_SubgroupID % SUBGROUPS_M, gl_SubgroupID / SUBGROUPS_M % SUBGROUPS_N, gl_SubgroupID / (SUBGROUPS_M * SUBGROUPS_N));
    [[unroll]] for (int i = 0; i < A_LOADS; i++) origins[i] = originOf(min(firstPixel + int(item(i) / ROW), outPixels - 1));
    fetch(0);

    // Loaded now, these arrive along with the first operands instead of stalling the end.
    vec4 bias = biasQuad(min(outputQuad(), outQuads - 1)), scale = scaleQuad(min(outputQuad(), outQuads - 1));
    fetchResiduals(0);
    [[unroll]] for (int i = 0; i < BLOCKS_M * BLOCKS_N; i++) sums[i] = MatrixSum(SUM_TYPE(0));

    [[dont_unroll]] for (int first = 0; first < ROUNDS; first += UNROLL) {
        [[unroll]] for (int i = 0; i < UNROLL; i++) {
            if (first + i >= ROUNDS) continue;
            stage();
            if (first + i + 1 < ROUNDS) fetch(first + i + 1);
            barrier();
            multiply();
            barrier();
        }
    }

    [[unroll]] for (int pass = 0; pass < PASSES; pass++) {
        if (pass > 0) {
            fetchResiduals(pass);
            barrier();
        }
        writePass(pass, scale, bias);
    }
    markRange();
}
