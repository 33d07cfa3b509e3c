// A team of invocations shares each row of a reduction, and meets in shared memory.
SETTING(5) int TEAM = 1;          // a power of two, up to the workgroup's size
SETTING(6) bool TOGETHER = false; // members are neighbours, as a row's elements are; otherwise rows are

const int SUM = 2, PRODUCT = 4, MAXIMUM = 6, MINIMUM = 7; // as ops.Operation

int rowsPerWorkgroup() { return int(gl_WorkGroupSize.x) / TEAM; }
int member() { return TOGETHER ? int(gl_LocalInvocationID.x) % TEAM : int(gl_LocalInvocationID.x) / rowsPerWorkgroup(); }
int seat() { return TOGETHER ? int(gl_LocalInvocationID.x) / TEAM : int(gl_LocalInvocationID.x) % rowsPerWorkgroup(); }

// It may be past the last row. Such invocations repeat that row, since all must reach the barriers.
int teamsRow() { return workgroupIndex() * rowsPerWorkgroup() + seat(); }

vec4 combine(int operation, vec4 a, vec4 b) {
    if (operation == SUM) return a + b;
    if (operation == PRODUCT) return a * b;
    return mix(mix(operation == MAXIMUM ? max(a, b) : min(a, b), a, isnan(a)), b, isnan(b));
}

// Returns to every member what the team's values combine to, in a fixed order: eight at a time, level by level.
vec4 meet(int operation, vec4 own) {
    int spacing = TOGETHER ? 1 : rowsPerWorkgroup(), head = int(gl_LocalInvocationID.x) - member() * spacing;
    [[unroll]] for (int reach = 1; reach < TEAM; reach *= 8) {
        barrier();
        scratch[gl_LocalInvocationID.x] = floatBitsToUint(own);
        barrier();
        int first = head + (member() / (8 * reach) * 8 * reach) * spacing;
        own = uintBitsToFloat(scratch[first]);
        [[unroll]] for (int i = 1; i < 8; i++) {
            if (i * reach < TEAM) own = combine(operation, own, uintBitsToFloat(scratch[first + i * reach * spacing]));
        }
    }
    return own;
}
