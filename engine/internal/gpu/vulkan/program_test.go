package vulkan

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"edged/engine/internal/enginetest"
	"edged/engine/internal/gpu/dispatch"
	"edged/engine/internal/gpu/vk"
	"edged/engine/internal/plan"
	"edged/engine/internal/tensor"
)

func planOf(t testing.TB, m model, target dispatch.Target) *dispatch.Plan {
	t.Helper()
	g, err := enginetest.Optimized(&m.Graph, m.Feed)
	if err != nil {
		t.Fatal(err)
	}
	return dispatch.Build(g, target)
}

func load(t testing.TB, d *Device, plan *dispatch.Plan) *Program {
	t.Helper()
	p, err := d.load(plan, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p
}

// Silence from the validation layer means something only if it can speak.
func TestValidationNoticesAMissingBarrier(t *testing.T) {
	d, heard := openValidated(t, "pi")
	d.pace.Store(1e12)
	m := enginetest.New(1)
	unordered := planOf(t, m.Output(m.Conv(m.Input(1, 4, 4, 4), 4, 1, nil)), d.Target(false))
	for _, s := range unordered.Steps {
		s.Stage = 0
	}
	if err := load(t, d, unordered).Run(); err != nil {
		t.Fatal(err)
	}
	if messages := heard.take(); !slices.ContainsFunc(messages, func(m string) bool { return strings.Contains(m, "READ_AFTER_WRITE") }) {
		t.Errorf("got %q, want a read-after-write hazard", messages)
	}
}

func TestProgramsShareADevice(t *testing.T) {
	d, _ := openValidated(t, "pi")
	var group sync.WaitGroup
	for _, seed := range []uint64{0, 1, 0, 1} { // pairs, which ask for the same pipelines at once
		group.Go(func() {
			if err := enginetest.RandomNetwork(seed).Check(d.accelerator(false), enginetest.ToleranceFP32); err != nil {
				t.Errorf("seed %d: %v", seed, err)
			}
		})
	}
	group.Wait()
}

func TestATensorBeyondTheDevicesRangeIsRefused(t *testing.T) {
	d, _ := openValidated(t, "pi")
	d.properties.Limits.MaxStorageBufferRange = 1 << 20
	m := enginetest.New(1)
	_, err := d.load(planOf(t, m.Output(m.Op("Relu", nil, m.Input(1<<19))), d.Target(false)), nil)
	if err == nil || !strings.Contains(err.Error(), "a tensor takes 2 MiB") {
		t.Errorf("got %v, want the tensor's size and the limit", err)
	}
}

func TestMemoryTypesForKnownKindsOfDevice(t *testing.T) {
	for name, c := range map[string]struct {
		types []uint32
		want  [dispatch.Heaps]uint32
	}{
		"one uncached type":    {[]uint32{onDevice | mappable}, [...]uint32{0, 0, 0, 0, 0, 0, 0}},
		"cached, not coherent": {[]uint32{onDevice, onDevice | mappable, onDevice | vk.MemoryPropertyHostVisibleBit | cached}, [...]uint32{0, 0, 0, 1, 2, 0, 1}},
		"discrete":             {[]uint32{0, onDevice, mappable, mappable | cached, onDevice | mappable}, [...]uint32{1, 1, 1, 4, 3, 1, 4}},
	} {
		d := Device{physical: &physical{}}
		d.memory.MemoryTypeCount, d.memory.MemoryHeaps[0].Size = uint32(len(c.types)), 1<<30
		for i, flags := range c.types {
			d.memory.MemoryTypes[i].PropertyFlags = flags
		}
		for heap, needs := range heapNeeds {
			if got := d.memoryTypes(vk.MemoryRequirements{Size: 1, MemoryTypeBits: 0xFF}, needs); got[0] != c.want[heap] {
				t.Errorf("%s, heap %d: chose type %d, want %d", name, heap, got[0], c.want[heap])
			}
		}
	}
}

func TestPlansShareWeightsAndRequestsLeaveNoObjects(t *testing.T) {
	d, _ := openValidated(t, "pi")
	m := enginetest.New(1)
	m.Output(m.Dense(m.Input(1, 512), 512))
	runner := plan.Runner{Source: &m.Graph, Accelerator: d.accelerator(false)}
	defer runner.Close()
	requests := func(count int) (objects int64) {
		for i := range count {
			if _, err := runner.Run([]tensor.Tensor{tensor.New(tensor.Float32, tensor.Shape{1 + i%(plan.MaxPlans+2), 512})}); err != nil {
				t.Fatal(err)
			}
			for _, p := range runner.Programs() {
				p.(*Program).schedule.close() // how many submissions there are depends on the clock
			}
		}
		return d.objects.Load()
	}
	if warm, later := requests(20), requests(100); later != warm {
		t.Errorf("%d objects became %d", warm, later)
	}
	if _, gpu := runner.Memory(); runner.Plans() != plan.MaxPlans || gpu < 1<<20 || gpu > 2<<20 {
		t.Errorf("%d plans of 1 MiB of weights take %d bytes", runner.Plans(), gpu)
	}
}
