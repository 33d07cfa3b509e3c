#version 450
// Each element is a weighted sum of others along one axis. With no weights it picks one.
#include "common.glsl"
#include "walk.glsl"

SETTING(5) int TAPS = 1;
SETTING(6) bool WEIGHTED = false;

WALKED(x, 1) // with a stride of zero on that axis
layout(binding = 2) readonly buffer Offsets { int offsets[]; }; // into x, for each position and tap
WALKED(weight, 3)

void main() {
    if (invocationIndex() >= placeCount) return;
    Place p = placeOf(invocationIndex());
    vec4 sum = vec4(0);
    for (int tap = 0; tap < TAPS; tap++) {
        ivec4 entry = p.at.z + p.lanes * innermostStrides.z + tap;
        vec4 seen;
        if (QUADS && innermostStrides.z != 0) seen = xEach(p.at.y + ivec4(offsets[entry.x], offsets[entry.y], offsets[entry.z], offsets[entry.w]));
        else seen = xAtPlace(p, offsets[entry.x]);
        if (WEIGHTED) {
            vec4 weight = weightAtPlace(p, tap);
            sum += mix(weight * seen, vec4(0), equal(weight, vec4(0)));
        } else {
            sum = seen;
        }
    }
    storeAtPlace(p, 0, sum);
}
