#include "go_asm.h"
#include "textflag.h"

TEXT trampoline<>(SB),NOSPLIT,$0-0
#ifdef GOARCH_ppc64
	CALL	libc_waitid(SB)
	RET
#else
	JMP	libc_waitid(SB)
#endif

GLOBL	·waitidTrampoline(SB), RODATA, $const_pointerSize
DATA	·waitidTrampoline(SB)/const_pointerSize, $trampoline<>(SB)
