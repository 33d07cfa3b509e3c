// What the kernels on cooperative matrices share.
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_EXT_shader_explicit_arithmetic_types : require

SETTING(13) int MATRIX_M = 16; // the device's own shape
SETTING(14) int MATRIX_N = 16;
SETTING(15) int MATRIX_K = 16;
SETTING(16) int THREADS = 32; // the workgroup's size again, which GLSL cannot size an array by

#define MatrixA coopmat<OPERAND, gl_ScopeSubgroup, MATRIX_M, MATRIX_K, gl_MatrixUseA>
#define MatrixB coopmat<OPERAND, gl_ScopeSubgroup, MATRIX_K, MATRIX_N, gl_MatrixUseB>
#define MatrixSum coopmat<SUM_TYPE, gl_ScopeSubgroup, MATRIX_M, MATRIX_N, gl_MatrixUseAccumulator>
#define BY_ROWS gl_CooperativeMatrixLayoutRowMajor
#define BY_COLUMNS gl_CooperativeMatrixLayoutColumnMajor

// The threads deal out a tile's items between them; this is a thread's i'th.
uint item(int i) { return gl_LocalInvocationID.x + uint(i * THREADS); }
bool exists(int i, int items) { return (i + 1) * THREADS <= items || item(i) < uint(items); }
