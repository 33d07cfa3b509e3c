package demo

import (
	"context"
	"os"
	"strings"
	"testing"
)

// scratch makes a temporary folder that the demo must leave empty.
func scratch(t *testing.T) {
	dir, err := os.MkdirTemp("", "demo")
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("TMPDIR", dir)
	t.Cleanup(func() {
		if err := os.Remove(dir); err != nil {
			t.Errorf("the demo left files behind: %v", err)
		}
	})
}

func TestEveryStepHolds(t *testing.T) {
	scratch(t)
	if err := Run(t.Context(), t.Output()); err != nil {
		t.Fatal(err)
	}
}

func TestAStepThatDoesNotHoldFailsTheDemo(t *testing.T) {
	scratch(t)
	whole := steps
	defer func() { steps = whole }()
	steps = append(whole[:1:1], whole[2]) // classify with nothing pushed
	if err := Run(t.Context(), t.Output()); err == nil || !strings.Contains(err.Error(), "step 2 did not hold") {
		t.Errorf("got %v", err)
	}
}

func TestAnInterruptedDemoCleansUp(t *testing.T) {
	scratch(t)
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	if err := Run(ctx, t.Output()); err == nil {
		t.Error("an interrupted demo succeeded")
	}
}
