package ladder

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/x448/float16"

	"edged/engine"
	"edged/task"
	"edged/task/media/picture"
)

const (
	maxInputElements  = 1 << 24
	maxElementsOfView = 1 << 16 // that are kept of one output
	openImageSide     = 224
	openLength        = 16
	manyColumns       = 100
)

// inputKind says how like real inputs a model's made-up ones are.
type inputKind int

const (
	ofNoise inputKind = iota
	ofImage
	ofTokens
)

// observeTensors runs a model of which only the ports are known. One that refuses what it is given leaves no evidence.
func observeTensors(ctx context.Context, views []picture.Image, model task.Model) (evidence, error) {
	e := evidence{outputs: map[string]*table{}}
	for i, view := range views {
		inputs, kind := makeInputs(model.Inputs, view, uint64(i))
		if inputs == nil {
			return evidence{}, nil
		}
		outputs, err := model.Run(ctx, task.Call{Inputs: inputs})
		if err != nil {
			return evidence{}, ctx.Err()
		}
		e.note(model.Outputs, outputs, kind)
	}
	return e, nil
}

// makeInputs gives an image port the view, integer sequences some tokens, and other floats noise. It returns nil for any other port.
func makeInputs(ports []engine.Port, view picture.Image, seed uint64) (inputs []engine.Tensor, kind inputKind) {
	for _, port := range ports {
		random := rand.New(rand.NewPCG(seed, 2))
		shape := closedShape(port.Shape, openLength)
		value := func(int) float64 { return random.NormFloat64() }
		isInteger := port.Type == engine.Int64 || port.Type == engine.Int32
		switch {
		case isImage(port.Shape) && !isInteger:
			kind = ofImage
			shape = closedShape(port.Shape, openImageSide)
			value = pixelsOf(view, shape, port.Type)
		case isInteger && len(shape) == 2:
			kind = ofTokens
			value = tokensFor(port.Name, random)
		case port.Type != engine.Float32 && port.Type != engine.Float16:
			return nil, kind
		}
		tensor, ok := fill(port.Type, shape, value)
		if !ok {
			return nil, kind
		}
		inputs = append(inputs, tensor)
	}
	return inputs, kind
}

func isChannels(size int) bool { return size == 1 || size == 3 }

func isImage(shape []int) bool {
	return len(shape) == 4 && (isChannels(shape[1]) || isChannels(shape[3]))
}

func closedShape(open []int, size int) []int {
	shape := slices.Clone(open)
	for i := range shape {
		if shape[i] < 0 && i == 0 {
			shape[i] = 1
		} else if shape[i] < 0 {
			shape[i] = size
		}
	}
	return shape
}

// pixelsOf scales floats from -1 to 1, which is near enough to most models' training.
func pixelsOf(view picture.Image, shape []int, element engine.DataType) func(int) float64 {
	return func(i int) float64 {
		var channel, x, y int
		if isChannels(shape[1]) {
			x = i % shape[3] * view.Width / shape[3]
			y = i / shape[3] % shape[2] * view.Height / shape[2]
			channel = i / shape[3] / shape[2] % shape[1]
		} else {
			channel = i % shape[3]
			x = i / shape[3] % shape[2] * view.Width / shape[2]
			y = i / shape[3] / shape[2] % shape[1] * view.Height / shape[1]
		}
		level := float64(view.Data[3*(y*view.Width+x)+channel])
		if element == engine.Uint8 {
			return level
		}
		return level/127.5 - 1
	}
}

// tokensFor picks IDs that are common words in the usual vocabularies.
func tokensFor(port string, random *rand.Rand) func(int) float64 {
	return func(i int) float64 {
		switch name := strings.ToLower(port); {
		case strings.Contains(name, "mask"):
			return 1
		case strings.Contains(name, "type"), strings.Contains(name, "segment"):
			return 0
		case strings.Contains(name, "position"):
			return float64(i)
		}
		return float64(2000 + random.IntN(3000))
	}
}

func fill(element engine.DataType, shape []int, value func(int) float64) (_ engine.Tensor, ok bool) {
	count := 1
	for _, size := range shape {
		if size > 0 && count > maxInputElements/size {
			return engine.Tensor{}, false
		}
		count *= size
	}
	data := make([]byte, 0, count*element.Size())
	for i := range count {
		switch v := value(i); element {
		case engine.Float32:
			data = binary.LittleEndian.AppendUint32(data, math.Float32bits(float32(v)))
		case engine.Float16:
			data = binary.LittleEndian.AppendUint16(data, float16.Fromfloat32(float32(v)).Bits())
		case engine.Int64:
			data = binary.LittleEndian.AppendUint64(data, uint64(v))
		case engine.Int32:
			data = binary.LittleEndian.AppendUint32(data, uint32(v))
		case engine.Uint8:
			data = append(data, byte(v))
		default:
			return engine.Tensor{}, false
		}
	}
	return engine.Tensor{Type: element, Shape: shape, Data: data}, true
}

// note adds one run's float outputs. An output whose shape changes between runs, or that is not finite, is no evidence.
func (e evidence) note(ports []engine.Port, outputs []engine.Tensor, kind inputKind) {
	for i, output := range outputs {
		name := ports[i].Name
		if len(outputs) == 1 { // exporters make a lone output's name up
			name = ""
		}
		t, seen := e.outputs[name]
		if !seen {
			isAnswer := kind == ofTokens && len(output.Shape) > 0 || kind == ofImage && len(output.Shape) == 2 && output.Shape[0] == 1
			// Nothing says that a few columns are classes: they may be a position, which two networks can get wrong in any way.
			isAnswer = isAnswer && output.Shape[len(output.Shape)-1] >= manyColumns
			t = &table{name: fmt.Sprintf("its output %.80q", ports[i].Name), shape: slices.Clone(output.Shape), wholeAnswers: isAnswer}
			e.outputs[name] = t
		}
		rows := rowsOf(output, kind)
		if rows == nil || !slices.Equal(t.shape, output.Shape) || seen && t.rows == nil {
			t.rows = nil
		} else {
			t.rows = append(t.rows, rows...)
		}
	}
}

// rowsOf finds the axis of classes or features: the last, but for an image's outputs the shorter of the first and the last.
func rowsOf(t engine.Tensor, kind inputKind) [][]float64 {
	if len(t.Shape) == 0 || len(t.Data) == 0 || t.Type != engine.Float32 && t.Type != engine.Float16 {
		return nil
	}
	count := len(t.Data) / t.Type.Size()
	columns, step := t.Shape[len(t.Shape)-1], 1
	if kind == ofImage && len(t.Shape) > 2 && (t.Shape[1] < columns || columns == 1) {
		columns = t.Shape[1]
		step = count / t.Shape[0] / columns
	}
	var rows [][]float64
	for row := 0; row < count/columns; row += 1 + count/maxElementsOfView {
		first := row/step*step*columns + row%step
		values := make([]float64, columns)
		for column := range values {
			values[column] = floatAt(t, first+column*step)
			if math.IsNaN(values[column]) || math.IsInf(values[column], 0) {
				return nil
			}
		}
		rows = append(rows, values)
	}
	return rows
}

func floatAt(t engine.Tensor, i int) float64 {
	if t.Type == engine.Float16 {
		return float64(float16.Frombits(binary.LittleEndian.Uint16(t.Data[2*i:])).Float32())
	}
	return float64(math.Float32frombits(binary.LittleEndian.Uint32(t.Data[4*i:])))
}
