package agent

import (
	"context"
	"log/slog"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"edged/agent/internal/serving"
	"edged/agent/internal/testmodel"
	"edged/agent/internal/worker"
)

// poweredWorker computes on the CPU, and poses as a back end with a speed and an appetite.
type poweredWorker struct {
	worker.Worker
	placement worker.Placement
	took      time.Duration
	draw      func() // sets the battery's gauge
}

func (w poweredWorker) Variants() []worker.Variant {
	variants := w.Worker.Variants()
	variants[0].Entries[0].Placement = w.placement
	return variants
}

func (w poweredWorker) Run(ctx context.Context, call worker.Call) (worker.Result, error) {
	w.draw()
	time.Sleep(w.took)
	result, err := w.Worker.Run(ctx, call)
	result.Placement = w.placement
	return result, err
}

// newLaptop is a device whose GPU is the faster back end, and whose CPU is the cheaper.
func newLaptop(t *testing.T) (_ *device, setBattery func(name, value string)) {
	root := t.TempDir()
	setBattery = func(name, value string) {
		testmodel.Write(t, filepath.Join(root, "sys/class/power_supply/BAT0", name), value)
	}
	drawing := func(watts int) func() {
		return func() { setBattery("power_now", strconv.Itoa(watts*1e6)) }
	}
	setBattery("type", "Battery")
	setBattery("status", "Discharging")
	start := func(ctx context.Context, spec worker.Spec) (worker.Worker, error) {
		onCPU := spec.Backend == worker.CPU
		spec.Backend = worker.CPU
		w, err := worker.InProcess(ctx, spec)
		if onCPU {
			return poweredWorker{w, worker.Placement{Backend: worker.CPU}, 400 * time.Millisecond, drawing(12)}, err
		}
		return poweredWorker{w, worker.Placement{Backend: worker.Vulkan, Timed: true, Choice: "it is faster"}, 200 * time.Millisecond, drawing(20)}, err
	}
	d := &device{Options: Options{SysfsRoot: root + "/sys", StateDir: root, Log: slog.New(slog.DiscardHandler)}}
	d.models = serving.NewRegistry(start, worker.Auto, d.Log, func() {})
	d.heat = newHeat(d)
	d.models.MarkStarted()
	t.Cleanup(d.models.Close)
	source := serving.Source{Dir: testmodel.Release(t, root+"/m", "version = '1'", doubles)}
	if err := d.models.Activate(t.Context(), source, nil); err != nil {
		t.Fatal(err)
	}
	return d, setBattery
}

func TestAnUnpluggedLaptopMovesToTheCheaperBackEndAndBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, setBattery := newLaptop(t)
		ctx, stop := context.WithCancel(t.Context())
		var parts sync.WaitGroup
		defer parts.Wait()
		defer stop()
		parts.Go(func() { d.heat.govern(ctx) })
		parts.Go(func() { d.spareBattery(ctx) })
		askEachSecond := func(times int) serving.Model {
			for range times {
				next := time.Now().Add(time.Second)
				lease, err := d.models.Lease(ctx, "m", "")
				if err != nil {
					t.Fatal(err)
				}
				_, _, err = lease.Infer(ctx, []serving.Tensor{{Name: "x", Tensor: testmodel.Vector(3)}})
				lease.Done()
				if err != nil {
					t.Fatal(err)
				}
				time.Sleep(time.Until(next))
			}
			return d.models.Models()[0]
		}

		if m := askEachSecond(150); m.Backend != worker.CPU || !strings.Contains(m.Ladder[0].BackendReason, "% less than on vulkan") {
			t.Errorf("unplugged, it is %+v", m.Ladder)
		}
		setBattery("status", "Charging")
		if m := askEachSecond(15); m.Backend != worker.Vulkan {
			t.Errorf("plugged in, it is %+v", m.Ladder)
		}
	})
}
