package cpu_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"edged/engine/internal/cpu"
	"edged/engine/internal/enginetest"
	"edged/engine/internal/format/onnx"
	"edged/engine/internal/format/tflite"
	"edged/engine/internal/graph"
	"edged/engine/internal/kernel"
	"edged/engine/internal/tensor"
	"edged/internal/npy"
)

// BenchmarkSteps profiles the models in $EDGED_TEST_MODELS. It takes each step's
// least time, which other work on the machine hardly changes. With -v it lists them.
func BenchmarkSteps(b *testing.B) {
	inputs, _ := filepath.Glob(os.Getenv("EDGED_TEST_MODELS") + "/*/input.npy")
	for _, path := range inputs {
		for _, set := range kernel.Supported() {
			b.Run(filepath.Base(filepath.Dir(path))+"/"+set.Name, func(b *testing.B) { profile(b, filepath.Dir(path), set) })
		}
	}
}

// BenchmarkTFLite is the same for the recorded TFLite files.
func BenchmarkTFLite(b *testing.B) {
	for _, dir := range enginetest.TFLiteCases(b, "files/*") {
		b.Run(filepath.Base(dir), func(b *testing.B) {
			g, err := tflite.ReadFile(filepath.Join(dir, "model.tflite"))
			if err != nil {
				b.Fatal(err)
			}
			profileGraph(b, g, slices.Concat(enginetest.TFLiteRuns(b, dir, "input")[0], g.Initial), kernel.Best())
		})
	}
}

func profile(b *testing.B, dir string, set *kernel.Set) {
	g, err := onnx.ReadFile(filepath.Join(dir, "model.onnx"))
	if err != nil {
		b.Fatal(err)
	}
	var feed []tensor.Tensor
	for i := range g.Inputs {
		a, err := npy.ReadFile(filepath.Join(dir, strings.TrimSuffix(fmt.Sprint("input", i), "0")+".npy"))
		if err != nil {
			b.Fatal(err)
		}
		feed = append(feed, tensor.Tensor{Shape: a.Shape, Data: a.Data})
	}
	profileGraph(b, g, feed, set)
}

func profileGraph(b *testing.B, g *graph.Graph, feed []tensor.Tensor, set *kernel.Set) {
	g, err := enginetest.Optimized(g, feed)
	if err != nil {
		b.Fatal(err)
	}
	for _, n := range g.Nodes {
		n.Name = fmt.Sprint(n.Outputs[0].Shape)
		if weights := n.Input(1); weights != nil {
			n.Name += fmt.Sprint(" with ", weights.Shape)
		}
	}
	p, err := cpu.CompileFor(g, set)
	if err != nil {
		b.Fatal(err)
	}
	least := slices.Repeat([]time.Duration{time.Hour}, len(p.Steps()))
	for b.Loop() {
		p.Time(feed, least)
	}
	var total time.Duration
	for i, step := range p.Steps() {
		if total += least[i]; testing.Verbose() {
			fmt.Printf("%7d µs %s\n", least[i].Microseconds(), step)
		}
	}
	b.ReportMetric(float64(total), "ns/op")
}
