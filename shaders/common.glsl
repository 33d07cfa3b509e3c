// What every kernel shares. Binding 0 is its result; inputs follow from 1. dispatch.Step lays out the constants.
#extension GL_EXT_control_flow_attributes : require

#define SETTING(number) layout(constant_id = 67 + number) const

layout(local_size_x_id = 0) in;

// All shared memory is this one array, so that a plan knows how much each kernel takes.
layout(constant_id = 1) const int SHARED_QUADS = 1;
shared uvec4 scratch[SHARED_QUADS];

// Sizes as push constants let layers share a pipeline, which matters where
// compiling is slow. Fixed sizes make the index arithmetic cheaper.
layout(constant_id = 2) const bool FIXED_SIZES = false;
layout(push_constant) uniform Pushed { int firstWorkgroup; int pushedSizes[31]; };
#define SIZES(f) f(0) f(1) f(2) f(3) f(4) f(5) f(6) f(7) f(8) f(9) f(10) f(11) f(12) f(13) f(14) f(15) \
    f(16) f(17) f(18) f(19) f(20) f(21) f(22) f(23) f(24) f(25) f(26) f(27) f(28) f(29) f(30)
#define DECLARE_SIZE(i) layout(constant_id = 3 + i) const int FIXED_##i = 1;
SIZES(DECLARE_SIZE)
#define SIZE(i) (FIXED_SIZES ? FIXED_##i : pushedSizes[i])

// Work is one long row of workgroups, which is dispatched in pieces.
int workgroupIndex() { return firstWorkgroup + int(gl_WorkGroupID.x); }
int invocationIndex() { return workgroupIndex() * int(gl_WorkGroupSize.x) + int(gl_LocalInvocationID.x); }

// Hides a loop's count from the compiler, which then cannot unroll it. An attribute cannot depend on a setting.
#define rolledIf(condition, count) ((condition) ? (count) + min(firstWorkgroup, 0) : (count))

#define INFINITY uintBitsToFloat(0x7F800000u)
const ivec4 LANES = ivec4(0, 1, 2, 3);

// Halves are packed by hand, so fp16 storage needs no device feature.
vec4 unpackQuad(uvec2 bits) { return vec4(unpackHalf2x16(bits.x), unpackHalf2x16(bits.y)); }

// packHalf2x16 may truncate, and that bias would add up from layer to layer. Round to nearest even first.
uvec2 packQuad(vec4 v) {
    uvec4 bits = floatBitsToUint(v);
    vec4 rounded = uintBitsToFloat((bits + 0xFFFu + ((bits >> 13) & 1u)) & ~0x1FFFu);
    v = mix(rounded, v, isnan(v));
    return uvec2(packHalf2x16(v.xy), packHalf2x16(v.zw));
}

// For numbers whose range nothing watches. A driver may pack one that is too large as the largest half,
// so it becomes a NaN instead, which shows in the model's result.
uvec2 packOrSpoil(vec4 v) { return packQuad(mix(v, vec4(uintBitsToFloat(0x7FC00000u)), greaterThan(abs(v), vec4(65504.0)))); }

// INPUT(x, 1, HALF) declares xAt(element), xEach(four elements) and xQuad(index of four neighbours).
#define INPUT(name, slot, isHalf) \
    layout(binding = slot) readonly buffer name##Block1 { uint name##Words[]; }; \
    layout(binding = slot) readonly buffer name##Block2 { uvec2 name##Halves[]; }; \
    layout(binding = slot) readonly buffer name##Block4 { vec4 name##Floats[]; }; \
    layout(binding = slot) readonly buffer name##Block8 { uvec4 name##Wide[]; }; \
    float name##At(int i) { \
        if (!isHalf) return uintBitsToFloat(name##Words[i]); \
        return unpackHalf2x16(name##Words[i >> 1] >> ((i & 1) * 16)).x; \
    } \
    vec4 name##Each(ivec4 i) { return vec4(name##At(i.x), name##At(i.y), name##At(i.z), name##At(i.w)); } \
    vec4 name##Quad(int i) { \
        if (isHalf) return unpackQuad(name##Halves[i]); \
        return name##Floats[i]; \
    }

layout(binding = 0) writeonly buffer ResultBlock1 { float resultScalars[]; };
layout(binding = 0) writeonly buffer ResultBlockBytes { uint resultBytes[]; };
layout(binding = 0) writeonly buffer ResultBlock2 { uvec2 resultHalves[]; };
layout(binding = 0) writeonly buffer ResultBlock4 { vec4 resultFloats[]; };

SETTING(0) bool RESULT_HALF = false;

// With a step, the result is stored as int8: each element is RESULT_STEP * (q - RESULT_ZERO).
layout(constant_id = 60) const float RESULT_STEP = 0.0;
layout(constant_id = 61) const int RESULT_ZERO = 0;

// Adding 1.5 * 2^23 rounds a float, and leaves the integer in its lowest bits.
uint packBytes(vec4 v) {
    uvec4 q = floatBitsToUint(v * (1.0 / RESULT_STEP) + (12582912.0 + float(RESULT_ZERO)));
    return bitfieldInsert(bitfieldInsert(bitfieldInsert(q.x, q.y, 8, 8), q.z, 16, 8), q.w, 24, 8);
}

#include "range.glsl"

// Stores the first few lanes of v, and zeros as the padding that follows them.
void storeQuad(int i, vec4 v, int lanes) {
    v = mix(vec4(0), v, lessThan(LANES, ivec4(lanes)));
    if (RESULT_STEP != 0.0) resultBytes[i] = packBytes(v);
    else if (RESULT_HALF) resultHalves[i] = packQuad(v);
    else resultFloats[i] = v;
    if (RESULT_HALF && WATCHED_ROWS != 0u) noteRange(uint(i), v);
}
