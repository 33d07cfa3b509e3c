#version 450
// Convolution on cooperative matrices: fp16 operands, fp32 sums.
#define MARKS_AT_END
#include "conv.glsl"
#define OPERAND float16_t
#define SUM_TYPE float
#include "matrix.glsl"

const int PER_SLOT = 8;
#define PADDING 0u
#define imageSlot(i) imageWide[i]
#define weightSlot(i) weightWide[i]
#define SumQuad vec4
#define sumOf(bits) uintBitsToFloat(bits)
#define scaleQuad(quad) vec4(1)

#include "conv_matrix.glsl"
