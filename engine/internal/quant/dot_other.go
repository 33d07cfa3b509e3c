//go:build !amd64 && !arm64

package quant

func supported() []*routines { return []*routines{{name: "go"}} }
