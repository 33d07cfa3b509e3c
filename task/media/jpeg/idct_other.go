//go:build !amd64

package jpeg

func inverse(block *[64]int32, samples []byte, stride int) { inversePortable(block, samples, stride) }
