package kernel

import (
	"sync"

	"golang.org/x/sys/cpu"
)

// The generated files fill these in. The generator imports this package, which so has to build without them.
var avx2, avx512 Set

// Supported lists the sets that this processor runs, the widest first.
var Supported = sync.OnceValue(func() (sets []*Set) {
	if x := cpu.X86; x.HasAVX512F && x.HasAVX512DQ && x.HasAVX512BW && x.HasAVX512VL {
		wide := avx512
		if !x.HasAVX512VNNI {
			wide.MultiplyBytes = nil
		}
		sets = append(sets, &wide)
	}
	if cpu.X86.HasAVX2 && cpu.X86.HasFMA {
		sets = append(sets, &avx2)
	}
	return sets
})
