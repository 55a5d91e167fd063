#include "textflag.h"

TEXT ·callLibc(SB),NOSPLIT,$0-88
	JMP	syscall·sysvicall6(SB)
