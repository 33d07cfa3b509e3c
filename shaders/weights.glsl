// Quantised weights, in the tiles that dispatch/tiles.go packs them into. A chunk is 32 weights of one row.
layout(binding = 2) readonly buffer WeightBlock1 { uint weightWords[]; };
layout(binding = 2) readonly buffer WeightBlock2 { uvec2 weightPairs[]; };
layout(binding = 2) readonly buffer WeightBlock4 { uvec4 weightQuads[]; };

// A format is a code's bits, how it is scaled, and its zero. It is always a constant, so the branches on it cost nothing.
const int IEEE = 0, BRAIN_FLOAT = 1, ONE_SCALE = 2, SCALE_AND_MIN = 3, BYTE_SCALE_AND_MIN = 4, TWO_BYTE_SCALES = 5, NIBBLES = 6;
int bitsOf(int format) { return format & 63; }
int scalingOf(int format) { return format >> 6 & 15; }
int zeroOf(int format) { return format >> 10; }
bool isFloat(int format) { return scalingOf(format) < ONE_SCALE; }

struct Chunk {
    uvec4 wide[8];
    uvec2 crumbs;
    uint single, small, large;
};

Chunk fetchChunk(int format, uint tile, uint chunks, uint chunk, uint lane) {
    Chunk c;
    uint bits = uint(bitsOf(format)), at = tile;
    int scaling = scalingOf(format);
    [[unroll]] for (uint i = 0; i < 8; i++) c.wide[i] = i < bits / 4 ? weightQuads[at / 4 + (chunk * (bits / 4) + i) * 16 + lane] : uvec4(0);
    at += chunks * 16 * (bits & ~3u);
    c.crumbs = (bits & 2) != 0 ? weightPairs[at / 2 + chunk * 16 + lane] : uvec2(0);
    at += chunks * 16 * (bits & 2);
    c.single = (bits & 1) != 0 ? weightWords[at + chunk * 16 + lane] : 0;
    at += chunks * 16 * (bits & 1);
    c.small = scaling == ONE_SCALE || scaling > SCALE_AND_MIN ? weightWords[at + chunk * 8 + lane % 8] : 0;
    c.large = 0;
    if (scaling == SCALE_AND_MIN) c.large = weightWords[at + chunk * 16 + lane];
    if (scaling > SCALE_AND_MIN) c.large = weightWords[at + chunks * 8 + chunk / 8 * 16 + lane];
    return c;
}

// The scales of the chunk's two halves, then what is taken from each.
vec4 scalesOf(int format, Chunk c, uint lane) {
    int scaling = scalingOf(format);
    uint small = c.small >> (lane / 8 * 16);
    vec4 both = unpackHalf2x16(c.large).xxyy;
    if (scaling == ONE_SCALE) return vec4(unpackHalf2x16(small).xx, 0, 0);
    if (scaling == SCALE_AND_MIN) return both;
    if (scaling == BYTE_SCALE_AND_MIN) return both * vec2(small & 255, small >> 8 & 255).xxyy;
    if (scaling == TWO_BYTE_SCALES) return vec4(both.x * vec2(bitfieldExtract(int(small), 0, 8), bitfieldExtract(int(small), 8, 8)), 0, 0);
    if (scaling == NIBBLES) return both * vec4(uvec4(small) >> uvec4(0, 8, 4, 12) & 15);
    return vec4(1, 1, 0, 0);
}

bool hasMins(int format) { return scalingOf(format) > ONE_SCALE && scalingOf(format) != TWO_BYTE_SCALES; }

// Moves a field from one place in each byte to another.
uint moved(uint word, int from, int to, uint mask) { return (from > to ? word >> (from - to) : word << (to - from)) & (mask * 0x01010101u << to); }

// The codes of weights 4i to 4i+3, in bytes 0, 2, 1 and 3.
uint codesOf(int format, Chunk c, int i) {
    int bits = bitsOf(format);
    if (bits == 8) return c.wide[i / 4][i % 4];
    uint codes = 0;
    if ((bits & 4) != 0) codes = moved(c.wide[0][i / 2], i % 2 * 4, 0, 15);
    if ((bits & 2) != 0) codes |= moved(c.crumbs[i / 4], i % 4 * 2, bits & 4, 3);
    if ((bits & 1) != 0) codes |= moved(c.single, i, bits & 6, 1);
    return codes;
}

uvec2 sixteenBitsOf(Chunk c, int i) { return i % 2 == 0 ? c.wide[i / 2].xy : c.wide[i / 2].zw; }

// Weights 4i to 4i+3, before they are scaled.
vec4 unscaled(int format, Chunk c, int i) {
    if (bitsOf(format) == 32) return uintBitsToFloat(c.wide[i]);
    if (scalingOf(format) == IEEE) return unpackQuad(sixteenBitsOf(c, i));
    if (scalingOf(format) == BRAIN_FLOAT) return uintBitsToFloat(sixteenBitsOf(c, i).xxyy << uvec4(16, 0, 16, 0) & 0xFFFF0000u);
    // GPUs convert integers slowly, so each code is set into the last places of a float, 2^23 or 2^15.
    uint codes = codesOf(format, c, i);
    uvec4 set = uvec2(codes, codes >> 16).xyxy & uvec2(0xFF, 0xFF00).xxyy | uvec2(0x4B000000, 0x47000000).xxyy;
    precise vec4 exact = uintBitsToFloat(set) - (vec2(8388608.0, 32768.0).xxyy + float(zeroOf(format)));
    return exact;
}

// Loads only what weights 4i to 4i+3 need, as the first of a chunk. Here i need not be a constant.
Chunk fetchQuad(int format, uint tile, uint chunks, uint chunk, uint lane, uint i) {
    Chunk c;
    uint bits = uint(bitsOf(format)), wideBits = bits & ~3u, row = chunk * 16 + lane;
    uint firstBit = 4 * i * wideBits, at = tile + ((chunk * (bits / 4) + firstBit / 128) * 16 + lane) * 4 + firstBit / 32 % 4;
    c.wide[0] = uvec4(0);
    if (bits == 32) c.wide[0] = weightQuads[at / 4];
    else if (bits == 16) c.wide[0].xy = weightPairs[at / 2];
    else if (bits == 8) c.wide[0].x = weightWords[at];
    else if (wideBits == 4) c.wide[0].x = weightWords[at] >> (i % 2 * 4);
    at = tile + chunks * 16 * wideBits;
    c.crumbs = uvec2((bits & 2) != 0 ? weightWords[at + 2 * row + i / 4] >> (i % 4 * 2) : 0);
    at += chunks * 16 * (bits & 2);
    c.single = (bits & 1) != 0 ? weightWords[at + row] >> i : 0;
    return c;
}
