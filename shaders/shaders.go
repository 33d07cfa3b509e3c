// Package shaders embeds the SPIR-V of the engine's kernels. It is committed so
// that building needs only Go; 'make generate' rebuilds it from the GLSL here.
package shaders

import "embed"

//go:generate ../scripts/shaders.sh

//go:embed spirv/*.spv
var compiled embed.FS

// SPIRV returns the module compiled from NAME.comp. Which modules exist, and
// what they take, is the engine's own business and changes between releases.
func SPIRV(name string) ([]byte, error) { return compiled.ReadFile("spirv/" + name + ".spv") }
