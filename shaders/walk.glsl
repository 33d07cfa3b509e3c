// Visits each element of a result, or each four along its padded axis, while following up to three inputs by their own strides.
SETTING(1) int RANK = 1;
SETTING(2) bool QUADS = false;
SETTING(3) int HALVES = 0;  // a bit for each input that holds fp16
SETTING(4) int ALIGNED = 0; // a bit for each input whose four lanes are one load

// In each ivec4 here, x is the result's and y, z and w are the inputs'.
#define placeCount SIZE(0)
#define laneCount SIZE(1) // the innermost axis's real size
#define starts ivec4(SIZE(2), SIZE(3), SIZE(4), SIZE(5))
#define innermostStrides ivec4(SIZE(7), SIZE(8), SIZE(9), SIZE(10))

// A kernel may have five sizes of its own, which take the place of a fifth axis.
#define OWN_SIZE_0 SIZE(26)
#define OWN_SIZE_1 SIZE(27)
#define OWN_SIZE_2 SIZE(28)
#define OWN_SIZE_3 SIZE(29)
#define OWN_SIZE_4 SIZE(30)

// Place is where one invocation works.
struct Place {
    ivec4 at;    // the offsets, apart from the innermost axis
    int first;   // along that axis
    ivec4 lanes; // the same for each lane, with padding standing on the last real element
};

Place placeOf(int index) {
    uint rest = uint(index);
    int first = int(rest % uint(SIZE(6))) * (QUADS ? 4 : 1);
    ivec4 at = starts;
#define AXIS(number, inner, size, a, b, c, d) \
    if (RANK > number) { rest /= uint(SIZE(inner)); at += int(rest % uint(SIZE(size))) * ivec4(SIZE(a), SIZE(b), SIZE(c), SIZE(d)); }
    AXIS(1, 6, 11, 12, 13, 14, 15)
    AXIS(2, 11, 16, 17, 18, 19, 20)
    AXIS(3, 16, 21, 22, 23, 24, 25)
    AXIS(4, 21, 26, 27, 28, 29, 30)
    return Place(at, first, QUADS ? min(first + LANES, laneCount - 1) : ivec4(first));
}

// WALKED(x, 1) declares input 1, and xAtPlace(place, further offset).
#define WALKED(name, slot) \
    INPUT(name, slot, ((HALVES & (1 << slot)) != 0)) \
    vec4 name##AtPlace(Place p, int offset) { \
        int at = p.at[slot] + offset, stride = innermostStrides[slot]; \
        if (!QUADS) return vec4(name##At(at + p.first * stride)); \
        if ((ALIGNED & (1 << slot)) != 0) return name##Quad((at + p.lanes.x) >> 2); \
        return name##Each(at + p.lanes * stride); \
    }

void storeAtPlace(Place p, int offset, vec4 v) {
    if (QUADS) storeQuad((p.at.x + offset + p.first) >> 2, v, laneCount - p.first);
    else resultScalars[p.at.x + offset + p.first * innermostStrides.x] = v.x;
}
