//go:build !amd64 && !arm64

package workers

func relax() {}
