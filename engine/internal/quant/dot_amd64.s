#include "textflag.h"

// Every routine keeps: SI weights, DX input, R8 scales, R9 sums, DI out, BX rows left, CX blocks left.
// Y0 and Y1 sum a row's products, Y2 what its zeros or minimums take away. Y15 is int16 ones, Y14 is 0x0F and R12 is halves.

#define WORDS(name, a, b, c, d, e, f, g, h) \
	DATA name+0(SB)/4, $a; DATA name+4(SB)/4, $b; DATA name+8(SB)/4, $c; DATA name+12(SB)/4, $d; \
	DATA name+16(SB)/4, $e; DATA name+20(SB)/4, $f; DATA name+24(SB)/4, $g; DATA name+28(SB)/4, $h; \
	GLOBL name(SB), RODATA|NOPTR, $32

WORDS(nibbleShifts<>, 0, 0, 0, 0, 4, 4, 4, 4)
WORDS(byHalves<>, 0, 0, 0, 0, 1, 1, 1, 1)
WORDS(byteOfBit<>, 0, 0, 0x01010101, 0x01010101, 0x02020202, 0x02020202, 0x03030303, 0x03030303)
WORDS(bitOfByte<>, 0x08040201, 0x80402010, 0x08040201, 0x80402010, 0x08040201, 0x80402010, 0x08040201, 0x80402010)
WORDS(sixteens<>, 0x10101010, 0xF0101010, 0, 0, 0, 0, 0, 0) // the last is negated, as is its bit
WORDS(sixBitPieces<>, 0x00080004, 0x00090005, 0x000A0006, 0x000B0007, 0x080C040C, 0x090D050D, 0x0A0E060E, 0x0B0F070F)
WORDS(sixBitMasks<>, 0x003F003F, 0x003F003F, 0x003F003F, 0x003F003F, 0xC0F0C00F, 0xC0F0C00F, 0xC0F0C00F, 0xC0F0C00F)
WORDS(sixBitPlaces<>, 0x00100010, 0x00100010, 0x00100010, 0x00100010, 0x04010410, 0x04010410, 0x04010410, 0x04010410)
WORDS(q3Shifts<>, 0, 0, 4, 4, 0, 2, 4, 6)
WORDS(packedOrder<>, 0, 4, 1, 5, 2, 6, 3, 7)

#define SPLAT(bits, x, y) MOVL $bits, AX; VMOVD AX, x; VPBROADCASTD x, y

#define START \
	MOVQ c_weights+0(FP), SI; MOVQ c_out+32(FP), DI; MOVQ c_rows+40(FP), BX; \
	SPLAT(0x00010001, X15, Y15); SPLAT(0x0F0F0F0F, X14, Y14); LEAQ ·halves(SB), R12

#define NEW_ROW \
	MOVQ c_input+8(FP), DX; MOVQ c_scales+16(FP), R8; MOVQ c_sums+24(FP), R9; MOVQ c_blocks+48(FP), CX; \
	VPXOR Y0, Y0, Y0; VPXOR Y1, Y1, Y1; VPXOR Y2, Y2, Y2

// Stores the sum of Y0's and Y1's lanes, and goes on to the next row.
#define END_ROW \
	VADDPS Y1, Y0, Y0; VEXTRACTF128 $1, Y0, X1; VADDPS X1, X0, X0; \
	VMOVHLPS X0, X0, X1; VADDPS X1, X0, X0; VMOVSHDUP X0, X1; VADDSS X1, X0, X0; \
	VMOVSS X0, (DI); ADDQ $4, DI; DECQ BX; JNZ row; \
	VZEROUPPER; RET

// Adds Y2 times a factor, and ends the row.
#define END_ROW_ADDING(factor) SPLAT(factor, X3, Y3); VFMADD231PS Y3, Y2, Y1; END_ROW

// The hardware's own prefetching stops at each page.
#define AHEAD 4096

#define FLOATS(size, load) \
	START; \
row: \
	NEW_ROW; VPXOR Y3, Y3, Y3; SUBQ $4, CX; JL rest; \
four: \
	PREFETCHT0 AHEAD(SI); \
	load(0, Y4); VFMADD231PS (DX), Y4, Y0; load(size, Y4); VFMADD231PS 32(DX), Y4, Y1; \
	load(2*size, Y4); VFMADD231PS 64(DX), Y4, Y2; load(3*size, Y4); VFMADD231PS 96(DX), Y4, Y3; \
	ADDQ $(4*size), SI; ADDQ $128, DX; SUBQ $4, CX; JGE four; \
rest: \
	ADDQ $4, CX; JZ done; \
one: \
	load(0, Y4); VFMADD231PS (DX), Y4, Y0; ADDQ $size, SI; ADDQ $32, DX; DECQ CX; JNZ one; \
done: \
	VADDPS Y2, Y0, Y0; VADDPS Y3, Y1, Y1; END_ROW

#define LOAD_F32(at, y) VMOVUPS (at)(SI), y
#define LOAD_F16(at, y) VCVTPH2PS (at)(SI), y
#define LOAD_BF16(at, y) VPMOVZXWD (at)(SI), y; VPSLLD $16, y, y
#define LOAD_INT8(at, y) VPMOVSXBD (at)(SI), y; VCVTDQ2PS y, y

TEXT ·avx2F32(SB), NOSPLIT, $0-56
	FLOATS(32, LOAD_F32)

TEXT ·avx2F16(SB), NOSPLIT, $0-56
	FLOATS(16, LOAD_F16)

TEXT ·avx2BF16(SB), NOSPLIT, $0-56
	FLOATS(16, LOAD_BF16)

// The formats with blocks of 32. Each has a macro that adds the i'th block, which starts at an offset, to a sum.

#define HALF(at, y) MOVWLZX (at)(SI), AX; VBROADCASTSS (R12)(AX*4), y
#define NIBBLES(at) VBROADCASTI128 (at)(SI), Y3; VPSRLVD Y13, Y3, Y3; VPAND Y14, Y3, Y3
#define FIFTH_BITS(at) \
	VPBROADCASTD (at)(SI), Y4; VPSHUFB Y12, Y4, Y4; VPAND Y11, Y4, Y4; VPSIGNB Y4, Y10, Y4; VPOR Y4, Y3, Y3
#define TIMES_INPUT(i) VPMADDUBSW (32*i)(DX), Y3, Y3

// Scales the products in Y3, and leaves the block's scale in Y5.
#define ADD_BLOCK(i, at, sum) \
	VPMADDWD Y15, Y3, Y3; VBROADCASTSS (4*i)(R8), Y4; HALF(at, Y5); VMULPS Y4, Y5, Y4; VCVTDQ2PS Y3, Y3; VFMADD231PS Y4, Y3, sum

// Every lane of an offset gets the whole term, so END_ROW_ADDING divides by 8.
#define ADD_OFFSET(i, offset) VBROADCASTSS (4*i)(R9), Y4; VFMADD231PS Y5, Y4, offset

#define Q80(i, at, sum, offset) \
	VMOVDQU (at+2)(SI), Y4; VMOVDQU (32*i)(DX), Y3; VPSIGNB Y4, Y3, Y3; VPABSB Y4, Y4; VPMADDUBSW Y3, Y4, Y3; ADD_BLOCK(i, at, sum)
#define Q40(i, at, sum, offset) NIBBLES(at+2); TIMES_INPUT(i); ADD_BLOCK(i, at, sum); ADD_OFFSET(i, offset)
#define Q41(i, at, sum, offset) NIBBLES(at+4); TIMES_INPUT(i); ADD_BLOCK(i, at, sum); HALF(at+2, Y5); ADD_OFFSET(i, offset)
#define Q50(i, at, sum, offset) NIBBLES(at+6); FIFTH_BITS(at+2); TIMES_INPUT(i); ADD_BLOCK(i, at, sum); ADD_OFFSET(i, offset)
#define Q51(i, at, sum, offset) \
	NIBBLES(at+8); FIFTH_BITS(at+4); TIMES_INPUT(i); ADD_BLOCK(i, at, sum); HALF(at+2, Y5); ADD_OFFSET(i, offset)

#define SMALL_BLOCKS(size, block, factor) \
	START; VMOVDQU nibbleShifts<>(SB), Y13; VMOVDQU byteOfBit<>(SB), Y12; VMOVDQU bitOfByte<>(SB), Y11; \
	VPBROADCASTQ sixteens<>(SB), Y10; \
row: \
	NEW_ROW; VPXOR Y6, Y6, Y6; SUBQ $2, CX; JL rest; \
two: \
	PREFETCHT0 AHEAD(SI); block(0, 0, Y0, Y2); block(1, size, Y1, Y6); \
	ADDQ $(2*size), SI; ADDQ $64, DX; ADDQ $8, R8; ADDQ $8, R9; SUBQ $2, CX; JGE two; \
rest: \
	ADDQ $2, CX; JZ done; block(0, 0, Y0, Y2); ADDQ $size, SI; \
done: \
	VADDPS Y6, Y2, Y2; END_ROW_ADDING(factor)

#define MINUS_1 0xBF800000
#define MINUS_2 0xC0000000
#define MINUS_4 0xC0800000
#define MINUS_32 0xC2000000
#define EIGHTH 0x3E000000
#define SIXTEENTH 0x3D800000

TEXT ·avx2Q80(SB), NOSPLIT, $0-56
	SMALL_BLOCKS(34, Q80, 0)

TEXT ·avx2Q40(SB), NOSPLIT, $0-56
	SMALL_BLOCKS(18, Q40, MINUS_1)

TEXT ·avx2Q41(SB), NOSPLIT, $0-56
	SMALL_BLOCKS(20, Q41, EIGHTH)

TEXT ·avx2Q50(SB), NOSPLIT, $0-56
	SMALL_BLOCKS(22, Q50, MINUS_2)

TEXT ·avx2Q51(SB), NOSPLIT, $0-56
	SMALL_BLOCKS(24, Q51, EIGHTH)

// The formats with blocks of 256. A block's scales, times the input's, are put on the stack, and then its runs of 32 follow.

#define NEXT_BLOCK(size, listBytes) \
	PREFETCHT0 AHEAD(SI); PREFETCHT0 (AHEAD+64)(SI); PREFETCHT0 (AHEAD+128)(SI); \
	ADDQ $size, SI; ADDQ $256, DX; ADDQ $listBytes, R8; ADDQ $listBytes, R9; DECQ CX; JNZ block

#define ADD_RUN(i, sum) TIMES_INPUT(i); VPMADDWD Y15, Y3, Y3; VCVTDQ2PS Y3, Y3; VFMADD231PS Y4, Y3, sum
#define RUN(i, sum) VBROADCASTSS (4*i)(SP), Y4; ADD_RUN(i, sum)
#define RUN_OF_TWO_GROUPS(i, sum) VBROADCASTSD (8*i)(SP), Y4; VPERMILPS Y13, Y4, Y4; ADD_RUN(i, sum)

// Each scale and minimum is in one or two pieces. A byte product joins them, and leaves both 16 times too large.
#define SIX_BIT_SCALES \
	VBROADCASTI128 (SI), Y3; VPSHUFB sixBitPieces<>(SB), Y3, Y3; VPAND sixBitMasks<>(SB), Y3, Y3; VPMADDUBSW Y11, Y3, Y3; \
	VPAND Y10, Y3, Y4; VCVTDQ2PS Y4, Y4; HALF(0, Y5); VMULPS (R8), Y5, Y5; VMULPS Y5, Y4, Y4; VMOVUPS Y4, (SP); \
	VPSRLD $16, Y3, Y4; VCVTDQ2PS Y4, Y4; HALF(2, Y5); VMULPS (R9), Y5, Y5; VFNMADD231PS Y5, Y4, Y2
#define START_SIX_BIT START; VMOVDQU sixBitPlaces<>(SB), Y11; SPLAT(0xFFFF, X10, Y10); SPLAT(SIXTEENTH, X9, Y9)
#define END_SIX_BIT_ROW VADDPS Y2, Y1, Y1; VMULPS Y9, Y0, Y0; VMULPS Y9, Y1, Y1; END_ROW

#define Q4K_RUNS(i) \
	VMOVDQU (16+16*i)(SI), Y6; VPAND Y14, Y6, Y3; RUN(i, Y0); VPSRLW $4, Y6, Y3; VPAND Y14, Y3, Y3; RUN((i+1), Y1)

TEXT ·avx2Q4K(SB), NOSPLIT, $32-56
	START_SIX_BIT

row:
	NEW_ROW

block:
	SIX_BIT_SCALES
	Q4K_RUNS(0); Q4K_RUNS(2); Q4K_RUNS(4); Q4K_RUNS(6)
	NEXT_BLOCK(144, 32)
	END_SIX_BIT_ROW

// Adds the lowest bits of Y7's bytes to the codes, under the mask in Y12, and drops them from Y7.
#define RAISE(by, width) VPSLLW $by, Y7, Y4; VPAND Y12, Y4, Y4; VPOR Y4, Y3, Y3; VPSRLW $width, Y7, Y7

#define Q5K_RUNS(i) \
	VMOVDQU (48+16*i)(SI), Y6; VPAND Y14, Y6, Y3; RAISE(4, 1); RUN(i, Y0); VPSRLW $4, Y6, Y3; VPAND Y14, Y3, Y3; RAISE(4, 1); RUN((i+1), Y1)

TEXT ·avx2Q5K(SB), NOSPLIT, $32-56
	START_SIX_BIT
	SPLAT(0x10101010, X12, Y12)

row:
	NEW_ROW

block:
	SIX_BIT_SCALES
	VMOVDQU 16(SI), Y7
	Q5K_RUNS(0); Q5K_RUNS(2); Q5K_RUNS(4); Q5K_RUNS(6)
	NEXT_BLOCK(176, 32)
	END_SIX_BIT_ROW

// Gives Y3 and Y4 the 16 signed bytes of X6, times the fp16 at an offset.
#define GROUP_FACTORS(at) \
	HALF(at, Y5); VPMOVSXBD X6, Y3; VPSRLDQ $8, X6, X6; VPMOVSXBD X6, Y4; VCVTDQ2PS Y3, Y3; VCVTDQ2PS Y4, Y4; VMULPS Y5, Y3, Y3; VMULPS Y5, Y4, Y4
#define GROUP_OFFSETS VFMADD231PS (R9), Y3, Y2; VFMADD231PS 32(R9), Y4, Y2
#define GROUP_SCALES VMULPS (R8), Y3, Y3; VMULPS 32(R8), Y4, Y4; VMOVUPS Y3, (SP); VMOVUPS Y4, 32(SP)

#define Q6K_RUNS(i) \
	VMOVDQU (16*i)(SI), Y6; VMOVDQU (16*i+32)(SI), Y8; VMOVDQU (128+8*i)(SI), Y7; \
	VPAND Y14, Y6, Y3; VPSLLW $4, Y7, Y4; VPAND Y12, Y4, Y4; VPOR Y4, Y3, Y3; RUN_OF_TWO_GROUPS(i, Y0); \
	VPAND Y14, Y8, Y3; VPSLLW $2, Y7, Y4; VPAND Y12, Y4, Y4; VPOR Y4, Y3, Y3; RUN_OF_TWO_GROUPS((i+1), Y1); \
	VPSRLW $4, Y6, Y3; VPAND Y14, Y3, Y3; VPAND Y12, Y7, Y4; VPOR Y4, Y3, Y3; RUN_OF_TWO_GROUPS((i+2), Y0); \
	VPSRLW $4, Y8, Y3; VPAND Y14, Y3, Y3; VPSRLW $2, Y7, Y4; VPAND Y12, Y4, Y4; VPOR Y4, Y3, Y3; RUN_OF_TWO_GROUPS((i+3), Y1)

TEXT ·avx2Q6K(SB), NOSPLIT, $64-56
	START
	VMOVDQU byHalves<>(SB), Y13
	SPLAT(0x30303030, X12, Y12)

row:
	NEW_ROW

block:
	VMOVDQU 192(SI), X6
	GROUP_FACTORS(208); GROUP_OFFSETS; GROUP_SCALES
	Q6K_RUNS(0); Q6K_RUNS(4)
	PREFETCHT0 (AHEAD+192)(SI)
	NEXT_BLOCK(210, 64)
	END_ROW_ADDING(MINUS_32)

#define CRUMB VPAND Y11, Y6, Y3; VPSRLW $2, Y6, Y6
#define NOTHING_MORE
#define THIRD_BIT RAISE(2, 1)
#define CRUMB_RUNS(i, at, more) \
	VMOVDQU (at+8*i)(SI), Y6; \
	CRUMB; more; RUN_OF_TWO_GROUPS(i, Y0); CRUMB; more; RUN_OF_TWO_GROUPS((i+1), Y1); \
	CRUMB; more; RUN_OF_TWO_GROUPS((i+2), Y0); CRUMB; more; RUN_OF_TWO_GROUPS((i+3), Y1)

TEXT ·avx2Q2K(SB), NOSPLIT, $64-56
	START
	VMOVDQU byHalves<>(SB), Y13
	SPLAT(0x03030303, X11, Y11)

row:
	NEW_ROW

block:
	VMOVDQU (SI), X7
	VPAND X14, X7, X6; GROUP_FACTORS(80); GROUP_SCALES
	VPSRLW $4, X7, X6; VPAND X14, X6, X6; GROUP_FACTORS(82); GROUP_OFFSETS
	CRUMB_RUNS(0, 16, NOTHING_MORE); CRUMB_RUNS(4, 16, NOTHING_MORE)
	NEXT_BLOCK(84, 64)
	END_ROW_ADDING(MINUS_1)

TEXT ·avx2Q3K(SB), NOSPLIT, $64-56
	START
	VMOVDQU byHalves<>(SB), Y13
	SPLAT(0x04040404, X12, Y12); SPLAT(0x03030303, X11, Y11); SPLAT(0x20202020, X10, Y10)

row:
	NEW_ROW

block:
	VPBROADCASTQ 96(SI), X6; VPSRLVD q3Shifts<>(SB), X6, X6; VPAND X14, X6, X6
	VPBROADCASTD 104(SI), X3; VPSRLVD q3Shifts<>+16(SB), X3, X3; VPAND X11, X3, X3; VPSLLW $4, X3, X3
	VPOR X3, X6, X6; VPSUBB X10, X6, X6
	GROUP_FACTORS(108); GROUP_OFFSETS; GROUP_SCALES
	VMOVDQU (SI), Y7
	CRUMB_RUNS(0, 32, THIRD_BIT); CRUMB_RUNS(4, 32, THIRD_BIT)
	NEXT_BLOCK(110, 64)
	END_ROW_ADDING(MINUS_4)

// The cache.

TEXT ·avx2ScoreBytes(SB), NOSPLIT, $0-56
	START
	MOVQ c_scales+16(FP), R10

row:
	NEW_ROW

block:
	LOAD_INT8(0, Y3); VMULPS (DX), Y3, Y3
	LOAD_INT8(8, Y4); VFMADD231PS 32(DX), Y4, Y3
	LOAD_INT8(16, Y4); VFMADD231PS 64(DX), Y4, Y3
	LOAD_INT8(24, Y4); VFMADD231PS 96(DX), Y4, Y3
	VBROADCASTSS (R10), Y4; VFMADD231PS Y4, Y3, Y0
	ADDQ $32, SI; ADDQ $128, DX; ADDQ $4, R10; DECQ CX; JNZ block
	END_ROW

// Goes down the lines once for each chunk of their width. Eight elements take size bytes.
#define BLEND(size, load, scale) \
	MOVQ c_weights+0(FP), R10; MOVQ c_scales+16(FP), R11; MOVQ c_out+32(FP), DI; MOVQ c_blocks+48(FP), CX; \
	LEAQ (CX*4), R12; IMUL3Q $(4*size), CX, R13; \
strip: \
	MOVQ R10, SI; MOVQ R11, R8; MOVQ c_input+8(FP), DX; MOVQ c_rows+40(FP), BX; \
	VPXOR Y0, Y0, Y0; VPXOR Y1, Y1, Y1; VPXOR Y2, Y2, Y2; VPXOR Y3, Y3, Y3; \
line: \
	VBROADCASTSS (DX), Y5; scale; \
	load(0, Y4); VFMADD231PS Y5, Y4, Y0; load(size, Y4); VFMADD231PS Y5, Y4, Y1; \
	load(2*size, Y4); VFMADD231PS Y5, Y4, Y2; load(3*size, Y4); VFMADD231PS Y5, Y4, Y3; \
	ADDQ R13, SI; ADDQ $4, DX; DECQ BX; JNZ line; \
	VMOVUPS Y0, (DI); VMOVUPS Y1, 32(DI); VMOVUPS Y2, 64(DI); VMOVUPS Y3, 96(DI); \
	ADDQ $128, DI; ADDQ $(4*size), R10; ADDQ $4, R11; DECQ CX; JNZ strip; \
	VZEROUPPER; RET

#define TIMES_SCALE VBROADCASTSS (R8), Y4; VMULPS Y4, Y5, Y5; ADDQ R12, R8

TEXT ·avx2BlendHalves(SB), NOSPLIT, $0-56
	BLEND(16, LOAD_F16, NOTHING_MORE)

TEXT ·avx2BlendBytes(SB), NOSPLIT, $0-56
	BLEND(8, LOAD_INT8, TIMES_SCALE)

#define LARGEST(y) VPAND Y15, y, Y5; VMAXPS Y5, Y4, Y4
#define CODES(y) VMULPS Y5, y, y; VCVTPS2DQ y, y

TEXT ·avx2Round(SB), NOSPLIT, $0-56
	MOVQ c_input+8(FP), DX
	MOVQ c_scales+16(FP), R8
	MOVQ c_sums+24(FP), R9
	MOVQ c_out+32(FP), DI
	MOVQ c_blocks+48(FP), CX
	LEAQ (R8)(CX*4), R10
	LEAQ (R9)(CX*4), R11
	SPLAT(0x7FFFFFFF, X15, Y15)
	SPLAT(0x42FE0000, X14, Y14) // 127
	SPLAT(0x0DA24260, X13, Y13) // 1e-30
	VMOVDQU packedOrder<>(SB), Y12

block:
	VMOVUPS (DX), Y0; VMOVUPS 32(DX), Y1; VMOVUPS 64(DX), Y2; VMOVUPS 96(DX), Y3
	VMOVUPS Y13, Y4; LARGEST(Y0); LARGEST(Y1); LARGEST(Y2); LARGEST(Y3)
	VPERM2F128 $1, Y4, Y4, Y5; VMAXPS Y5, Y4, Y4
	VPSHUFD $0x4E, Y4, Y5; VMAXPS Y5, Y4, Y4
	VPSHUFD $0xB1, Y4, Y5; VMAXPS Y5, Y4, Y4
	VDIVPS Y4, Y14, Y5; VDIVPS X14, X4, X4
	VMOVSS X4, (R8); VMOVQ X4, (R10)
	CODES(Y0); CODES(Y1); CODES(Y2); CODES(Y3)

	// The sums of the two groups, and then theirs.
	VPADDD Y1, Y0, Y6; VPADDD Y3, Y2, Y7; VPHADDD Y7, Y6, Y6; VEXTRACTI128 $1, Y6, X7; VPADDD X7, X6, X6
	VPHADDD X6, X6, X6; VPHADDD X6, X6, X7
	VCVTDQ2PS X6, X6; VMULPS X4, X6, X6; VMOVQ X6, (R11)
	VCVTDQ2PS X7, X7; VMULPS X4, X7, X7; VMOVSS X7, (R9)

	VPACKSSDW Y1, Y0, Y0; VPACKSSDW Y3, Y2, Y2; VPACKSSWB Y2, Y0, Y0; VPERMD Y0, Y12, Y0; VMOVDQU Y0, (DI)
	ADDQ $128, DX; ADDQ $32, DI; ADDQ $4, R8; ADDQ $4, R9; ADDQ $8, R10; ADDQ $8, R11; DECQ CX; JNZ block
	VZEROUPPER
	RET
