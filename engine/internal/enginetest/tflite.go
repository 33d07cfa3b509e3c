package enginetest

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"edged/engine/internal/format/tflite"
	"edged/engine/internal/graph"
	"edged/engine/internal/kernel"
	"edged/engine/internal/plan"
	"edged/engine/internal/tensor"
	"edged/internal/npy"
	"edged/internal/testenv"
)

// TFLiteCases lists the folders that scripts/reference_tflite.py recorded, by a pattern such as "files/*".
func TFLiteCases(t testing.TB, pattern string) []string {
	testenv.Shared(t, "tflite") // the cases are recorded only where these are
	folders, _ := filepath.Glob(filepath.Join(testenv.Tool(t, "tflite"), pattern))
	if len(folders) == 0 {
		t.Fatalf("no recorded case matches %s", pattern)
	}
	return folders
}

// TFLiteFiles compares an accelerator, or with nil the CPU, with LiteRT on real files, and checks that it takes every heavy operator.
func TFLiteFiles(t *testing.T, accelerator plan.Accelerator, tolerance Tolerance, patterns ...string) {
	for _, pattern := range patterns {
		for _, dir := range TFLiteCases(t, pattern) {
			name := filepath.Base(filepath.Dir(dir)) + "/" + filepath.Base(dir)
			t.Run(name, func(t *testing.T) { checkTFLite(t, dir, everyHeavyNode(t, accelerator), tolerance, Cosine(0.99)) })
		}
	}
}

// TFLiteOperators does so on each operator alone. A quantised result may be one step away, since LiteRT's own kernels differ by that.
func TFLiteOperators(t *testing.T, accelerator plan.Accelerator, tolerance Tolerance) {
	for _, dir := range TFLiteCases(t, "operators/*") {
		t.Run(filepath.Base(dir), func(t *testing.T) { checkTFLite(t, dir, accelerator, tolerance, EachWithin(0, 1)) })
	}
}

// TFLiteRuns reads a case's "input" or "output" tensors, by run and then by port.
func TFLiteRuns(t testing.TB, dir, kind string) (runs [][]tensor.Tensor) {
	paths, _ := filepath.Glob(filepath.Join(dir, kind+"*.npy"))
	for port := range paths {
		all, err := npy.ReadFile(filepath.Join(dir, fmt.Sprint(kind, port, ".npy")))
		if err != nil {
			t.Fatal(err)
		}
		if runs == nil {
			runs = make([][]tensor.Tensor, all.Shape[0])
		}
		size := len(all.Data) / len(runs)
		for run := range runs {
			runs[run] = append(runs[run], tensor.Tensor{Type: tensor.Type(all.Type), Shape: all.Shape[1:], Data: all.Data[run*size:][:size]})
		}
	}
	return runs
}

// checkTFLite judges each run apart, unless the model has variables: its runs are then one stream.
func checkTFLite(t *testing.T, dir string, accelerator plan.Accelerator, tolerance, ifQuantised Tolerance) {
	g, err := tflite.ReadFile(filepath.Join(dir, "model.tflite"))
	if err != nil {
		t.Fatal(err)
	}
	_, err = os.Stat(filepath.Join(dir, "quantised"))
	isQuantised := err == nil
	runner := plan.Runner{Source: g, Accelerator: accelerator}
	defer runner.Close()

	want, state := TFLiteRuns(t, dir, "output"), g.Initial
	var got [][]tensor.Tensor
	for _, feed := range TFLiteRuns(t, dir, "input") {
		outputs, err := runner.Run(slices.Concat(feed, state))
		if err != nil {
			t.Fatal(err)
		}
		outputs = cloneAll(outputs)
		shown := len(outputs) - len(state)
		got = append(got, outputs[:shown])
		state = outputs[shown:]
	}
	if len(state) > 0 {
		got, want = [][]tensor.Tensor{joinRuns(got)}, [][]tensor.Tensor{joinRuns(want)}
	}
	uses := func(op string) bool {
		return slices.ContainsFunc(g.Nodes, func(n *graph.Node) bool { return n.Op == op })
	}
	// A joint that is out of sight is put at whichever of many faint peaks rounding favours, in LiteRT's own kernels too.
	if best := kernel.Best(); uses("ArgMax") && uses("GatherND") && (best == nil || best.MultiplyBytes == nil) {
		ifQuantised = Cosine(0.98)
	}
	for run := range want {
		if isQuantised && uses("DetectionPostProcess") && want[run][0].Type == tensor.Float32 {
			pairDetections(t, got[run], want[run])
		}
		for port, right := range want[run] {
			own := got[run][port]
			if isQuantised && own.Type == right.Type && right.Type != tensor.Bool {
				err = Compare(centred(own, g.Outputs[port].Zero), centred(right, g.Outputs[port].Zero), ifQuantised)
			} else {
				err = Compare(own, right, tolerance)
			}
			if err != nil {
				t.Errorf("run %d, output %d: %v", run, port, err)
			}
		}
	}
}

// pairDetections keeps the better half of LiteRT's boxes, and of ours the nearest to each, whose classes it compares. The scores stay whole.
// Scores that nearly tie come out in another order, and the worst boxes are others, even between LiteRT's own kernels.
func pairDetections(t *testing.T, got, want []tensor.Tensor) {
	const boxes, classes = 0, 1
	ownBoxes, ownClasses := got[boxes].Clone().Floats(), got[classes].Clone().Floats()
	kept, otherClasses := len(ownClasses)/2, 0
	for i := range kept {
		nearest, least := 0, float32(math.Inf(1))
		for j := range ownClasses {
			var distance float32
			for side := range 4 {
				gap := ownBoxes[4*j+side] - want[boxes].Floats()[4*i+side]
				distance += gap * gap
			}
			if distance < least {
				nearest, least = j, distance
			}
		}
		copy(got[boxes].Floats()[4*i:], ownBoxes[4*nearest:][:4])
		if ownClasses[nearest] != want[classes].Floats()[i] {
			otherClasses++
		}
	}
	if 4*otherClasses > kept {
		t.Errorf("%d of the best %d detections are of another class", otherClasses, kept)
	}
	for _, outputs := range [][]tensor.Tensor{got, want} {
		clear(outputs[boxes].Floats()[4*kept:])
		clear(outputs[classes].Data)
	}
}

func joinRuns(runs [][]tensor.Tensor) []tensor.Tensor {
	joined := cloneAll(runs[0])
	for port := range joined {
		joined[port].Shape = append(tensor.Shape{len(runs)}, joined[port].Shape...)
		for _, run := range runs[1:] {
			joined[port].Data = append(joined[port].Data, run[port].Data...)
		}
	}
	return joined
}

// centred takes the zero point away, which would otherwise make any two answers look alike.
func centred(t tensor.Tensor, zero int) tensor.Tensor {
	t = t.As(tensor.Float32)
	for i := range t.Floats() {
		t.Floats()[i] -= float32(zero)
	}
	return t
}
