//go:build amd64 || arm64

package workers

// relax tells the core that it is spinning.
func relax()
