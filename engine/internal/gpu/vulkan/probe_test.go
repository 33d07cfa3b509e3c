package vulkan

import (
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/x448/float16"

	"edged/engine/internal/gpu/dispatch"
)

func TestFindingsDecideTheTarget(t *testing.T) {
	const quick, slow = 40 * time.Millisecond, time.Second
	for name, c := range map[string]struct {
		found                findings
		matrices, fixedSizes bool
		says                 string
	}{
		"real units":      {findings{Compile: quick, SumsInFP32: true, MatrixGain: 2}, true, true, "8×8×16, at 2.0 times"},
		"sums in fp16":    {findings{Compile: quick, MatrixGain: 2}, false, true, "does not sum them in fp32"},
		"no faster":       {findings{Compile: quick, SumsInFP32: true, MatrixGain: 0.9}, false, true, "emulates them"},
		"a slow compiler": {findings{Compile: slow, SumsInFP32: true, MatrixGain: 2}, true, false, "8×8×16"},
		"a failed probe":  {findings{err: errProbeLate}, false, false, "compiles too slowly"},
	} {
		d := &Device{physical: &physical{halfArithmetic: true, matrix: &dispatch.MatrixUnits{Shape: dispatch.Dims{M: 8, N: 8, K: 16}}}}
		d.adopt(c.found)
		target, described := d.Target(true), d.Describe()
		if (target.Matrix != nil) != c.matrices || described.UsesMatrices != c.matrices || target.FixedSizes != c.fixedSizes {
			t.Errorf("%s: matrices %v, fixed sizes %v", name, target.Matrix, target.FixedSizes)
		}
		if !strings.Contains(described.Matrices, c.says) {
			t.Errorf("%s: the matrices are described as %q, without %q", name, described.Matrices, c.says)
		}
	}
}

// Intel's driver makes each product's sum in fp16, and only then adds it to the fp32 total.
func TestASumMadeInFP16IsNoticed(t *testing.T) {
	const depth = 16
	var inHalves, inFloats float32
	for range depth {
		inHalves = float16.Fromfloat32(inHalves + probeElement*probeElement).Float32()
		inFloats += probeElement * probeElement
	}
	for _, wrong := range []float32{inHalves, 65504, depth * 65504, 0, float32(math.NaN())} {
		if isWholeSum(wrong, depth) {
			t.Errorf("%v passes for %v", wrong, inFloats)
		}
	}
	if !isWholeSum(inFloats, depth) {
		t.Errorf("%v is turned away", inFloats)
	}
}

func TestTheProbeMeasuresOnceAndWithinItsLimit(t *testing.T) {
	t.Setenv("EDGED_CACHE_DIR", t.TempDir())
	onMatrixDevice(t, func(d *Device) {
		if d.probe(); d.isSoftware() && d.Target(true).Matrix != nil {
			t.Error("software's matrices are used")
		}
		if late := d.measure(time.Now()); !errors.Is(late.err, errProbeLate) || late.Compile <= 0 {
			t.Errorf("past its deadline the probe found %+v", late)
		}

		d.properties.DriverVersion++ // nothing is known of this one yet
		found := d.recallOrMeasure()
		if found.err != nil || !found.SumsInFP32 || found.MatrixGain <= 0 || found.Compile <= 0 {
			t.Fatalf("found %+v", found)
		}
		t.Logf("%s: %+v", d.Name(), found)
		defer ObserveCompiles(func(CompileEvent) { t.Error("it compiled again") })()
		if again := d.recallOrMeasure(); again != found {
			t.Errorf("recalled %+v, after finding %+v", again, found)
		}
	})
}
