#include "textflag.h"

// func transfer(trap uintptr, fd int, p []byte, flags uintptr) int
TEXT ·transfer(SB), NOSPLIT, $0-56
	MOVQ trap+0(FP), AX
	MOVQ fd+8(FP), DI
	MOVQ p_base+16(FP), SI
	MOVQ p_len+24(FP), DX
	MOVQ flags+40(FP), R10
	XORL R8, R8
	XORL R9, R9
	SYSCALL
	MOVQ AX, ret+48(FP)
	RET
