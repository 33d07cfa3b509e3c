#version 450
// softmax(SCALE * Q·K + mask)·V on cooperative matrices, without storing the scores. A workgroup takes MATRIX_M
// queries of one head through the keys, a chunk at a time, and rescales its sums whenever a larger score turns up.
#include "common.glsl"
#define OPERAND float16_t
#define SUM_TYPE float
#include "matrix.glsl"

SETTING(1) int DEPTH = 64;
SETTING(2) int WIDTH = 64;
SETTING(3) float SCALE = 1.0;
SETTING(4) bool MASKED = false;
SETTING(5) bool MASK_HALF = false;
SETTING(6) bool ZERO_NAN = false;
SETTING(7) int SUBGROUPS = 4;

#define queryCount SIZE(0)
#define keyCount SIZE(1)
#define headCount SIZE(2)
// Each tensor's start, then its strides for the batch, the head and the row, in elements.
#define resultPlace ivec4(SIZE(3), SIZE(4), SIZE(5), SIZE(6))
#define queryPlace ivec4(SIZE(7), SIZE(8), SIZE(9), SIZE(10))
#define keyPlace ivec4(SIZE(11), SIZE(12), SIZE(13), SIZE(14))
#define valuePlace ivec4(SIZE(15), SIZE(16), SIZE(17), SIZE(18))
#define maskPlace ivec4(SIZE(19), SIZE(20), SIZE(21), SIZE(22))
#define maskStep SIZE(23)

INPUT(query, 1, true)
INPUT(key, 2, true)
INPUT(value, 3, true)
INPUT(mask, 4, MASK_HALF)

const int CHUNK = SUBGROUPS * MATRIX_N;
const int PARTS = CHUNK / 8; // of a row of scores: each thread takes one
const int KEY_ROW = DEPTH / 8, VALUE_ROW = WIDTH / 8;
const int KEY_LOADS = (CHUNK * KEY_ROW + THREADS - 1) / THREADS, VALUE_LOADS = (CHUNK * VALUE_ROW + THREADS - 1) / THREADS;
const int BLOCKS = (WIDTH / MATRIX_N + SUBGROUPS - 1) / SUBGROUPS;

// Where things lie in shared memory. Each row has a spare slot, so that rows fall in different banks.
const int QUERIES = 0;
const int KEYS = QUERIES + MATRIX_M * (KEY_ROW + 1);
const int VALUES = KEYS + CHUNK * (KEY_ROW + 1); // at the end, the result
const int SCORES = VALUES + CHUNK * (VALUE_ROW + 1);
const int WEIGHTS = SCORES + MATRIX_M * (2 * PARTS + 1);
const int RESCALES = WEIGHTS + MATRIX_M * (PARTS + 1);
const int PARTIALS = RESCALES + MATRIX_M * MATRIX_N / 4;

int batch, head, firstQuery;
uvec4 fetchedKeys[KEY_LOADS], fetchedValues[VALUE_LOADS];
MatrixSum sums[BLOCKS];
float largest = -INFINITY, total = 0.0;

int rowAt(ivec4 place, int row) { return place.x + batch * place.y + head * place.z + row * place.w; }

// Keys beyond the last repeat it, and get a weight of zero.
void fetch(int first) {
    [[unroll]] for (int i = 0; i < KEY_LOADS; i++) {
        fetchedKeys[i] = keyWide[(rowAt(keyPlace, min(first + int(item(i) / KEY_ROW), keyCount - 1)) >> 3) + item(i) % KEY_ROW];
    }
    [[unroll]] for (int i = 0; i < VALUE_LOADS; i++) {
        fetchedValues[i] = valueWide[(rowAt(valuePlace, min(first + int(item(i) / VALUE_ROW), keyCount - 1)) >> 3) + item(i) % VALUE_ROW];
    }
}

void stage() {
    [[unroll]] for (int i = 0; i < KEY_LOADS; i++) {
        if (exists(i, CHUNK * KEY_ROW)) scratch[KEYS + item(i) + item(i) / KEY_ROW] = fetchedKeys[i];
    }
    [[unroll]] for (int i = 0; i < VALUE_LOADS; i++) {
        if (exists(i, CHUNK * VALUE_ROW)) scratch[VALUES + item(i) + item(i) / VALUE_ROW] = fetchedValues[i];
    }
}

void score() {
    MatrixSum scores = MatrixSum(0.0);
    [[unroll]] for (int k = 0; k < KEY_ROW; k += MATRIX_K / 8) {
        MatrixA queries;
        MatrixB keys;
        coopMatLoad(queries, scratch, QUERIES + k, KEY_ROW + 1, BY_ROWS);
        coopMatLoad(keys, scratch, KEYS + gl_SubgroupID * MATRIX_N * (KEY_ROW + 1) + k, KEY_ROW + 1, BY_COLUMNS);
        scores = coopMatMulAdd(queries, keys, scores);
    }
    coopMatStore(scores, scratch, SCORES + gl_SubgroupID * (MATRIX_N / 4), 2 * PARTS + 1, BY_ROWS);
}

float partial(int row, int part) { return uintBitsToFloat(scratch[PARTIALS + row * (PARTS / 4) + part / 4][part % 4]); }
void setPartial(int row, int part, float v) { scratch[PARTIALS + row * (PARTS / 4) + part / 4][part % 4] = floatBitsToUint(v); }

void weigh(int first, int row, int part) {
    vec4 scores[2];
    [[unroll]] for (int i = 0; i < 2; i++) {
        ivec4 keys = first + 8 * part + 4 * i + LANES;
        scores[i] = SCALE * uintBitsToFloat(scratch[SCORES + row * (2 * PARTS + 1) + 2 * part + i]);
        if (MASKED) scores[i] += maskEach(rowAt(maskPlace, min(firstQuery + row, queryCount - 1)) + min(keys, keyCount - 1) * maskStep);
        scores[i] = mix(vec4(-INFINITY), scores[i], lessThan(keys, ivec4(keyCount)));
    }
    vec4 larger = max(scores[0], scores[1]);
    setPartial(row, part, max(max(larger.x, larger.y), max(larger.z, larger.w)));
    barrier();

    float before = largest;
    [[unroll]] for (int other = 0; other < PARTS; other++) largest = max(largest, partial(row, other));
    float base = isinf(largest) ? 0.0 : largest, rescale = exp(before - base);
    [[unroll]] for (int i = 0; i < 2; i++) scores[i] = exp(scores[i] - base);
    total = total * rescale + dot(scores[0] + scores[1], vec4(1));
    scratch[WEIGHTS + row * (PARTS + 1) + part] = uvec4(packQuad(scores[0]), packQuad(scores[1]));
    if (part < MATRIX_N / 4) scratch[RESCALES + row * (MATRIX_N / 4) + part] = uvec4(floatBitsToUint(rescale));
}

int blockOf(int i) { return i * SUBGROUPS + int(gl_SubgroupID); }

void accumulate() {
    MatrixSum rescales;
    coopMatLoad(rescales, scratch, RESCALES, MATRIX_N / 4, BY_ROWS);
    [[unroll]] for (int i = 0; i < BLOCKS; i++) {
        int column = min(blockOf(i), WIDTH / MATRIX_N - 1) * (MATRIX_N / 8);
        sums[i] = sums[i] * rescales;
        [[unroll]] for (int k = 0; k < CHUNK; k += MATRIX_K) {
            MatrixA weights;
            MatrixB values;
            coopMatLoad(weights, scratch, WEIGHTS + k / 8, PARTS + 1, BY_ROWS);
            coopMatLoad(values, scratch, VALUES + k * (VALUE_ROW + 1) + column, VALUE_ROW + 1, BY_ROWS);
            sums[i] = coopMatMulAdd(weights, values, sums[i]);
        }
    }
}

void main() {
    int tiles = (queryCount + MATRIX_M - 1) / MATRIX_M, row = int(item(0) / PARTS), part = int(item(0) % PARTS);
    firstQuery = workgroupIndex() % tiles * MATRIX_M;
    head = workgroupIndex() / tiles % headCount;
    batch = workgroupIndex() / tiles / headCount;
    fetch(0);
    for (int k = part; k < KEY_ROW; k += PARTS) {
        scratch[QUERIES + row * (KEY_ROW + 1) + k] = queryWide[(rowAt(queryPlace, min(firstQuery + row, queryCount - 1)) >> 3) + k];
    }
    [[unroll]] for (int i = 0; i < BLOCKS; i++) sums[i] = MatrixSum(0.0);

    [[dont_unroll]] for (int first = 0; first < keyCount; first += CHUNK) {
        stage();
        fetch(first + CHUNK);
        barrier();
        score();
        barrier();
        weigh(first, row, part);
        barrier();
        accumulate();
        barrier();
    }

    [[unroll]] for (int i = 0; i < BLOCKS; i++) {
        if (blockOf(i) < WIDTH / MATRIX_N) coopMatStore(sums[i], scratch, VALUES + blockOf(i) * (MATRIX_N / 4), WIDTH / 4, BY_ROWS);
    }
    setPartial(row, part, total);
    barrier();
    total = 0.0;
    [[unroll]] for (int other = 0; other < PARTS; other++) total += partial(row, other);
    for (int quad = part; firstQuery + row < queryCount && quad < WIDTH / 4; quad += PARTS) {
        vec4 mixed = uintBitsToFloat(scratch[VALUES + row * (WIDTH / 4) + quad]) / total;
        storeQuad((rowAt(resultPlace, firstQuery + row) >> 2) + quad, ZERO_NAN && total == 0.0 ? vec4(0) : mixed, 4);
    }
}
