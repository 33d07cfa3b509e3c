package dispatch

// SampleLayer is a typical step to time a compiler on: a 3×3 convolution from 64 channels to 64, on 56×56 pixels.
// It is never run. Each salt makes a different pipeline, which no cache of the driver's has seen.
func SampleLayer(salt uint16) *Step {
	const side, quads = 56, 16
	s := &Step{
		Kernel:     Kernel{Shader: "conv_tiled", Threads: workgroupSize},
		FixedSizes: true,
		// These are the sizes and settings of shaders/window.glsl, with the salt as the input's start.
		Sizes: words(side*side, side, side, 4*quads, quads, 0, quads, side, side, quads, int(salt), quads),
	}
	s.set(0, 0, 3, 3, 1, 1, 1, 1, 1, 1, 1, 1, 0)
	s.set(4, 2, 1, 1) // the largest tile, with no team
	return s
}
