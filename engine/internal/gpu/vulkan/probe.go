package vulkan

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"edged/engine/internal/cache"
	"edged/engine/internal/gpu/dispatch"
	"edged/engine/internal/gpu/vk"
)

// Feature bits say what a driver accepts, and not what it does well. So a device is measured when it is first opened.
const (
	// probeLimit is how long after the probe's start it may still begin a compile.
	probeLimit = 5 * time.Second
	// quickCompile is the most that the sample layer may take where each layer is to have a pipeline of its own.
	quickCompile = 500 * time.Millisecond
	// leastMatrixGain is how much faster than plain arithmetic real matrix units are. The weakest claim twice.
	leastMatrixGain = 1.2
	// probeElement is exact in fp16, and its square is too large for it.
	probeElement = 257
)

var errProbeLate = errors.New("the driver compiles too slowly")

// findings are what the probe measured.
type findings struct {
	// Compile is the processor time that the sample layer took to compile.
	Compile time.Duration `json:"compile_ns"`
	// SumsInFP32 and MatrixGain are of the cooperative matrices, if the driver offers any.
	SumsInFP32 bool    `json:"sums_in_fp32"`
	MatrixGain float64 `json:"matrix_gain"`

	err error // that ended the probe early
}

func (f findings) compilesQuickly() bool { return f.Compile > 0 && f.Compile <= quickCompile }

// againstMatrices gives the reason not to use the driver's cooperative matrices, or "".
func (f findings) againstMatrices() string {
	switch {
	case f.err != nil:
		return fmt.Sprintf("they could not be measured: %v", f.err)
	case !f.SumsInFP32:
		return "the driver does not sum them in fp32"
	case f.MatrixGain < leastMatrixGain:
		return fmt.Sprintf("the driver emulates them, at %.2g times the speed of plain arithmetic", f.MatrixGain)
	default:
		return ""
	}
}

// probe decides how the device is used.
func (d *Device) probe() {
	// Software compiles when a kernel first runs, and has no matrix units, so there is nothing to measure.
	if d.isSoftware() {
		d.matrixRefusal = "a software driver only emulates them"
		return
	}
	d.adopt(d.recallOrMeasure())
}

func (d *Device) adopt(found findings) {
	d.found = found
	d.matrixRefusal = found.againstMatrices()
}

func (d *Device) recallOrMeasure() findings {
	var found findings
	file := cache.File{Name: d.cacheName() + ".probe", Version: 1}
	if json.Unmarshal(file.Read(), &found) == nil {
		return found
	}
	found = d.measure(time.Now().Add(probeLimit))
	if found.err == nil {
		content, _ := json.Marshal(found) // it is only finite numbers and a boolean
		file.Write(content)
	}
	return found
}

func (d *Device) measure(deadline time.Time) (found findings) {
	giveUp := func() error {
		if time.Now().After(deadline) {
			return errProbeLate
		}
		return nil
	}
	found.Compile, found.err = d.timeSampleLayer()
	// The first compile of a process also loads the compiler.
	if found.err == nil && !found.compilesQuickly() && giveUp() == nil {
		found.Compile, found.err = d.timeSampleLayer()
	}
	if found.err == nil && d.matrix != nil {
		found.err = d.measureMatrices(&found, giveUp)
	}
	return found
}

// timeSampleLayer counts the thread's own time, so that a busy machine gets the same answer as an idle one.
func (d *Device) timeSampleLayer() (time.Duration, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	s := dispatch.SampleLayer(uint16(rand.Uint32()))
	var compiled vk.Pipeline
	start := threadTime()
	err := observed(s.Shader, func() error { return d.createPipeline(s.Kernel, s.Constants(), &compiled) })
	took := threadTime() - start
	d.api.DestroyPipeline(d.handle, compiled)
	if err != nil {
		return 0, err
	}
	return max(took, time.Microsecond), nil
}

func threadTime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now) // every Linux has this clock
	return time.Duration(now.Nano())
}

func (d *Device) measureMatrices(found *findings, giveUp func() error) error {
	const plain, onMatrices, oneProduct = 0, 1, 2
	target := dispatch.Target{Limits: d.limits(), Half: true, Matrix: d.matrix}
	p, err := d.loadThrough(dispatch.MatrixProbes(target, probeElement), nil, giveUp)
	if err != nil {
		return err
	}
	defer p.Close()
	sums, err := p.sample(oneProduct)
	if err != nil {
		return err
	}
	found.SumsInFP32 = isWholeSum(sums[0], d.matrix.Shape.K)
	if !found.SumsInFP32 {
		return nil
	}
	times, err := p.timeInTurns([]int{plain: 1, onMatrices: 1})
	if err != nil {
		return err
	}
	speed := func(step int) float64 { return p.steps[step].FLOPs / cmp.Or(times[step], 1).Seconds() }
	found.MatrixGain = speed(onMatrices) / speed(plain)
	return nil
}

// isWholeSum allows for matrix units that round their last bits loosely. In fp16 the sum would be infinite, or stuck at 65,504.
func isWholeSum(sum float32, depth int) bool {
	want := float64(depth * probeElement * probeElement)
	return math.Abs(float64(sum)-want) <= 1e-4*want
}
