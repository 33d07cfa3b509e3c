package jpeg

import "golang.org/x/sys/cpu"

func inverse(block *[64]int32, samples []byte, stride int) {
	if cpu.X86.HasAVX2 {
		inverseAVX2(block, &samples[:7*stride+8][0], stride)
	} else {
		inversePortable(block, samples, stride)
	}
}

//go:noescape
func inverseAVX2(block *[64]int32, samples *byte, stride int)
