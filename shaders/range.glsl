// Notes the range of what a kernel stores as fp16, for range_check.comp to judge.
// Each row, which is one item of the batch, has three marks.
layout(constant_id = 64) const uint WATCHED_ROW_QUADS = 0u;
layout(binding = 5) writeonly buffer RangeBlock { uint rangeMarks[]; };

const uint MARK_TINY = 0u, MARK_ORDINARY = 1u, MARK_HUGE = 2u;

// A row that is all below this has most of its numbers among fp16's subnormals, which have few bits.
const float LEAST_ORDINARY = 1.0 / 1024.0;
const float LEAST_HUGE = 65504.0;

// Nearly every quad is ordinary, and that many stores to one word would be slow. So only about 128 runs of 32 quads
// in a row say so. Multiples of the golden ratio pick them, since those line up with no layout.
const uint SAMPLED_SHARE = 0xFFFFFFFFu / (WATCHED_ROW_QUADS / 4096u + 1u);

void noteRange(uint quad, vec4 v) {
    vec4 sizes = abs(v);
    float largest = max(max(sizes.x, sizes.y), max(sizes.z, sizes.w));
    uint marks = 4u * (quad / max(WATCHED_ROW_QUADS, 1u));
    if (largest >= LEAST_HUGE) {
        // An infinity is stored as it is, so it is no loss.
        if (any(greaterThanEqual(mix(sizes, vec4(0), isinf(sizes)), vec4(LEAST_HUGE)))) rangeMarks[marks + MARK_HUGE] = 1u;
    } else if (largest >= LEAST_ORDINARY) {
        if ((quad >> 5) * 0x9E3779B1u <= SAMPLED_SHARE) rangeMarks[marks + MARK_ORDINARY] = 1u;
    } else if (largest > 0.0) {
        rangeMarks[marks + MARK_TINY] = 1u;
    }
}
