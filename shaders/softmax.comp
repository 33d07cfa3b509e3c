#version 450
// The softmax of SCALE * x + mask along one axis. The walk is over the other axes.
#include "common.glsl"
#include "walk.glsl"
#include "team.glsl"

SETTING(7) bool MASKED = false;
SETTING(8) float SCALE = 1.0;
SETTING(9) bool LOGARITHM = false;
SETTING(10) bool ZERO_NAN = false;

#define EXTENT OWN_SIZE_0
#define OUT_STEP OWN_SIZE_1
#define STEP OWN_SIZE_2
#define MASK_STEP OWN_SIZE_3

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
