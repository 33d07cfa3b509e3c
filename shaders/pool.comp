#version 450
// The maximum or the mean under a window.
#include "common.glsl"
#include "window.glsl"

layout(constant_id = 13) const bool MAXIMUM = false;
layout(constant_id = 14) const bool COUNT_PADDING = false;
layout(constant_id = 15) const int PAD_BOTTOM = 0;
layout(constant_id = 16) const int PAD_RIGHT = 0;

INPUT(image, 1, HALF)

void main() {
    int pixel = invocationIndex() / outQuads, quad = invocationIndex() % outQuads;
    if (pixel >= outPixels) return;

    Origin origin = originOf(pixel);
    vec4 neutral = vec4(MAXIMUM ? -INFINITY : 0.0), result = neutral;
    int count = 0;
    for (int y = 0; y < WINDOW_HEIGHT; y++) {
        for (int x = 0; x < WINDOW_WIDTH; x++) {
            int under = quadUnder(origin, y, x);
            vec4 seen = mix(imageQuad(max(under, 0) + quad), neutral, bvec4(under < 0));
            result = MAXIMUM ? max(result, seen) : result + seen;
            bool withinPadding = origin.y + y * DILATION_Y < inHeight + PAD_BOTTOM && origin.x + x * DILATION_X < inWidth + PAD_RIGHT;
            count += int(COUNT_PADDING ? withinPadding : under >= 0);
        }
    }
    storeQuad(invocationIndex(), MAXIMUM ? result : result / float(max(count, 1)), HALF);
}
