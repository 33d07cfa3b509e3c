#version 450
// Combines, in fp32, the elements along one axis of x. The walk is over the other axes.
#include "common.glsl"
#include "walk.glsl"
#include "team.glsl"

SETTING(7) int OPERATION = SUM;

#define EXTENT OWN_SIZE_0
#define STEP OWN_SIZE_1
#define DIVISOR OWN_SIZE_2

WALKED(x, 1)

void main() {
    Place p = placeOf(min(teamsRow(), placeCount - 1));
    vec4 own = xAtPlace(p, member() * STEP); // a team is never larger than its row
    for (int i = member() + TEAM; i < EXTENT; i += TEAM) own = combine(OPERATION, own, xAtPlace(p, i * STEP));
    own = meet(OPERATION, own);
    if (teamsRow() < placeCount && member() == 0) storeAtPlace(p, 0, own / float(DIVISOR));
}
