// Reads ops.Cache, and the places of a pass's tokens.
SETTING(1) int HEAD_WIDTH = 8;
SETTING(2) int INT8_GROUP = 0; // zero for fp16

#define heads SIZE(0)
#define cacheHeads SIZE(1)
#define context SIZE(2)
#define scalesAt SIZE(3) // in words
#define window SIZE(4)
#define scoreScale intBitsToFloat(SIZE(5)) // times log2(e)
#define tokens SIZE(6)

const int OCTETS = HEAD_WIDTH / 8;
const float MASKED = -1e30;

INPUT(query, 1, false)
INPUT(place, 2, false)
layout(binding = 3) readonly buffer CacheBlock1 { uint cacheWords[]; };
layout(binding = 3) readonly buffer CacheBlock2 { uvec2 cachePairs[]; };
layout(binding = 3) readonly buffer CacheBlock4 { uvec4 cacheQuads[]; };

// The line of a query head's first key. Its values lie one context further on.
int firstLine(int slot, int head) { return (slot * cacheHeads + head / (heads / cacheHeads)) * 2 * context; }

// Eight halves, or eight bytes and their scale.
uvec4 fetchOctet(int line, int octet) {
    uint at = uint(line * OCTETS + octet);
    if (INT8_GROUP == 0) return cacheQuads[at];
    return uvec4(cachePairs[at], cacheWords[scalesAt + at / uint(max(INT8_GROUP / 8, 1))], 0);
}

vec4 quadOf(uvec4 octet, int which) {
    if (INT8_GROUP == 0) return unpackQuad(which == 0 ? octet.xy : octet.zw);
    return unpackSnorm4x8(octet[which]) * (127.0 * uintBitsToFloat(octet.z));
}
