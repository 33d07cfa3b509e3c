#version 450
// result = epilogue(a operation b). With no operation it copies, which is how layouts change.
#include "common.glsl"
#include "epilogue.glsl"
#include "walk.glsl"

// As ops.Operation. Booleans are 0 and 1.
const int COPY = 0, WHERE = 1, ADD = 2, SUB = 3, MUL = 4, DIV = 5, MAX = 6, MIN = 7, POW = 8,
    LEAK = 11, EQUAL = 12, NOT_EQUAL = 13, LESS = 14, LESS_OR_EQUAL = 15;

SETTING(5) int OPERATION = COPY;

WALKED(a, 1)
WALKED(b, 2)
WALKED(c, 3)

vec4 operate(Place p) {
    vec4 a = aAtPlace(p, 0);
    if (OPERATION == COPY) return a;
    vec4 b = bAtPlace(p, 0);
    if (OPERATION == WHERE) return mix(b, cAtPlace(p, 0), equal(a, vec4(0)));
    if (OPERATION == ADD) return a + b;
    if (OPERATION == SUB) return a - b;
    if (OPERATION == MUL) return a * b;
    if (OPERATION == DIV) return divide(a, b);
    if (OPERATION == LEAK) return mix(a, a * b, lessThan(a, vec4(0)));
    if (OPERATION == POW) return power(a, b);
    if (OPERATION == MAX || OPERATION == MIN) return mix(mix(OPERATION == MAX ? max(a, b) : min(a, b), a, isnan(a)), b, isnan(b));
    // Drivers may assume that a comparison never meets a NaN.
    vec4 ordered = (1.0 - vec4(isnan(a))) * (1.0 - vec4(isnan(b)));
    if (OPERATION == EQUAL) return ordered * vec4(equal(a, b));
    if (OPERATION == NOT_EQUAL) return 1.0 - ordered * vec4(equal(a, b));
    return ordered * vec4(OPERATION == LESS ? lessThan(a, b) : lessThanEqual(a, b));
}

void main() {
    if (invocationIndex() >= placeCount) return;
    Place p = placeOf(invocationIndex());
    storeAtPlace(p, 0, epilogue(operate(p), vec4(0)));
}
