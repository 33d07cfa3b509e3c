package vulkan

import (
	"cmp"
	"slices"
	"time"

	"edged/engine/internal/gpu/dispatch"
	"edged/engine/internal/gpu/vk"
)

// Timing is how long the GPU took over one step, with nothing running beside it.
type Timing struct {
	*dispatch.Step
	Took time.Duration
}

// Profile times each step by the GPU's own clock, if it has one, on the inputs of the latest Run. It gives the median of several runs.
func (p *Program) Profile() ([]Timing, error) {
	const runs = 9
	timings := make([]Timing, len(p.steps))
	samples := make([][]time.Duration, len(p.steps))
	for run := range runs {
		for i := range samples {
			samples[i] = append(samples[i], 0)
		}
		for _, pieces := range p.cut(cmp.Or(p.schedule.pace, firstPace)) {
			times, err := p.device.time(len(pieces), func(commands vk.CommandBuffer, i int) {
				p.dispatch(commands, p.steps[pieces[i].step], p.pipelines[pieces[i].step], pieces[i])
			})
			if err != nil {
				return nil, err
			}
			for i, took := range times {
				samples[pieces[i].step][run] += took
			}
		}
	}
	for i, s := range p.steps {
		slices.Sort(samples[i])
		timings[i] = Timing{s, samples[i][runs/2]}
	}
	return timings, nil
}

// Peaks are the most that a device was seen to do.
type Peaks struct {
	Dispatch                           time.Duration // of a step that does nothing
	BytesPerSecond, FLOPs, MatrixFLOPs float64
}

// Peaks measures them.
func (a Accelerator) Peaks() (Peaks, error) {
	p, err := a.Device.loadAsIs(dispatch.Probes(a.Target))
	if err != nil {
		return Peaks{}, err
	}
	defer p.Close()
	repeats := make([]int, len(p.steps))
	for i, s := range p.steps {
		repeats[i] = int(min(max(cmp.Or(float64(a.Device.pace.Load()), firstPace)/work(s), 1), 100))
	}
	times, err := p.timeInTurns(repeats)
	if err != nil {
		return Peaks{}, err
	}
	seconds := func(i int) float64 { return max(times[i]-times[0], times[i]/2, 1).Seconds() }
	last := len(times) - 1
	return Peaks{times[0], p.steps[1].Bytes / seconds(1), p.steps[2].FLOPs / seconds(2), p.steps[last].FLOPs / seconds(last)}, nil
}

// Arena returns the size of the working memory, and the least that it could be.
func (p *Program) Arena() (size, peakLive int) {
	return p.heaps[dispatch.Scratch].size, p.peakLiveBytes
}
