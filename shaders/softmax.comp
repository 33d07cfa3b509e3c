#version 450
// The softmax of SCALE * x + mask along one axis. The walk is over the other axes.
#include "common.glsl"
#include "walk.glsl"
#include "team.glsl"

SETTING(7) int EXTENT = 1;
SETTING(8) int OUT_STEP = 1;
SETTING(9) int STEP = 1;
SETTING(10) int MASK_STEP = 0;
SETTING(11) bool MASKED = false;
SETTING(12) float SCALE = 1.0;
SETTING(13) bool LOGARITHM = false;
SETTING(14) bool ZERO_NAN = false;

WALKED(x, 1)
WALKED(mask, 2)

vec4 score(Place p, int i) { return SCALE * xAtPlace(p, i * STEP) + (MASKED ? maskAtPlace(p, i * MASK_STEP) : vec4(0)); }

void main() {
    Place p = placeOf(min(teamsRow(), placeCount - 1));
    vec4 largest = vec4(-INFINITY), sum = vec4(0);
    for (int i = member(); i < EXTENT; i += TEAM) largest = max(largest, score(p, i));
    largest = meet(MAXIMUM, largest);
    for (int i = member(); i < EXTENT; i += TEAM) sum += exp(score(p, i) - largest);
    sum = meet(SUM, sum);
    if (teamsRow() >= placeCount) return;
    for (int i = member(); i < EXTENT; i += TEAM) {
        vec4 y = LOGARITHM ? score(p, i) - largest - log(sum) : exp(score(p, i) - largest) / sum;
        storeAtPlace(p, i * OUT_STEP, ZERO_NAN ? mix(y, vec4(0), isinf(largest)) : y);
    }
}
