#include "textflag.h"

// Every routine keeps: R0 weights, R1 input, R2 scales, R3 sums, R4 out, R5 rows left, R6 blocks left.
// V0 and V1 sum a row's products, V2 what its zeros or minimums take away. V3 and V4 hold a run of 32 codes.

// Instructions that Go's assembler lacks, on registers given by number, with the result last.
#define OP2(code, n, d) WORD $(code | (n)<<5 | (d))
#define OP3(code, m, n, d) WORD $(code | (m)<<16 | (n)<<5 | (d))
#define FADD4(m, n, d) OP3(0x4E20D400, m, n, d)
#define FADDP4(m, n, d) OP3(0x6E20D400, m, n, d)
#define FMUL4(m, n, d) OP3(0x6E20DC00, m, n, d)
#define FMUL_LANE(m, i, n, d) OP3((0x4F809000 | ((i)&1)<<21 | ((i)>>1)<<11), m, n, d)
#define FMLA_LANE(m, i, n, d) OP3((0x4F801000 | ((i)&1)<<21 | ((i)>>1)<<11), m, n, d)
#define SCVTF4(n, d) OP2(0x4E21D800, n, d)
#define FCVTL(n, d) OP2(0x0E217800, n, d)
#define FCVTL2(n, d) OP2(0x4E217800, n, d)
#define SHLL16(n, d) OP2(0x2E613800, n, d)
#define SHLL16_2(n, d) OP2(0x6E613800, n, d)
#define SXTL_BYTES(n, d) OP2(0x0F08A400, n, d)
#define SXTL2_BYTES(n, d) OP2(0x4F08A400, n, d)
#define SXTL_SHORTS(n, d) OP2(0x0F10A400, n, d)
#define SXTL2_SHORTS(n, d) OP2(0x4F10A400, n, d)
#define SDOT(m, n, d) OP3(0x4E809400, m, n, d)
#define SMULL_SMLAL2(m, n, d) OP3(0x0E20C000, m, n, d); OP3(0x4E208000, m, n, d)
#define SADDLP(n, d) OP2(0x4E602800, n, d)
#define SADALP(n, d) OP2(0x4E606800, n, d)
#define CLEAR(d) OP2(0x4F000400, 0, d)

#define START \
	MOVD c_weights+0(FP), R0; MOVD c_out+32(FP), R4; MOVD c_rows+40(FP), R5; VMOVI $15, V30.B16

#define NEW_ROW \
	MOVD c_input+8(FP), R1; MOVD c_scales+16(FP), R2; MOVD c_sums+24(FP), R3; MOVD c_blocks+48(FP), R6; CLEAR(0); CLEAR(1); CLEAR(2)

#define END_ROW \
	FADD4(1, 0, 0); FADDP4(0, 0, 0); FADDP4(0, 0, 0); FMOVS.P F0, 4(R4); SUBS $1, R5; BNE row; RET

// Adds V2 times a factor, and ends the row.
#define END_ROW_ADDING(factor) MOVW $factor, R7; VDUP R7, V3.S4; VFMLA V3.S4, V2.S4, V1.S4; END_ROW

#define PLUS_1 0x3F800000
#define MINUS_1 0xBF800000
#define MINUS_4 0xC0800000
#define MINUS_8 0xC1000000
#define MINUS_16 0xC1800000
#define MINUS_32 0xC2000000

// Each of these leaves the next eight elements in V3 and V4.
#define LOAD_F32 VLD1.P 32(R0), [V3.S4, V4.S4]
#define LOAD_F16 VLD1.P 16(R0), [V4.H8]; FCVTL(4, 3); FCVTL2(4, 4)
#define LOAD_BF16 VLD1.P 16(R0), [V4.H8]; SHLL16(4, 3); SHLL16_2(4, 4)
#define LOAD_INT8 VLD1.P 8(R0), [V4.B8]; SXTL_BYTES(4, 4); SXTL_SHORTS(4, 3); SXTL2_SHORTS(4, 4); SCVTF4(3, 3); SCVTF4(4, 4)
#define TIMES_FLOATS(a, b) VLD1.P 32(R1), [V5.S4, V6.S4]; VFMLA V5.S4, V3.S4, a.S4; VFMLA V6.S4, V4.S4, b.S4

#define FLOATS(load) \
	START; \
row: \
	NEW_ROW; \
block: \
	load; TIMES_FLOATS(V0, V1); SUBS $1, R6; BNE block; \
	END_ROW

TEXT ·neonF32(SB), NOSPLIT, $0-56
	FLOATS(LOAD_F32)

TEXT ·neonF16(SB), NOSPLIT, $0-56
	FLOATS(LOAD_F16)

TEXT ·neonBF16(SB), NOSPLIT, $0-56
	FLOATS(LOAD_BF16)

TEXT ·neonScoreBytes(SB), NOSPLIT, $0-56
	START
	MOVD c_scales+16(FP), R8

row:
	NEW_ROW

block:
	CLEAR(7); CLEAR(8)
	LOAD_INT8; TIMES_FLOATS(V7, V8); LOAD_INT8; TIMES_FLOATS(V7, V8)
	LOAD_INT8; TIMES_FLOATS(V7, V8); LOAD_INT8; TIMES_FLOATS(V7, V8)
	FMOVS.P 4(R8), F9; FMLA_LANE(9, 0, 7, 0); FMLA_LANE(9, 0, 8, 1)
	SUBS $1, R6; BNE block
	END_ROW

#define NOTHING_MORE
#define TIMES_SCALE FMOVS (R2), F6; FMULS F6, F5; ADD R6<<2, R2
#define WEIGH(load, d) load; FMLA_LANE(5, 0, 3, d); FMLA_LANE(5, 0, 4, d+1)

// Goes down the lines once for each chunk of their width, which takes 1<<shift bytes.
#define BLEND(shift, load, scale) \
	MOVD c_weights+0(FP), R8; MOVD c_scales+16(FP), R9; MOVD c_out+32(FP), R4; MOVD c_blocks+48(FP), R6; \
	MOVD R6, R10; SUB $1, R6, R11; \
strip: \
	MOVD R8, R0; MOVD R9, R2; MOVD c_input+8(FP), R1; MOVD c_rows+40(FP), R5; \
	CLEAR(16); CLEAR(17); CLEAR(18); CLEAR(19); CLEAR(20); CLEAR(21); CLEAR(22); CLEAR(23); \
line: \
	FMOVS.P 4(R1), F5; scale; WEIGH(load, 16); WEIGH(load, 18); WEIGH(load, 20); WEIGH(load, 22); \
	ADD R11<<shift, R0; SUBS $1, R5; BNE line; \
	VST1.P [V16.S4, V17.S4, V18.S4, V19.S4], 64(R4); VST1.P [V20.S4, V21.S4, V22.S4, V23.S4], 64(R4); \
	ADD $(1<<shift), R8; ADD $4, R9; SUBS $1, R10; BNE strip; \
	RET

TEXT ·neonBlendHalves(SB), NOSPLIT, $0-56
	BLEND(6, LOAD_F16, NOTHING_MORE)

TEXT ·neonBlendBytes(SB), NOSPLIT, $0-56
	BLEND(5, LOAD_INT8, TIMES_SCALE)

// The quantised formats are written once, in terms of DOT and DOT_MORE, which set or add to four sums of products.

#define NEXT_INPUT VLD1.P 32(R1), [V5.B16, V6.B16]
#define RUN(scales, i, sum) NEXT_INPUT; DOT(5, 3, 7); DOT_MORE(6, 4, 7); SCVTF4(7, 7); FMLA_LANE(scales, i, 7, sum)
#define RUN_OF_TWO_GROUPS(scales, i) \
	NEXT_INPUT; DOT(5, 3, 7); DOT(6, 4, 8); SCVTF4(7, 7); SCVTF4(8, 8); FMLA_LANE(scales, i, 7, 0); FMLA_LANE(scales, i+1, 8, 1)

#define LOAD_32(at, a, b) FMOVQ (at)(R0), a; FMOVQ (at+16)(R0), b
#define LOW_NIBBLES(a, b) VAND V30.B16, a.B16, V3.B16; VAND V30.B16, b.B16, V4.B16
#define HIGH_NIBBLES(a, b) VUSHR $4, a.B16, V3.B16; VUSHR $4, b.B16, V4.B16

// The formats with blocks of 32.

#define BYTES LOAD_32(2, F3, F4)
#define NIBBLES(at) FMOVQ (at)(R0), F4; VAND V30.B16, V4.B16, V3.B16; VUSHR $4, V4.B16, V4.B16
#define FIFTH_BIT(order, codes) \
	VTBL order.B16, [V9.B16], V10.B16; VCMTST V27.B16, V10.B16, V10.B16; \
	VAND V26.B16, V10.B16, V10.B16; VORR V10.B16, codes.B16, codes.B16
#define FIVE_BITS(at) NIBBLES(at+4); FMOVS (at)(R0), F9; FIFTH_BIT(V28, V3); FIFTH_BIT(V29, V4)

// offsetLane picks the block's scale or the number after it, to multiply the input's sum by.
#define SMALL_BLOCKS(size, codes, offsetLane, factor) \
	START; VMOVI $16, V26.B16; VMOVQ $0x8040201008040201, $0x8040201008040201, V27; \
	VMOVQ $0, $0x0101010101010101, V28; VMOVQ $0x0202020202020202, $0x0303030303030303, V29; \
row: \
	NEW_ROW; \
block: \
	codes; FMOVS (R0), F12; FCVTL(12, 12); FMOVS.P 4(R2), F13; FMOVS.P 4(R3), F14; FMULS F12, F13; \
	RUN(13, 0, 0); FMLA_LANE(12, offsetLane, 14, 2); \
	ADD $size, R0; SUBS $1, R6; BNE block; \
	END_ROW_ADDING(factor)

// The formats with blocks of 256. V16 to V19 hold a block's scales, times the input's.

#define LARGE_BLOCKS(size, contents, factor) \
	START; VMOVI $3, V29.B16; VMOVI $1, V28.B16; VMOVI $32, V27.B16; \
row: \
	NEW_ROW; \
block: \
	PRFM 1024(R0), PLDL1KEEP; PRFM 1088(R0), PLDL1KEEP; PRFM 1152(R0), PLDL1KEEP; \
	contents; ADD $size, R0; SUBS $1, R6; BNE block; \
	END_ROW_ADDING(factor)

// Gives two registers the eight shorts of V9, times a lane of V12.
#define FACTORS(lane, d) \
	SXTL_SHORTS(9, d); SXTL2_SHORTS(9, d+1); SCVTF4(d, d); SCVTF4(d+1, d+1); FMUL_LANE(12, lane, d, d); FMUL_LANE(12, lane, d+1, d+1)
#define OFFSETS(a, b) VLD1.P 32(R3), [V5.S4, V6.S4]; VFMLA V5.S4, a.S4, V2.S4; VFMLA V6.S4, b.S4, V2.S4
#define SCALES(d) VLD1.P 32(R2), [V5.S4, V6.S4]; FMUL4(5, d, d); FMUL4(6, d+1, d+1)

// Unpacks the low four scales or minimums from a word, and the high four from that word and R9's nibbles.
#define SIX_BITS(at) \
	MOVWU at(R0), R7; LSR $2, R7, R8; ANDW $0x3F3F3F3F, R7; ANDW $0x30303030, R8; ANDW $0x0F0F0F0F, R9, R10; ORR R10, R8; \
	ORR R8<<32, R7; FMOVD R7, F9; SXTL_BYTES(9, 9)
#define SIX_BIT_SCALES \
	FMOVS (R0), F12; FCVTL(12, 12); MOVWU 12(R0), R9; \
	SIX_BITS(4); FACTORS(0, 16); SCALES(16); LSR $4, R9; SIX_BITS(8); FACTORS(1, 18); OFFSETS(V18, V19)

// Puts the lowest bits of V14's and V15's bytes above the codes, and drops them from there.
#define RAISE(above, width, mask) \
	VAND mask.B16, V14.B16, V5.B16; VAND mask.B16, V15.B16, V6.B16; VSLI $above, V5.B16, V3.B16; VSLI $above, V6.B16, V4.B16; \
	VUSHR $width, V14.B16, V14.B16; VUSHR $width, V15.B16, V15.B16
#define FIFTH RAISE(4, 1, V28)
#define THIRD RAISE(2, 1, V28)

#define NIBBLE_RUNS(at, scales, i, more) \
	LOAD_32(at, F10, F11); LOW_NIBBLES(V10, V11); more; RUN(scales, i, 0); HIGH_NIBBLES(V10, V11); more; RUN(scales, i+1, 1)
#define EIGHT_NIBBLE_RUNS(at, more) \
	NIBBLE_RUNS(at, 16, 0, more); NIBBLE_RUNS(at+32, 16, 2, more); NIBBLE_RUNS(at+64, 17, 0, more); NIBBLE_RUNS(at+96, 17, 2, more)

#define Q4K SIX_BIT_SCALES; EIGHT_NIBBLE_RUNS(16, NOTHING_MORE)
#define Q5K SIX_BIT_SCALES; LOAD_32(16, F14, F15); EIGHT_NIBBLE_RUNS(48, FIFTH)

// Gives V16 to V19 the 16 signed bytes of V10, times a lane of V12.
#define GROUP_FACTORS(lane) SXTL_BYTES(10, 9); FACTORS(lane, 16); SXTL2_BYTES(10, 9); FACTORS(lane, 18)
#define GROUP_OFFSETS OFFSETS(V16, V17); OFFSETS(V18, V19)
#define GROUP_SCALES SCALES(16); SCALES(18)
#define ONE_HALF(at) MOVHU at(R0), R7; FMOVS R7, F12; FCVTL(12, 12)

#define Q6K_RUNS(at, high, scales) \
	LOAD_32(at, F10, F11); LOAD_32(at+32, F20, F21); LOAD_32(high, F14, F15); \
	LOW_NIBBLES(V10, V11); RAISE(4, 2, V29); RUN_OF_TWO_GROUPS(scales, 0); \
	LOW_NIBBLES(V20, V21); RAISE(4, 2, V29); RUN_OF_TWO_GROUPS(scales, 2); \
	HIGH_NIBBLES(V10, V11); RAISE(4, 2, V29); RUN_OF_TWO_GROUPS(scales+1, 0); \
	HIGH_NIBBLES(V20, V21); RAISE(4, 2, V29); RUN_OF_TWO_GROUPS(scales+1, 2)
#define Q6K ONE_HALF(208); FMOVQ 192(R0), F10; GROUP_FACTORS(0); GROUP_OFFSETS; GROUP_SCALES; Q6K_RUNS(0, 128, 16); Q6K_RUNS(64, 160, 18)

#define CRUMB_RUN(scales, i, more) \
	VAND V29.B16, V10.B16, V3.B16; VAND V29.B16, V11.B16, V4.B16; VUSHR $2, V10.B16, V10.B16; VUSHR $2, V11.B16, V11.B16; \
	more; RUN_OF_TWO_GROUPS(scales, i)
#define CRUMB_RUNS(at, scales, more) \
	LOAD_32(at, F10, F11); CRUMB_RUN(scales, 0, more); CRUMB_RUN(scales, 2, more); CRUMB_RUN(scales+1, 0, more); CRUMB_RUN(scales+1, 2, more)

#define Q2K \
	FMOVS 80(R0), F12; FCVTL(12, 12); FMOVQ (R0), F11; \
	VUSHR $4, V11.B16, V10.B16; GROUP_FACTORS(1); GROUP_OFFSETS; VAND V30.B16, V11.B16, V10.B16; GROUP_FACTORS(0); GROUP_SCALES; \
	CRUMB_RUNS(16, 16, NOTHING_MORE); CRUMB_RUNS(48, 18, NOTHING_MORE)

#define Q3K \
	MOVD 96(R0), R7; LSR $4, R7, R8; FMOVD R7, F10; VMOV R8, V10.D[1]; \
	MOVWU 104(R0), R7; LSR $2, R7, R8; ORR R8<<32, R7; LSR $4, R7, R8; FMOVD R7, F11; VMOV R8, V11.D[1]; \
	VAND V29.B16, V11.B16, V11.B16; VSLI $4, V11.B16, V10.B16; VSUB V27.B16, V10.B16, V10.B16; \
	ONE_HALF(108); GROUP_FACTORS(0); GROUP_OFFSETS; GROUP_SCALES; \
	LOAD_32(0, F14, F15); CRUMB_RUNS(32, 16, THIRD); CRUMB_RUNS(64, 18, THIRD)

#define DOT(m, n, d) SMULL_SMLAL2(m, n, 31); SADDLP(31, d)
#define DOT_MORE(m, n, d) SMULL_SMLAL2(m, n, 31); SADALP(31, d)

TEXT ·neonQ80(SB), NOSPLIT, $0-56
	SMALL_BLOCKS(34, BYTES, 0, 0)

TEXT ·neonQ40(SB), NOSPLIT, $0-56
	SMALL_BLOCKS(18, NIBBLES(2), 0, MINUS_8)

TEXT ·neonQ41(SB), NOSPLIT, $0-56
	SMALL_BLOCKS(20, NIBBLES(4), 1, PLUS_1)

TEXT ·neonQ50(SB), NOSPLIT, $0-56
	SMALL_BLOCKS(22, FIVE_BITS(2), 0, MINUS_16)

TEXT ·neonQ51(SB), NOSPLIT, $0-56
	SMALL_BLOCKS(24, FIVE_BITS(4), 1, PLUS_1)

TEXT ·neonQ2K(SB), NOSPLIT, $0-56
	LARGE_BLOCKS(84, Q2K, MINUS_1)

TEXT ·neonQ3K(SB), NOSPLIT, $0-56
	LARGE_BLOCKS(110, Q3K, MINUS_4)

TEXT ·neonQ4K(SB), NOSPLIT, $0-56
	LARGE_BLOCKS(144, Q4K, MINUS_1)

TEXT ·neonQ5K(SB), NOSPLIT, $0-56
	LARGE_BLOCKS(176, Q5K, MINUS_1)

TEXT ·neonQ6K(SB), NOSPLIT, $0-56
	LARGE_BLOCKS(210, Q6K, MINUS_32)

#undef DOT
#undef DOT_MORE
#define DOT(m, n, d) CLEAR(d); SDOT(m, n, d)
#define DOT_MORE(m, n, d) SDOT(m, n, d)

TEXT ·sdotQ80(SB), NOSPLIT, $0-56
	SMALL_BLOCKS(34, BYTES, 0, 0)

TEXT ·sdotQ40(SB), NOSPLIT, $0-56
	SMALL_BLOCKS(18, NIBBLES(2), 0, MINUS_8)

TEXT ·sdotQ41(SB), NOSPLIT, $0-56
	SMALL_BLOCKS(20, NIBBLES(4), 1, PLUS_1)

TEXT ·sdotQ50(SB), NOSPLIT, $0-56
	SMALL_BLOCKS(22, FIVE_BITS(2), 0, MINUS_16)

TEXT ·sdotQ51(SB), NOSPLIT, $0-56
	SMALL_BLOCKS(24, FIVE_BITS(4), 1, PLUS_1)

TEXT ·sdotQ2K(SB), NOSPLIT, $0-56
	LARGE_BLOCKS(84, Q2K, MINUS_1)

TEXT ·sdotQ3K(SB), NOSPLIT, $0-56
	LARGE_BLOCKS(110, Q3K, MINUS_4)

TEXT ·sdotQ4K(SB), NOSPLIT, $0-56
	LARGE_BLOCKS(144, Q4K, MINUS_1)

TEXT ·sdotQ5K(SB), NOSPLIT, $0-56
	LARGE_BLOCKS(176, Q5K, MINUS_1)

TEXT ·sdotQ6K(SB), NOSPLIT, $0-56
	LARGE_BLOCKS(210, Q6K, MINUS_32)
