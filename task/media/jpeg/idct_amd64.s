#include "textflag.h"

// The constants of pass in idct.go, and the bias of each pass.
DATA factors<>+0(SB)/4, $4433
DATA factors<>+4(SB)/4, $6270
DATA factors<>+8(SB)/4, $15137
DATA factors<>+12(SB)/4, $9633
DATA factors<>+16(SB)/4, $16069
DATA factors<>+20(SB)/4, $3196
DATA factors<>+24(SB)/4, $7373
DATA factors<>+28(SB)/4, $20995
DATA factors<>+32(SB)/4, $12299
DATA factors<>+36(SB)/4, $2446
DATA factors<>+40(SB)/4, $25172
DATA factors<>+44(SB)/4, $16819
DATA factors<>+48(SB)/4, $0x400
DATA factors<>+52(SB)/4, $0x2020000
GLOBL factors<>(SB), RODATA|NOPTR, $56

#define TIMES(factor, in, out) \
	VPBROADCASTD factors<>+factor(SB), Y15; \
	VPMULLD Y15, in, out

#define BUTTERFLY(even, odd, shift, sum, difference) \
	VPADDD odd, even, sum; \
	VPSUBD odd, even, difference; \
	VPSRAD $shift, sum, sum; \
	VPSRAD $shift, difference, difference

#define ODD(factor, in, minus, plus, out) \
	TIMES(factor, in, in); \
	VPSUBD minus, in, in; \
	VPADDD plus, in, out

// PASS transforms the eight columns of the rows Y0 to Y7. The even halves gather in Y8 to Y11, and the odd ones in Y12 to Y15.
#define PASS(bias, shift) \
	VPBROADCASTD factors<>+bias(SB), Y15; \
	VPADDD Y4, Y0, Y12; \
	VPSUBD Y4, Y0, Y13; \
	VPSLLD $13, Y12, Y12; \
	VPSLLD $13, Y13, Y13; \
	VPADDD Y15, Y12, Y12; \
	VPADDD Y15, Y13, Y13; \
	VPADDD Y6, Y2, Y0; \
	TIMES(0, Y0, Y0); \
	TIMES(4, Y2, Y2); \
	TIMES(8, Y6, Y6); \
	VPADDD Y2, Y0, Y2; \
	VPSUBD Y6, Y0, Y6; \
	VPADDD Y2, Y12, Y8; \
	VPADDD Y6, Y13, Y9; \
	VPSUBD Y6, Y13, Y10; \
	VPSUBD Y2, Y12, Y11; \
	VPADDD Y3, Y7, Y0; \
	VPADDD Y1, Y5, Y2; \
	VPADDD Y2, Y0, Y12; \
	TIMES(12, Y12, Y12); \
	TIMES(16, Y0, Y0); \
	TIMES(20, Y2, Y2); \
	VPSUBD Y0, Y12, Y0; \
	VPSUBD Y2, Y12, Y2; \
	VPADDD Y1, Y7, Y4; \
	VPADDD Y3, Y5, Y6; \
	TIMES(24, Y4, Y4); \
	TIMES(28, Y6, Y6); \
	ODD(32, Y1, Y4, Y2, Y12); \
	ODD(40, Y3, Y6, Y0, Y13); \
	ODD(44, Y5, Y6, Y2, Y14); \
	ODD(36, Y7, Y4, Y0, Y15); \
	BUTTERFLY(Y8, Y12, shift, Y0, Y7); \
	BUTTERFLY(Y9, Y13, shift, Y1, Y6); \
	BUTTERFLY(Y10, Y14, shift, Y2, Y5); \
	BUTTERFLY(Y11, Y15, shift, Y3, Y4)

// QUARTERS transposes the two 4×4 halves of four rows, into e to h.
#define QUARTERS(a, b, c, d, e, f, g, h) \
	VPUNPCKLDQ b, a, f; \
	VPUNPCKHDQ b, a, h; \
	VPUNPCKLDQ d, c, a; \
	VPUNPCKHDQ d, c, b; \
	VPUNPCKLQDQ a, f, e; \
	VPUNPCKHQDQ a, f, f; \
	VPUNPCKLQDQ b, h, g; \
	VPUNPCKHQDQ b, h, h

#define TRANSPOSE \
	QUARTERS(Y0, Y1, Y2, Y3, Y8, Y9, Y10, Y11); \
	QUARTERS(Y4, Y5, Y6, Y7, Y12, Y13, Y14, Y15); \
	VPERM2I128 $0x20, Y12, Y8, Y0; \
	VPERM2I128 $0x20, Y13, Y9, Y1; \
	VPERM2I128 $0x20, Y14, Y10, Y2; \
	VPERM2I128 $0x20, Y15, Y11, Y3; \
	VPERM2I128 $0x31, Y12, Y8, Y4; \
	VPERM2I128 $0x31, Y13, Y9, Y5; \
	VPERM2I128 $0x31, Y14, Y10, Y6; \
	VPERM2I128 $0x31, Y15, Y11, Y7

// STORE saturates two rows to bytes.
#define STORE(a, b) \
	VPACKSSDW b, a, Y8; \
	VPERMQ $0xd8, Y8, Y8; \
	VPACKUSWB Y8, Y8, Y8; \
	VEXTRACTI128 $1, Y8, X9; \
	VMOVQ X8, (DI); \
	VMOVQ X9, (DI)(DX*1); \
	LEAQ (DI)(DX*2), DI

#define TAKE(offset, row) \
	VMOVDQU offset(SI), row; \
	VMOVDQU Y8, offset(SI)

// func inverseAVX2(block *[64]int32, samples *byte, stride int)
TEXT ·inverseAVX2(SB), NOSPLIT, $0-24
	MOVQ block+0(FP), SI
	MOVQ samples+8(FP), DI
	MOVQ stride+16(FP), DX
	VPXOR Y8, Y8, Y8
	TAKE(0, Y0)
	TAKE(32, Y1)
	TAKE(64, Y2)
	TAKE(96, Y3)
	TAKE(128, Y4)
	TAKE(160, Y5)
	TAKE(192, Y6)
	TAKE(224, Y7)
	PASS(48, 11)
	TRANSPOSE
	PASS(52, 18)
	TRANSPOSE
	STORE(Y0, Y1)
	STORE(Y2, Y3)
	STORE(Y4, Y5)
	STORE(Y6, Y7)
	VZEROUPPER
	RET
