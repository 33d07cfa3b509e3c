#include "textflag.h"

TEXT ·relax(SB), NOSPLIT, $0-0
	YIELD
	RET
