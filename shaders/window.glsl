// A window sliding over channels-last tensors.
SETTING(1) bool HALF = false; // the image, and any weights
SETTING(2) int WINDOW_HEIGHT = 1;
SETTING(3) int WINDOW_WIDTH = 1;
SETTING(4) int STRIDE_Y = 1;
SETTING(5) int STRIDE_X = 1;
SETTING(6) int DILATION_Y = 1;
SETTING(7) int DILATION_X = 1;
SETTING(8) int PAD_TOP = 0;
SETTING(9) int PAD_LEFT = 0;
SETTING(10) int SPREAD_Y = 1;
SETTING(11) int SPREAD_X = 1;

// Starts and pitches count quads. A pitch is from one pixel to the next.
#define outPixels SIZE(0) // of the whole batch
#define outHeight SIZE(1)
#define outWidth SIZE(2)
#define outChannels SIZE(3)
#define outQuads SIZE(4)
#define outStart SIZE(5)
#define outPitch SIZE(6)
#define inHeight SIZE(7)
#define inWidth SIZE(8)
#define inQuads SIZE(9)
#define inStart SIZE(10)
#define inPitch SIZE(11)

INPUT(image, 1, HALF)

// Origin is where an output pixel's window starts in the input.
struct Origin { int image, y, x; };

Origin originOf(int pixel) {
    uint row = uint(pixel) / uint(outWidth), column = uint(pixel) % uint(outWidth);
    return Origin(int(row / uint(outHeight)), int(row % uint(outHeight)) * STRIDE_Y - PAD_TOP, int(column) * STRIDE_X - PAD_LEFT);
}

// Returns the first quad of the input pixel under a tap, or -1 if the tap is on padding.
int quadUnder(Origin origin, int tapY, int tapX) {
    uint y = uint(origin.y + tapY * DILATION_Y), x = uint(origin.x + tapX * DILATION_X);
    bool inside = y < uint(inHeight * SPREAD_Y) && x < uint(inWidth * SPREAD_X) && y % SPREAD_Y == 0 && x % SPREAD_X == 0;
    return inside ? inStart + ((origin.image * inHeight + int(y / SPREAD_Y)) * inWidth + int(x / SPREAD_X)) * inPitch : -1;
}

// Loading without a branch lets all the taps' loads be in flight at once.
vec4 seenAt(int under, int quad, vec4 padding) { return mix(imageQuad(max(under, 0) + quad), padding, bvec4(under < 0)); }

void storePixel(int pixel, int quad, vec4 v) { storeQuad(outStart + pixel * outPitch + quad, v, outChannels - 4 * quad); }
