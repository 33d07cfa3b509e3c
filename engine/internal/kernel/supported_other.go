//go:build !amd64 && !arm64

package kernel

// Supported lists the sets that this processor runs.
func Supported() []*Set { return nil }
