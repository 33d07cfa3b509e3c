package cpu_test

import (
	"testing"

	"edged/engine/internal/cpu"
	"edged/engine/internal/enginetest"
	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
)

func compile(g *graph.Graph) (enginetest.Program, error) { return cpu.Compile(g) }

func TestEveryOperatorPassesONNXsOwnCases(t *testing.T) {
	passed := enginetest.Conformance(t, compile, 1e-5)
	for _, op := range ops.Names() {
		if passed[op] == 0 {
			t.Errorf("no case for %s ran", op)
		}
	}
	t.Log(passed)
}

func TestFusionAndSharedMemoryChangeNoAnswer(t *testing.T) {
	for seed := range uint64(500) {
		if err := enginetest.RandomNetwork(seed).Check(compile, 1e-5); err != nil {
			t.Errorf("seed %d: %v", seed, err)
		}
	}
}

func TestRealModelsMatchONNXRuntime(t *testing.T) {
	for _, name := range enginetest.RealModels {
		t.Run(name, func(t *testing.T) { enginetest.CheckRealModel(t, name, compile, enginetest.ToleranceFP32) })
	}
}
