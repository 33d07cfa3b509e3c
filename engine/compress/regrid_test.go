package compress

import (
	"strings"
	"testing"

	"edged/engine/internal/enginetest"
	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

// gridNet has the head of a YOLO as exporters write it for one size. It has as many channels as its finest level has rows at 32 by 32.
func gridNet(height, width int, place func(cell int) float32) *enginetest.Model {
	const channels = 8
	m := enginetest.New(5)
	halve := graph.Attrs{"strides": []int{2, 2}}
	x := m.Input(1) // the weights that are drawn after it must not depend on its size
	x.Shape = tensor.Shape{1, 3, height, width}
	x = m.Conv(x, channels, 3, halve)
	var flat []value
	var columns, rows, strides []float32
	for _, stride := range []int{4, 8} {
		x = m.Conv(x, channels, 3, halve)
		x = m.Reshape(m.Reshape(x, 1, 2, channels/2, height/stride*width/stride), 1, channels, height/stride, width/stride)
		flat = append(flat, m.Reshape(x, 1, channels, -1))
		for cell := range height / stride * width / stride {
			columns = append(columns, place(cell%(width/stride)))
			rows = append(rows, place(cell/(width/stride)))
			strides = append(strides, float32(stride))
		}
	}
	cells := len(strides)
	all := m.Reshape(m.Op("Concat", graph.Attrs{"axis": 2}, flat...), channels/2, 2, cells)
	placed := m.Op("Add", nil, all, floats("anchors", tensor.Shape{1, 2, cells}, append(columns, rows...)...))
	return m.Output(m.Op("Mul", nil, placed, floats("strides", tensor.Shape{1, cells}, strides...)))
}

func TestADetectorExportedForOneSizeIsMadeAsIfForAnother(t *testing.T) {
	from, to := []int{1, 3, 32, 32}, []int{1, 3, 16, 24}
	centre := func(cell int) float32 { return float32(cell) + 0.5 }
	resized := must(must(Open(gridNet(32, 32, centre).File(t)))(t).Resize(from, to, false))(t)
	if d := distance(t, write(t, resized), gridNet(16, 24, centre).File(t), randomSamples(1, to...)[0]); d > 1e-6 {
		t.Errorf("it is off by %g", d)
	}
	learnt := func(cell int) float32 { return float32(cell * cell) }
	_, err := must(Open(gridNet(32, 32, learnt).File(t)))(t).Resize(from, to, false)
	if err == nil || !strings.Contains(err.Error(), "built for one size") {
		t.Errorf("with a table that is not of places, got %v", err)
	}
}
