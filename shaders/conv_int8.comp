#version 450
// Convolution on cooperative matrices: int8 operands, int32 sums. The bias is followed by each channel's scale.
#define MARKS_AT_END
#include "conv.glsl"
#define OPERAND int8_t
#define SUM_TYPE int
#include "matrix.glsl"

// A matrix starts at a slot, so one that is only 8 deep leaves half of each unused.
const int PER_SLOT = MATRIX_K < 16 ? 8 : 16;
#define PADDING uint(SIZE(14)) // the input's zero, four times
#define imageSlot(i) (PER_SLOT == 8 ? imageHalves[i].xyxy : imageWide[i])
#define weightSlot(i) (PER_SLOT == 8 ? weightHalves[i].xyxy : weightWide[i])
#define SumQuad ivec4
#define sumOf(bits) ivec4(bits)
#define scaleQuad(quad) biasQuad(outQuads + quad)

#include "conv_matrix.glsl"
