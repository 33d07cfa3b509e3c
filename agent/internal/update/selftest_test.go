package update

import (
	"context"
	"sync/atomic"
	"testing"

	"edged/agent/internal/testmodel"
	"edged/agent/internal/worker"
	"edged/engine"
	"edged/internal/protocol"
	"edged/release/selftest"
)

// wrongGPU answers 1 to everything, with no error.
type wrongGPU struct{ worker.Worker }

func (wrongGPU) Run(context.Context, worker.Call) (worker.Result, error) {
	return worker.Result{Outputs: []engine.Tensor{testmodel.Vector(1)}, Placement: worker.Placement{Backend: worker.Vulkan, Device: "Wrong 9000", Precision: "fp16"}}, nil
}

// driver computes rightly until it is broken, and after that only on the CPU.
type driver struct{ broken atomic.Bool }

func (d *driver) start(ctx context.Context, spec worker.Spec) (worker.Worker, error) {
	onGPU := spec.Backend != worker.CPU
	spec.Backend = worker.CPU
	w, err := worker.InProcess(ctx, spec)
	if err == nil && onGPU && d.broken.Load() {
		return wrongGPU{w}, nil
	}
	return w, err
}

func TestTheSelfTestCatchesADriverThatComputesWrongly(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	o.selfTest = selftest.Make
	first, second := o.push("1", testmodel.Binary("Add", 1)), o.push("2", testmodel.Binary("Mul", 1))
	wantAnswer := func(h *engineHost, want string) {
		t.Helper()
		if got := h.answer(); got != want {
			t.Errorf("the answer is %q, want %q", got, want)
		}
	}

	var gpu driver
	forced, dir := bootEngine(t, o.enrol(), gpu.start, worker.Vulkan), o.enrol()
	auto := bootEngine(t, dir, gpu.start, worker.Auto)
	for _, h := range []*engineHost{forced, auto} {
		h.order(o, first)
		h.await("1", protocol.Serving, "")
	}
	gpu.broken.Store(true)
	forced.order(o, second)
	forced.await("2", protocol.Failed, `a.onnx on vulkan (Wrong 9000): the self-test failed in fp16: output "y" is off by`)
	wantAnswer(forced, "1 on cpu: 6")

	auto.stop() // the driver was upgraded between two starts
	auto = bootEngine(t, dir, gpu.start, worker.Auto)
	wantAnswer(auto, "1 on cpu: 6")
	auto.order(o, second)
	auto.await("2", protocol.Serving, "")
	wantAnswer(auto, "2 on cpu: 9")
}

func TestRealAnswersOverTheBudgetRollBack(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	h := bootEngine(t, o.enrol(), worker.InProcess, worker.CPU)
	h.order(o, o.push("1", testmodel.Binary("Add", 1), "latency_budget = '1h'"))
	h.await("1", protocol.Serving, "")
	h.order(o, o.push("2", testmodel.Binary("Mul", 1), "latency_budget = '1us'"))
	h.await("2", protocol.Serving, "")
	eventually(t, "a rollback", func() bool { return h.answer() == "1 on cpu: 6" })
	h.await("2", protocol.Failed, "missed the latency budget of 1µs")
}
