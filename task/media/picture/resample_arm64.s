#include "go_asm.h"
#include "textflag.h"

// Go's assembler lacks these. They take register numbers, the result last.
#define MLA(a, b, sum) WORD $(0x4EA09400 | (b)<<16 | (a)<<5 | (sum))
#define SRSHR(v) WORD $(0x4F002400 | (64-const_weightBits)<<16 | (v)<<5 | (v))
#define SQXTUN(from, to) WORD $(0x2E612800 | (from)<<5 | (to))
#define SQXTUN2(from, to) WORD $(0x6E612800 | (from)<<5 | (to))

// func filterRowNEON(line []pixel, left int, across []taps, into []pixel)
TEXT ·filterRowNEON(SB), NOSPLIT, $0-80
	MOVD line_base+0(FP), R0
	MOVD left+24(FP), R1
	MOVD across_base+32(FP), R2
	MOVD across_len+40(FP), R3
	MOVD into_base+56(FP), R4
	MOVD $255, R5
	VDUP R5, V7.H8

pixel:
	MOVD taps_first(R2), R5
	SUB R1, R5
	ADD R5<<3, R0, R5
	MOVD taps_weights(R2), R6
	MOVD (taps_weights+8)(R2), R7
	VEOR V0.B16, V0.B16, V0.B16

tap:
	FMOVD.P 8(R5), F1
	VLD1R.P 4(R6), [V2.S4]
	VUXTL V1.H4, V1.S4
	MLA(1, 2, 0)
	SUBS $1, R7
	BGT tap

	SRSHR(0)
	SQXTUN(0, 0)
	VUMIN V7.H8, V0.H8, V0.H8
	FMOVD.P F0, 8(R4)
	ADD $taps__size, R2
	SUBS $1, R3
	BGT pixel
	RET

// func blendRowsNEON(rows [][]pixel, weights []int32, into []pixel)
TEXT ·blendRowsNEON(SB), NOSPLIT, $0-72
	MOVD into_base+48(FP), R4
	MOVD into_len+56(FP), R3
	MOVD $255, R5
	VDUP R5, V7.H8

	// Four pixels at a time, from the end. The first four may overlap the next.
four:
	SUBS $4, R3
	CSEL LT, ZR, R3, R3
	MOVD rows_base+0(FP), R0
	MOVD weights_base+24(FP), R6
	MOVD weights_len+32(FP), R7
	VEOR V0.B16, V0.B16, V0.B16
	VEOR V1.B16, V1.B16, V1.B16
	VEOR V2.B16, V2.B16, V2.B16
	VEOR V3.B16, V3.B16, V3.B16

row:
	MOVD.P 24(R0), R5
	ADD R3<<3, R5
	VLD1 (R5), [V4.H8, V5.H8]
	VLD1R.P 4(R6), [V6.S4]
	VUXTL V4.H4, V16.S4
	VUXTL2 V4.H8, V17.S4
	VUXTL V5.H4, V18.S4
	VUXTL2 V5.H8, V19.S4
	MLA(16, 6, 0)
	MLA(17, 6, 1)
	MLA(18, 6, 2)
	MLA(19, 6, 3)
	SUBS $1, R7
	BGT row

	SRSHR(0)
	SRSHR(1)
	SRSHR(2)
	SRSHR(3)
	SQXTUN(0, 4)
	SQXTUN2(1, 4)
	SQXTUN(2, 5)
	SQXTUN2(3, 5)
	VUMIN V7.H8, V4.H8, V4.H8
	VUMIN V7.H8, V5.H8, V5.H8
	ADD R3<<3, R4, R5
	VST1 [V4.H8, V5.H8], (R5)
	CBNZ R3, four
	RET
