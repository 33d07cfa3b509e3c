#include "go_asm.h"
#include "textflag.h"

// START puts the rounding half in each 32-bit lane of Y14, and 255 in each 16-bit lane of Y13.
#define START \
	VPCMPEQD Y13, Y13, Y13; \
	VPSRLD $31, Y13, Y14; \
	VPSLLD $(const_weightBits-1), Y14, Y14; \
	VPSRLW $8, Y13, Y13

// func filterRowAVX2(line []pixel, left int, across []taps, into []pixel)
TEXT ·filterRowAVX2(SB), NOSPLIT, $0-80
	MOVQ line_base+0(FP), R8
	MOVQ left+24(FP), R9
	MOVQ across_base+32(FP), BX
	MOVQ across_len+40(FP), R10
	MOVQ into_base+56(FP), DI
	START
	VPCMPEQD X12, X12, X12
	VPSRLD $31, X12, X12
	VPERM2I128 $0x08, Y12, Y12, Y12 // spreads two weights over two pixels

pixel:
	MOVQ taps_first(BX), AX
	SUBQ R9, AX
	LEAQ (R8)(AX*8), SI
	MOVQ taps_weights(BX), DX
	MOVQ (taps_weights+8)(BX), CX
	VMOVDQA X14, X0
	SUBQ $2, CX
	JL odd

pair:
	VPMOVZXWD (SI), Y1
	VMOVQ (DX), X2
	VPERMD Y2, Y12, Y2
	VPMULLD Y2, Y1, Y1
	VPADDD Y1, Y0, Y0
	ADDQ $16, SI
	ADDQ $8, DX
	SUBQ $2, CX
	JGE pair
	VEXTRACTI128 $1, Y0, X1
	VPADDD X1, X0, X0

odd:
	TESTQ $1, CX
	JZ store
	VPMOVZXWD (SI), X1
	VPBROADCASTD (DX), X2
	VPMULLD X2, X1, X1
	VPADDD X1, X0, X0

store:
	VPSRAD $const_weightBits, X0, X0
	VPACKUSDW X0, X0, X0
	VPMINUW X13, X0, X0
	VMOVQ X0, (DI)
	ADDQ $8, DI
	ADDQ $taps__size, BX
	DECQ R10
	JG pixel
	VZEROUPPER
	RET

// func blendRowsAVX2(rows [][]pixel, weights []int32, into []pixel)
TEXT ·blendRowsAVX2(SB), NOSPLIT, $0-72
	MOVQ rows_base+0(FP), R8
	MOVQ weights_base+24(FP), DX
	MOVQ weights_len+32(FP), R9
	MOVQ into_base+48(FP), DI
	MOVQ into_len+56(FP), R10
	START

	// Four pixels at a time, from the end. The first four may overlap the next.
four:
	XORQ AX, AX
	SUBQ $4, R10
	CMOVQLT AX, R10
	MOVQ R8, BX
	VMOVDQA Y14, Y0
	VMOVDQA Y14, Y1

row:
	MOVQ (BX), SI
	VPBROADCASTD (DX)(AX*4), Y4
	VPMOVZXWD (SI)(R10*8), Y2
	VPMOVZXWD 16(SI)(R10*8), Y3
	VPMULLD Y4, Y2, Y2
	VPMULLD Y4, Y3, Y3
	VPADDD Y2, Y0, Y0
	VPADDD Y3, Y1, Y1
	ADDQ $24, BX
	INCQ AX
	CMPQ AX, R9
	JL row

	VPSRAD $const_weightBits, Y0, Y0
	VPSRAD $const_weightBits, Y1, Y1
	VPACKUSDW Y1, Y0, Y0
	VPERMQ $0xd8, Y0, Y0
	VPMINUW Y13, Y0, Y0
	VMOVDQU Y0, (DI)(R10*8)
	TESTQ R10, R10
	JG four
	VZEROUPPER
	RET
