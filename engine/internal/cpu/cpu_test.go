package cpu_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"edged/engine/internal/enginetest"
	"edged/engine/internal/ops"
	"edged/internal/testenv"
)

func TestONNXsOwnCases(t *testing.T) {
	tolerance := enginetest.EachWithin(1e-3, 1e-7)
	old := enginetest.Conformance(t, enginetest.DebianCases(t, "node"), nil, tolerance)
	old.Require(t, 600)
	for kind, supported := range map[string]int{"pytorch-converted": 64, "pytorch-operator": 20} {
		enginetest.Conformance(t, enginetest.DebianCases(t, kind), nil, enginetest.RelativeL2(1e-5)).RequirePassed(t, supported)
	}
	newer := enginetest.Conformance(t, enginetest.NewerCases(t), nil, enginetest.EachWithin(1e-3, 1e-6))
	newer.Require(t, 500)
	for _, op := range ops.Names() {
		hasNoCases := strings.HasPrefix(op, "com.microsoft.") || strings.HasPrefix(op, "Random") || op == "SimplifiedLayerNormalization"
		if !old.Covered[op] && !newer.Covered[op] && !hasNoCases {
			t.Errorf("no case for %s passed", op)
		}
	}
}

func TestTheManualListsEveryOperator(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/reference/models.md")
	if err != nil {
		t.Fatal(err)
	}
	_, list, _ := strings.Cut(string(manual), "```text\n")
	if list, _, _ = strings.Cut(list, "```"); !slices.Equal(slices.Sorted(slices.Values(strings.Fields(list))), ops.Names()) {
		t.Errorf("docs/reference/models.md should list %v", ops.Names())
	}
}

func TestRandomNetworksMatchONNXRuntime(t *testing.T) {
	const networks = 300
	testenv.Shared(t, "images") // ONNX Runtime is installed only where these are
	python, dir := testenv.Tool(t, "python/bin/python"), t.TempDir()
	for seed := range uint64(networks) {
		if err := enginetest.RandomNetwork(seed).WriteCase(filepath.Join(dir, fmt.Sprint("seed", seed))); err != nil {
			t.Fatal(err)
		}
	}
	if out, err := exec.Command(python, "../../../scripts/reference_cases.py", dir).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	if tally := enginetest.Conformance(t, dir, nil, enginetest.ToleranceFP32); tally.Passed != networks {
		t.Errorf("%d of %d passed", tally.Passed, networks)
	}
}

func TestFusionAndSharedMemoryChangeNoAnswer(t *testing.T) {
	for seed := range uint64(500) {
		if err := enginetest.RandomNetwork(1000+seed).Check(nil, enginetest.ToleranceFP32); err != nil {
			t.Errorf("seed %d: %v", 1000+seed, err)
		}
	}
}

func TestRealModelsMatchONNXRuntime(t *testing.T) {
	enginetest.RealModels(t, nil, enginetest.ToleranceFP32)
}
