//go:build !amd64

package fastjpeg

func inverse(block *[64]int32, samples []byte, stride int) { inversePortable(block, samples, stride) }
