package ops

import (
	"math"
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

// With these, MediaPipe's face models crop around some landmarks, and map what they find there back.
// A frame is a 4×4 matrix, whose first two rows take a crop's (x, y, 0, 1) to the image's x and y.
func init() {
	defineBuiltin("FrameLandmarks", 1, frameLandmarks)
	defineBuiltin("Warp", 2, func(c *call) value {
		x, size := c.Inputs[0], graph.Attr[[]int](c.Node, "size", nil)
		c.needFrame()
		c.need(len(x.Shape) == 4 && x.Shape[0] == 1 && len(size) == 2, "it cannot crop %v to %v", x.Shape, size)
		return c.emit(Warp{}, x.Type, shape{1, size[0], size[1], x.Shape[3]}, c.Inputs...)
	})
	defineBuiltin("TransformPoints", 2, func(c *call) value {
		points := c.Inputs[0]
		c.needFrame()
		c.need(len(points.Shape) == 3 && points.Shape[2] >= 2, "%v is no list of points", points.Shape)
		return c.emit(TransformPoints{}, points.Type, points.Shape, c.Inputs...)
	})
}

func (c *call) needFrame() {
	c.needFloat32(c.Inputs...)
	c.need(c.Inputs[1].Shape.Count() == 16, "%v is no 4×4 matrix", c.Inputs[1].Shape)
}

func frameLandmarks(c *call) value {
	points := c.Inputs[0].Shape
	c.needFloat32(c.Inputs...)
	c.need(len(points) == 3 && points[0] == 1 && points[2] >= 2, "%v is no list of points", points)
	k := FrameLandmarks{Subset: graph.Attr[[]int](c.Node, "subset", nil), Angle: c.floatAttr("angle", 0)}
	copy(k.Level[:], graph.Attr[[]int](c.Node, "level", nil))
	copy(k.Size[:], graph.Attr[[]int](c.Node, "size", nil))
	copy(k.Margin[:], graph.Attr[[]float32](c.Node, "margin", nil))
	named := slices.Concat(k.Subset, k.Level[:])
	c.need(len(k.Subset) > 0 && slices.Min(named) >= 0 && slices.Max(named) < points[1], "it names landmarks that %v lacks", points)
	c.need(slices.Min(k.Size[:]) > 0, "it cannot crop to %v", k.Size)
	return c.emit(k, tensor.Float32, shape{1, 4, 4}, c.Inputs...)
}

// FrameLandmarks gives the frame of a crop around some landmarks.
type FrameLandmarks struct {
	Subset []int
	// The line between the two landmarks of Level lies at Angle in the crop.
	Level [2]int
	Angle float32
	// Size is the crop's height and width, and Margin how many times the landmarks' own extent those cover.
	Size   [2]int
	Margin [2]float32
}

// Run implements graph.Kernel. Points are complex numbers here, which a product turns.
func (k FrameLandmarks) Run(in, out []tensor.Tensor) {
	point := func(index int) complex128 {
		p := in[0].Floats()[index*in[0].Shape[2]:]
		return complex(float64(p[0]), float64(p[1]))
	}
	line := point(k.Level[1]) - point(k.Level[0])
	sin, cos := math.Sincos(math.Atan2(imag(line), real(line)) - float64(k.Angle))
	toImage := complex(cos, sin)
	left, top, right, bottom := math.Inf(1), math.Inf(1), math.Inf(-1), math.Inf(-1)
	for _, index := range k.Subset {
		p := point(index) / toImage
		left, right = min(left, real(p)), max(right, real(p))
		top, bottom = min(top, imag(p)), max(bottom, imag(p))
	}
	width, height := float64(k.Margin[1])*(right-left), float64(k.Margin[0])*(bottom-top)
	corner := toImage * complex((left+right-width)/2, (top+bottom-height)/2)
	across := toImage * complex(width/float64(k.Size[1]), 0)
	down := toImage * complex(0, height/float64(k.Size[0]))
	for i, entry := range [16]float64{real(across), real(down), 0, real(corner), imag(across), imag(down), 0, imag(corner), 10: 1, 15: 1} {
		out[0].Floats()[i] = float32(entry)
	}
}

func throughFrame(frame []float32, x, y float32) (float32, float32) {
	return frame[0]*x + frame[1]*y + frame[3], frame[4]*x + frame[5]*y + frame[7]
}

// TransformPoints takes points from a crop to its image.
type TransformPoints struct{}

// Run implements graph.Kernel.
func (TransformPoints) Run(in, out []tensor.Tensor) {
	copy(out[0].Data, in[0].Data)
	for p := range slices.Chunk(out[0].Floats(), out[0].Shape[2]) {
		p[0], p[1] = throughFrame(in[1].Floats(), p[0], p[1])
	}
}

// Warp crops an image whose channels are last, by bilinear interpolation. What lies beyond the outer pixels' centres is zero.
type Warp struct{}

// Run implements graph.Kernel.
func (Warp) Run(in, out []tensor.Tensor) {
	height, width, channels := in[0].Shape[1], in[0].Shape[2], in[0].Shape[3]
	image, cropWidth := in[0].Floats(), out[0].Shape[2]
	pixel := func(row, column int) []float32 {
		return image[(min(row, height-1)*width+min(column, width-1))*channels:][:channels]
	}
	for i := range out[0].Shape[1] * cropWidth {
		to := out[0].Floats()[i*channels:][:channels]
		x, y := throughFrame(in[1].Floats(), float32(i%cropWidth)+0.5, float32(i/cropWidth)+0.5)
		x -= 0.5
		y -= 0.5
		if isInside := x >= 0 && y >= 0 && x <= float32(width-1) && y <= float32(height-1); !isInside {
			clear(to)
			continue
		}
		row, column := int(y), int(x)
		down, across := y-float32(row), x-float32(column)
		topLeft, topRight := pixel(row, column), pixel(row, column+1)
		bottomLeft, bottomRight := pixel(row+1, column), pixel(row+1, column+1)
		for c := range to {
			upper := topLeft[c] + across*(topRight[c]-topLeft[c])
			lower := bottomLeft[c] + across*(bottomRight[c]-bottomLeft[c])
			to[c] = upper + down*(lower-upper)
		}
	}
}
