package vulkan

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"edged/engine/internal/dispatch"
	"edged/engine/internal/enginetest"
	"edged/engine/internal/tensor"
	"edged/engine/internal/vk"
)

func plan(t testing.TB, m model, target dispatch.Target) *dispatch.Plan {
	t.Helper()
	g, err := m.Optimized()
	if err != nil {
		t.Fatal(err)
	}
	p, err := dispatch.Build(g, target)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func load(t testing.TB, d *Device, plan *dispatch.Plan) *Program {
	t.Helper()
	p, err := d.load(plan)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p
}

func runOnce(t *testing.T, d *Device, m model, target dispatch.Target) []float32 {
	t.Helper()
	p := load(t, d, plan(t, m, target))
	copy(p.Inputs()[0], m.Feed[0].Data)
	if err := p.Run(); err != nil {
		t.Fatal(err)
	}
	return tensor.View[float32](p.Outputs()[0])
}

// Silence from the validation layer means something only if it can speak.
func TestValidationNoticesAMissingBarrier(t *testing.T) {
	d, heard := openValidated(t)
	m := enginetest.New(1)
	unordered := plan(t, m.Output(m.Conv(m.Input(1, 4, 4, 4), 4, 1, nil)), dispatch.Target{})
	for _, s := range unordered.Steps {
		s.Stage = 0
	}
	load(t, d, unordered)
	if messages := heard.take(); !slices.ContainsFunc(messages, func(m string) bool { return strings.Contains(m, "READ_AFTER_WRITE") }) {
		t.Errorf("got %q, want a read-after-write hazard", messages)
	}
}

func TestProgramsShareADevice(t *testing.T) {
	d, _ := openValidated(t)
	var group sync.WaitGroup
	for seed := range uint64(4) {
		group.Go(func() {
			if err := enginetest.RandomNetwork(seed).Check(compiler(d, dispatch.Target{}), enginetest.ToleranceFP32); err != nil {
				t.Errorf("seed %d: %v", seed, err)
			}
		})
	}
	group.Wait()
}

func TestATensorBeyondTheDevicesRangeIsRefused(t *testing.T) {
	d, _ := openValidated(t)
	d.properties.Limits.MaxStorageBufferRange = 1 << 20
	m := enginetest.New(1)
	_, err := d.load(plan(t, m.Output(m.Op("Relu", nil, m.Input(1<<19))), dispatch.Target{}))
	if err == nil || !strings.Contains(err.Error(), "a tensor takes 2 MiB") {
		t.Errorf("got %v, want the tensor's size and the limit", err)
	}
}

func TestMemoryTypesForKnownKindsOfDevice(t *testing.T) {
	for name, c := range map[string]struct {
		types []uint32
		want  [dispatch.Heaps]uint32
	}{
		"one uncached type":    {[]uint32{onDevice | mappable}, [...]uint32{0, 0, 0, 0}},
		"cached, not coherent": {[]uint32{onDevice, onDevice | mappable, onDevice | vk.MemoryPropertyHostVisibleBit | cached}, [...]uint32{0, 0, 1, 1}},
		"discrete":             {[]uint32{0, onDevice, mappable, mappable | cached, onDevice | mappable}, [...]uint32{1, 1, 4, 3}},
	} {
		var d Device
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
