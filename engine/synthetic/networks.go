package synthetic

import (
	"io"
	"math/rand/v2"
	"slices"

	"edged/engine/internal/format/onnx"
)

func writeNetwork(to io.Writer, spec Spec, answered bool) (Example, error) {
	b := &builder{format: spec.Format, answered: answered, random: rand.New(rand.NewPCG(1, 2))}
	var output value
	switch {
	case !slices.Contains([]string{"fp32", "fp16", "int8"}, spec.Format):
		return Example{}, spec.unknown()
	case spec.Kind == "dense":
		output = dense(b, spec.Small)
	case spec.Kind == "depthwise":
		output = depthwise(b, spec.Small)
	case spec.Kind == "encoder":
		output = encoder(b, spec.Small)
	default:
		return Example{}, spec.unknown()
	}
	// The last feature map is the output, since pooling it would average faults away.
	output.node.Name = "features"
	output.node.Type = b.graph.Inputs[0].Type
	b.graph.Outputs = append(b.graph.Outputs, output.node)
	b.example.Answer = output.data
	return b.example, onnx.Write(to, &b.graph, onnx.Envelope{})
}

// dense is like the first three stages of ResNet-18.
func dense(b *builder, small bool) value {
	side, channels := 160, 64
	if small {
		side, channels = 64, 32
	}
	x := b.relu(b.conv(b.round(b.input(1, 3, side, side)), channels/2, 3, 2))
	for range 3 {
		x = b.relu(b.conv(b.round(x), channels, 3, 2))
		for range 2 {
			x = b.round(x)
			inner := b.relu(b.conv(x, channels, 3, 1))
			x = b.relu(b.add(x, b.conv(b.round(inner), channels, 3, 1)))
		}
		channels *= 2
	}
	return x
}

// depthwise is like the first half of MobileNetV2.
func depthwise(b *builder, small bool) value {
	const expansion = 6
	side := 224
	if small {
		side = 64
	}
	x := b.relu6(b.conv(b.round(b.input(1, 3, side, side)), 16, 3, 2))
	block := func(x value, channels, stride int) value {
		wide := b.relu6(b.conv(x, expansion*x.shape[1], 1, 1))
		return b.conv(b.round(b.relu6(b.depthwiseConv(wide, stride))), channels, 1, 1)
	}
	for _, channels := range []int{24, 32, 64} {
		x = b.round(block(b.round(x), channels, 2))
		x = b.add(x, block(x, channels, 1))
	}
	return x
}

// encoder is like half of MiniLM-L6, without its table of embeddings.
func encoder(b *builder, small bool) value {
	const depth = 32
	tokens, width, layers := 128, 384, 3
	if small {
		tokens, width, layers = 32, 192, 2
	}
	x := b.input(1, tokens, width)
	for range layers {
		rounded := b.round(x)
		mixed := b.attend(b.linear(rounded, width), b.linear(rounded, width), b.linear(rounded, width), depth)
		x = b.layerNorm(b.add(x, b.linear(b.round(mixed), width)))
		hidden := b.gelu(b.linear(b.round(x), 4*width))
		x = b.layerNorm(b.add(x, b.linear(b.round(hidden), width)))
	}
	return x
}
