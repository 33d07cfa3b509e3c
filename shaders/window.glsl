// A window sliding over channels-last tensors, whose channels are counted in quads.
layout(constant_id = 4) const bool HALF = false;
layout(constant_id = 5) const int WINDOW_HEIGHT = 1;
layout(constant_id = 6) const int WINDOW_WIDTH = 1;
layout(constant_id = 7) const int STRIDE_Y = 1;
layout(constant_id = 8) const int STRIDE_X = 1;
layout(constant_id = 9) const int DILATION_Y = 1;
layout(constant_id = 10) const int DILATION_X = 1;
layout(constant_id = 11) const int PAD_TOP = 0;
layout(constant_id = 12) const int PAD_LEFT = 0;

// Sizes as push constants let layers share a pipeline, which matters where
// compiling is slow. Fixed sizes make the index arithmetic cheaper.
#ifdef FIXED_SIZES
layout(constant_id = 14) const int outPixels = 1;
layout(constant_id = 15) const int outHeight = 1;
layout(constant_id = 16) const int outWidth = 1;
layout(constant_id = 17) const int outQuads = 2;
layout(constant_id = 18) const int inHeight = 1;
layout(constant_id = 19) const int inWidth = 1;
layout(constant_id = 20) const int inQuads = 2;
#else
layout(push_constant) uniform Sizes {
    int outPixels; // of the whole batch
    int outHeight, outWidth, outQuads;
    int inHeight, inWidth, inQuads;
};
#endif

// Origin is where an output pixel's window starts in the input.
struct Origin { int image, y, x; };

Origin originOf(int pixel) {
    uint row = uint(pixel) / uint(outWidth), column = uint(pixel) % uint(outWidth);
    return Origin(int(row / uint(outHeight)), int(row % uint(outHeight)) * STRIDE_Y - PAD_TOP, int(column) * STRIDE_X - PAD_LEFT);
}

// Returns the first quad of the input pixel under a tap, or -1 if the tap is on padding.
int quadUnder(Origin origin, int tapY, int tapX) {
    int y = origin.y + tapY * DILATION_Y, x = origin.x + tapX * DILATION_X;
    bool inside = uint(y) < uint(inHeight) && uint(x) < uint(inWidth);
    return inside ? ((origin.image * inHeight + y) * inWidth + x) * inQuads : -1;
}
