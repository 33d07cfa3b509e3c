#version 450
// The maximum or the mean under a window.
#include "common.glsl"
#include "window.glsl"

SETTING(12) bool MAXIMUM = false;
SETTING(13) bool COUNT_PADDING = false;
SETTING(14) int PAD_BOTTOM = 0;
SETTING(15) int PAD_RIGHT = 0;

void main() {
    int pixel = int(uint(invocationIndex()) / uint(outQuads)), quad = int(uint(invocationIndex()) % uint(outQuads));
    if (pixel >= outPixels) return;

    Origin origin = originOf(pixel);
    vec4 neutral = vec4(MAXIMUM ? -INFINITY : 0.0), result = neutral;
    int count = 0;
    for (int y = 0; y < WINDOW_HEIGHT; y++) {
        for (int x = 0; x < WINDOW_WIDTH; x++) {
            int under = quadUnder(origin, y, x);
            vec4 seen = seenAt(under, quad, neutral);
            vec4 larger = mix(mix(max(result, seen), result, isnan(result)), seen, isnan(seen)); // max alone drops a NaN
            result = MAXIMUM ? larger : result + seen;
            bool withinPadding = origin.y + y * DILATION_Y < inHeight + PAD_BOTTOM && origin.x + x * DILATION_X < inWidth + PAD_RIGHT;
            count += int(COUNT_PADDING ? withinPadding : under >= 0);
        }
    }
    storePixel(pixel, quad, MAXIMUM ? result : result / float(max(count, 1)));
}
