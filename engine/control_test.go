package engine

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"edged/engine/internal/enginetest"
	"edged/engine/internal/format/onnx"
	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
	"edged/internal/npy"
	"edged/internal/testenv"
)

func written(t *testing.T, g *graph.Graph) string {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "model.onnx"))
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(onnx.Write(file, g, onnx.Envelope{}), file.Close()); err != nil {
		t.Fatal(err)
	}
	return file.Name()
}

func port(name string, t tensor.Type, shape ...int) *graph.Value {
	return &graph.Value{Name: name, Tensor: tensor.Tensor{Type: t, Shape: append(tensor.Shape{}, shape...)}}
}

func whole(number int64) Tensor {
	return Tensor{Type: "int64", Shape: []int{}, Data: tensor.AsBytes([]int64{number})}
}

// repeating returns a model of a count and a row x, which stacks what step makes of x at each iteration.
func repeating(t *testing.T, width int, step func(body *enginetest.Model, number, x *graph.Value) *graph.Value) string {
	body := enginetest.New(1)
	body.Inputs = []*graph.Value{port("i", tensor.Int64), port("on", tensor.Bool), port("row", tensor.Float32, width)}
	body.Output(body.Inputs[1], step(body, body.Inputs[0], body.Inputs[2]))
	count, x, stack := port("count", tensor.Int64), port("x", tensor.Float32, width), port("stack", tensor.Float32, -1, -1)
	loop := &graph.Node{Op: "Loop", Opset: 13, Inputs: []*graph.Value{count, nil, x}, Outputs: []*graph.Value{stack},
		Bodies: []*graph.Graph{&body.Graph}, Captures: 1}
	return written(t, &graph.Graph{Inputs: []*graph.Value{count, x}, Nodes: []*graph.Node{loop}, Outputs: loop.Outputs})
}

func negating(body *enginetest.Model, _, x *graph.Value) *graph.Value { return body.Op("Neg", nil, x) }

func row(width int) Tensor { return floats([]int{width}, make([]float32, width)...) }

func TestALoopIsNotPlannedAgainForEachIteration(t *testing.T) {
	const width = 200
	m := open(t, repeating(t, width, func(body *enginetest.Model, number, x *graph.Value) *graph.Value {
		start := body.Op("Reshape", nil, number, body.Ints(1))
		return body.Op("Neg", nil, body.Op("Slice", nil, x, start, body.Op("Add", nil, start, body.Ints(1))))
	}), "cpu")
	x := row(width)
	for i := range width {
		tensor.View[float32](x.Data)[i] = float32(i)
	}
	inputs := []Tensor{whole(width), x}
	outputs, err := m.Run(inputs)
	if err != nil {
		t.Fatal(err)
	}
	for i, v := range tensor.View[float32](outputs[0].Data) {
		if v != -float32(i) {
			t.Fatalf("iteration %d gave %g", i, v)
		}
	}
	// Even the smallest plan takes hundreds.
	if each := testing.AllocsPerRun(1, func() { mustRun(t, m, inputs) }) / width; each > 50 {
		t.Errorf("an iteration makes %.0f allocations", each)
	}
}

func TestALoopKeepsToItsLimits(t *testing.T) {
	m := open(t, repeating(t, 1, func(_ *enginetest.Model, _, x *graph.Value) *graph.Value { return x }), "cpu")
	endless := []Tensor{whole(math.MaxInt64), row(1)}
	if _, err := m.Run(endless); !errors.Is(err, ErrInput) || !strings.Contains(err.Error(), "limit of 1000000 iterations") {
		t.Errorf("an endless loop gave %v", err)
	}
	mustRun(t, m, []Tensor{whole(3), row(1)})

	m = open(t, repeating(t, 1<<16, negating), "cpu")
	m.LimitMemory(func(bool) int64 { return 20 * mib })
	if _, err := m.Run([]Tensor{whole(1000), row(1 << 16)}); !errors.Is(err, ErrInput) || !errors.Is(err, ErrOutOfMemory) {
		t.Errorf("a stack of 250 MiB gave %v", err)
	}
	mustRun(t, m, []Tensor{whole(3), row(1 << 16)})
}

func TestALoopCanBeInterrupted(t *testing.T) {
	const width = 1 << 20
	m := open(t, repeating(t, width, func(body *enginetest.Model, _, x *graph.Value) *graph.Value {
		return body.Op("ReduceMax", nil, x)
	}), "cpu")
	ended := make(chan error)
	go func() {
		_, err := m.Run([]Tensor{whole(math.MaxInt64), row(width)})
		ended <- err
	}()
	for {
		select {
		case err := <-ended:
			if !errors.Is(err, ErrInterrupted) {
				t.Errorf("got %v", err)
			}
			return
		case <-time.After(10 * time.Millisecond):
			m.Interrupt()
		}
	}
}

func TestNoiseDiffersBetweenIterationsAndNotBetweenRequests(t *testing.T) {
	const width = 20_000
	for op, deviation := range map[string]float64{"RandomNormalLike": 3, "RandomUniformLike": 3 / math.Sqrt(3)} {
		m := open(t, repeating(t, width, func(body *enginetest.Model, _, x *graph.Value) *graph.Value {
			return body.Op(op, graph.Attrs{"mean": float32(2), "scale": float32(3), "low": float32(-1), "high": float32(5)}, x)
		}), "cpu")
		draw := func() []float32 {
			outputs, err := m.Run([]Tensor{whole(2), row(width)})
			if err != nil {
				t.Fatal(err)
			}
			return slices.Clone(tensor.View[float32](outputs[0].Data))
		}
		noise := draw()
		var mean, variance, covariance float64
		for i, v := range noise[:width] {
			mean += float64(v) / width
			variance += float64((v-2)*(v-2)) / width
			covariance += float64((v-2)*(noise[width+i]-2)) / width
		}
		if math.Abs(mean-2) > 0.1 || math.Abs(math.Sqrt(variance)-deviation) > 0.1 || math.Abs(covariance/variance) > 0.05 {
			t.Errorf("%s has mean %g, variance %g and covariance %g", op, mean, variance, covariance)
		}
		if !slices.Equal(draw(), noise) {
			t.Errorf("%s gives one request two answers", op)
		}
	}
}

// nested returns a model of a flag and x, with so many Ifs around a dense layer and its Softmax.
func nested(depth, width int) *graph.Graph {
	inner := enginetest.New(1)
	x := inner.Input(1, width)
	inner.Inputs = []*graph.Value{port("flag", tensor.Bool), x}
	g := &inner.Output(inner.Op("Softmax", nil, inner.Op("MatMul", nil, x, inner.Random(-1, 1, width, width)))).Graph
	for range depth {
		otherwise := enginetest.New(2)
		otherwise.Inputs = []*graph.Value{port("flag", tensor.Bool), port("x", tensor.Float32, 1, width)}
		otherwise.Output(otherwise.Op("Sigmoid", nil, otherwise.Inputs[1]))
		inputs := []*graph.Value{port("flag", tensor.Bool), port("x", tensor.Float32, 1, width)}
		outputs := []*graph.Value{port("y", tensor.Float32, 1, width)}
		g = &graph.Graph{Inputs: inputs, Outputs: outputs, Nodes: []*graph.Node{graph.If("choice", inputs[0], inputs, outputs, g, &otherwise.Graph)}}
	}
	return g
}

func TestBodiesNestUpToTheLimit(t *testing.T) {
	m := open(t, written(t, nested(graph.MaxNesting, 4)), "cpu")
	for flag, want := range []float32{0.5, 0.25} {
		outputs, err := m.Run([]Tensor{{Type: "bool", Shape: []int{}, Data: []byte{byte(flag)}}, floats([]int{1, 4}, 0, 0, 0, 0)})
		if err != nil || tensor.View[float32](outputs[0].Data)[0] != want {
			t.Errorf("with the flag %d, got %v and %v, want %g", flag, outputs, err, want)
		}
	}
	_, err := Open(written(t, nested(graph.MaxNesting+1, 4)), Options{Backend: "cpu"})
	if err == nil || !strings.Contains(err.Error(), "nest beyond the limit of 16") {
		t.Errorf("got %v", err)
	}
}

func TestWhatDescribesAModelLooksIntoItsBodies(t *testing.T) {
	const width = 1024
	path := written(t, nested(2, width))
	outline, err := ReadOutline(path)
	if err != nil || !slices.Equal(outline.Producers[0], []string{"Sigmoid", "Softmax"}) {
		t.Errorf("the outline is %v, %v", outline, err)
	}
	report, err := Inspect(path, Options{Backend: "cpu"}, nil)
	if err != nil || !slices.ContainsFunc(report.Operators, func(op Operator) bool { return op.Heavy && op.Backend == "cpu" }) {
		t.Errorf("the report is %v, %v", report, err)
	}
	m := open(t, path, "cpu")
	mustRun(t, m, []Tensor{{Type: "bool", Shape: []int{}, Data: []byte{1}}, floats([]int{1, width}, make([]float32, width)...)})
	expectHeld(t, "the host", mustFit(t, path, LanguageOptions{Options: Options{Backend: "cpu"}}, "").Host, held(m))
}

// Silero's answers are recorded by scripts/reference_silero.py.
func TestSileroHearsSpeechAsONNXRuntimeDoes(t *testing.T) {
	testenv.Shared(t, "speech")
	for _, backend := range []string{"cpu", "vulkan"} {
		m := open(t, testenv.Tool(t, "silero/silero_vad/data/silero_vad.onnx"), backend)
		for _, rate := range []int64{16000, 8000} {
			if err := listen(t, m, rate); err != nil || m.Backend() != backend {
				t.Errorf("at %d Hz for %s, on %s: %v", rate, backend, m.Backend(), err)
			}
		}
	}
}

func listen(t *testing.T, m *Model, rate int64) error {
	recorded := func(name string) tensor.Tensor {
		a, err := npy.ReadFile(testenv.Tool(t, fmt.Sprintf("silero/%s-%d.npy", name, rate)))
		if err != nil {
			t.Fatal(err)
		}
		return tensor.Tensor{Type: tensor.Float32, Shape: a.Shape, Data: a.Data}
	}
	frames, want := recorded("frames"), recorded("speech")
	state := tensor.New(tensor.Float32, tensor.Shape{2, 1, 128})
	var speech []float32
	for frame := range slices.Chunk(frames.Floats(), frames.Shape[1]) {
		outputs, err := m.Run([]Tensor{floats([]int{1, len(frame)}, frame...), floats(state.Shape, state.Floats()...), whole(rate)})
		if err != nil {
			return err
		}
		if len(speech) > 0 && m.Compiling() > 0 {
			return errors.New("it was planned again")
		}
		speech = append(speech, tensor.View[float32](outputs[0].Data)...)
		copy(state.Data, outputs[1].Data)
	}
	if slices.Max(speech) < 0.9 || speech[len(speech)-1] > 0.1 {
		return fmt.Errorf("it does not hear speech and then silence: %v", speech)
	}
	return errors.Join(enginetest.Compare(tensor.Of(tensor.Float32, want.Shape, speech...), want, enginetest.EachWithin(0, 1e-4)),
		enginetest.Compare(state, recorded("state"), enginetest.ToleranceFP32))
}
