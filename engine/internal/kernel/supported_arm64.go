package kernel

import (
	"sync"

	"golang.org/x/sys/cpu"
)

// The generated file fills this in.
var neon Set

// Supported lists the sets that this processor runs, the widest first.
var Supported = sync.OnceValue(func() []*Set {
	set := neon
	if !cpu.ARM64.HasASIMDDP {
		set.MultiplyBytes = nil
	}
	return []*Set{&set}
})
