// Reductions along the middle axis of [outer, extent, inner]. A team of
// invocations shares each row, and meets in shared memory.
layout(constant_id = 4) const int TEAM = 1; // a power of two, up to the workgroup's size

layout(push_constant) uniform Rows { int rows, extent, inner; };

shared vec4 partial[gl_WorkGroupSize.x];

// Neighbouring invocations take neighbouring rows, which lie side by side in memory.
int rowsPerWorkgroup() { return int(gl_WorkGroupSize.x) / TEAM; }
int member() { return int(gl_LocalInvocationID.x) / rowsPerWorkgroup(); }
int seat() { return int(gl_LocalInvocationID.x) % rowsPerWorkgroup(); }

// Spare invocations repeat the last row, since all must reach the barriers.
bool hasRow() { return workgroupIndex() * rowsPerWorkgroup() + seat() < rows; }
int row() { return min(workgroupIndex() * rowsPerWorkgroup() + seat(), rows - 1); }
int rowStart() { return row() / inner * extent * inner + row() % inner; }

// Returns, to every member, the team's maximum or sum.
vec4 meet(vec4 own, bool maximum) {
    if (TEAM == 1) return own;
    barrier();
    partial[gl_LocalInvocationID.x] = own;
    for (int reach = TEAM / 2; reach > 0; reach /= 2) {
        barrier();
        if (member() < reach) {
            vec4 other = partial[gl_LocalInvocationID.x + reach * rowsPerWorkgroup()];
            own = maximum ? max(own, other) : own + other;
            partial[gl_LocalInvocationID.x] = own;
        }
    }
    barrier();
    return partial[seat()];
}
