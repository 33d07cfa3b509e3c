// What every kernel shares. Binding 0 is its result; inputs follow from 1.
// Specialisation constants 0 to 3 are the workgroup size and the activation.
#extension GL_EXT_control_flow_attributes : require

layout(local_size_x_id = 0) in;

// Work is one long row, folded only because an axis may hold just 65,535 workgroups.
int workgroupIndex() { return int(gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x); }
int invocationIndex() { return workgroupIndex() * int(gl_WorkGroupSize.x) + int(gl_LocalInvocationID.x); }

#define INFINITY uintBitsToFloat(0x7F800000u)

// Halves are packed by hand, so fp16 storage needs no device feature.
vec4 unpackQuad(uvec2 bits) { return vec4(unpackHalf2x16(bits.x), unpackHalf2x16(bits.y)); }

// packHalf2x16 may truncate, and that bias would add up from layer to layer. Round to nearest even first.
uvec2 packQuad(vec4 v) {
    uvec4 bits = floatBitsToUint(v);
    vec4 rounded = uintBitsToFloat((bits + 0xFFFu + ((bits >> 13) & 1u)) & ~0x1FFFu);
    v = mix(rounded, v, isnan(v));
    return uvec2(packHalf2x16(v.xy), packHalf2x16(v.zw));
}

// INPUT(x, 1, HALF) declares xAt(element) and xQuad(index of four elements).
#define INPUT(name, slot, isHalf) \
    layout(binding = slot) readonly buffer name##Block1 { uint name##Words[]; }; \
    layout(binding = slot) readonly buffer name##Block2 { uvec2 name##Halves[]; }; \
    layout(binding = slot) readonly buffer name##Block4 { vec4 name##Floats[]; }; \
    float name##At(int i) { \
        if (!isHalf) return uintBitsToFloat(name##Words[i]); \
        return unpackHalf2x16(name##Words[i >> 1] >> ((i & 1) * 16)).x; \
    } \
    vec4 name##Quad(int i) { \
        if (isHalf) return unpackQuad(name##Halves[i]); \
        return name##Floats[i]; \
    }

layout(binding = 0) writeonly buffer ResultBlock1 { float resultScalars[]; };
layout(binding = 0) writeonly buffer ResultBlock2 { uvec2 resultHalves[]; };
layout(binding = 0) writeonly buffer ResultBlock4 { vec4 resultFloats[]; };

void storeQuad(int i, vec4 v, bool isHalf) {
    if (isHalf) resultHalves[i] = packQuad(v);
    else resultFloats[i] = v;
}
