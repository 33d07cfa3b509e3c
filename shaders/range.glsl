// Notes the range of what a kernel stores as fp16, for range_check.comp to judge.
// Each row, which is one item of the batch, has three marks.
layout(constant_id = 64) const uint WATCHED_ROW_QUADS = 0u;
layout(constant_id = 65) const uint WATCHED_ROWS = 0u; // two stands for more, so that batches share a pipeline
layout(constant_id = 66) const bool LONG_ROWS = false; // most invocations store within one row
layout(binding = 5) writeonly buffer RangeBlock { uint rangeMarks[]; };

const uint MARK_TINY = 0u, MARK_ORDINARY = 1u, MARK_HUGE = 2u;

// A row that is all below this has most of its numbers among fp16's subnormals, which have few bits.
const float LEAST_ORDINARY = 1.0 / 1024.0;
const float LEAST_HUGE = 65504.0;

// Nearly every quad is ordinary, and that many stores to one word would be slow. So only about 16 runs of 32 quads
// in a row say so. Multiples of the golden ratio pick them, since those line up with no layout.
const uint SAMPLED_SHARE = 0xFFFFFFFFu / (WATCHED_ROW_QUADS / 512u + 1u);

// The largest size that this invocation has stored since it last made a mark, and the first and latest quad among those.
const uint NO_QUAD = 0xFFFFFFFFu;
float largestStored = 0.0;
uint firstStored = NO_QUAD, latestStored = 0u;

uint rowOf(uint quad) { return WATCHED_ROWS > 1u ? quad / max(WATCHED_ROW_QUADS, 1u) : 0u; }

// A kernel that defines MARKS_AT_END calls this after its last store. For the others, each store does.
void markRange() {
    if (WATCHED_ROWS == 0u) return;
    // What was stored across rows says nothing of how small either is.
    bool inOneRow = !LONG_ROWS || rowOf(firstStored) == rowOf(latestStored);
    bool ordinary = largestStored >= LEAST_ORDINARY && largestStored < LEAST_HUGE;
    bool sampled = (latestStored >> 5) * 0x9E3779B1u <= SAMPLED_SHARE;
    uint mark = ordinary ? MARK_ORDINARY : largestStored < LEAST_ORDINARY ? MARK_TINY : MARK_HUGE;
    bool matters = ordinary ? sampled : largestStored > 0.0;
    if (matters && (inOneRow || mark == MARK_HUGE)) rangeMarks[4u * rowOf(latestStored) + mark] = 1u;
    largestStored = 0.0;
    firstStored = NO_QUAD;
}

void noteRange(uint quad, vec4 v) {
#ifdef MARKS_AT_END
    if (!LONG_ROWS && rowOf(quad) != rowOf(latestStored)) markRange();
#endif
    vec4 sizes = abs(v);
    largestStored = max(largestStored, max(max(sizes.x, sizes.y), max(sizes.z, sizes.w)));
    firstStored = min(firstStored, quad);
    latestStored = quad;
#ifndef MARKS_AT_END
    markRange();
#endif
}
