// What the two kernels of ops.Project share. The weights are one or two sections of rows, each in its own format.
#include "common.glsl"
#include "weights.glsl"

SETTING(1) int FIRST_FORMAT = 0;
SETTING(2) int SECOND_FORMAT = 0; // zero for none
SETTING(3) int GATE = 0;
SETTING(4) bool PAIRED = false; // even rows gate odd ones
SETTING(5) bool HAS_OTHER = false;
SETTING(6) bool HAS_BIAS = false;

#define depth SIZE(0)
#define width SIZE(1)    // of the result
#define firstRow SIZE(2) // of this step's, among all the matrices'
#define firstRows SIZE(3)
#define secondRows SIZE(4)
#define firstTileWords SIZE(5)
#define secondTileWords SIZE(6)
#define biasAt SIZE(7)
#define tokens SIZE(8)
#define skippedTokens SIZE(9)
#define chunkCount uint((depth + 31) / 32)
#define secondStart ((firstRows + 15) / 16 * firstTileWords)

INPUT(other, 3, false)
INPUT(list, 4, false)

vec4 gate(vec4 x) {
    vec4 steepness = GATE == 2 ? 1.5957691216 * x * (1.0 + 0.044715 * x * x) : x;
    return x / (1.0 + exp(min(-steepness, 80.0)));
}

vec4 joined(vec4 y, vec4 other) { return GATE != 0 ? gate(y) * other : y + other; }
