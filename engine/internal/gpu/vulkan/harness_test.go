package vulkan

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"edged/engine/internal/enginetest"
	"edged/internal/testenv"
)

// With this set, the default driver is taken to have cooperative matrices.
const matrixVariable = "EDGED_TEST_MATRIX"

// onMatrixDevice runs test on the newer lavapipe. That needs libraries of its
// own, so the test is started again in a new process.
func onMatrixDevice(t *testing.T, test func(*Device)) {
	if os.Getenv(matrixVariable) != "" {
		d, _ := openValidated(t, "full")
		if d.matrix == nil {
			t.Fatalf("%s has no cooperative matrices", d.Name())
		}
		d.matrixRefusal = "" // emulated ones test the kernels as well as real ones do
		test(d)
		return
	}
	share := testenv.Tool(t, "vulkan/share/vulkan")
	drivers, _ := filepath.Glob(share + "/icd.d/lvp_icd*.json")
	child := exec.Command(os.Args[0], "-test.v", "-test.run=^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$")
	child.Env = append(os.Environ(), matrixVariable+"=1",
		"VK_DRIVER_FILES="+strings.Join(drivers, ":"), "VK_ICD_FILENAMES="+strings.Join(drivers, ":"),
		"VK_LAYER_PATH="+share+"/explicit_layer.d", "LD_LIBRARY_PATH="+share+"/../../lib")
	out, err := child.CombinedOutput()
	if err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()+" ") {
		t.Fatalf("%v\n%s", err, out)
	}
	if strings.Contains(string(out), "--- SKIP") {
		testenv.Missing(t, "%s", out)
	}
	t.Logf("%s", out)
}

// complaints collects the validation layer's messages.
type complaints struct {
	sync.Mutex
	messages []string
}

func (c *complaints) add(message string) {
	c.Lock()
	defer c.Unlock()
	c.messages = append(c.messages, message)
}

func (c *complaints) take() []string {
	c.Lock()
	defer c.Unlock()
	taken := c.messages
	c.messages = nil
	return taken
}

// openValidated opens the driver with a smaller device's limits. It fails the test if validation
// has anything to say by the time the device is closed, which is when it reports leaked objects.
func openValidated(t *testing.T, limits string) (*Device, *complaints) {
	t.Helper()
	t.Setenv(LimitsVariable, limits)
	t.Setenv("VK_LAYER_SYNCVAL_SHADER_ACCESSES_HEURISTIC", "true") // newer layers otherwise ignore what shaders touch
	heard := &complaints{}
	d, err := Open(heard.add)
	if err != nil {
		testenv.Missing(t, "Vulkan with validation layers is missing ('make tools' installs it): %v", err)
	}
	t.Cleanup(func() {
		d.Close()
		if messages := heard.take(); len(messages) > 0 {
			t.Errorf("validation made %d complaints, first: %s", len(messages), messages[0])
		}
		if left := d.objects.Load(); left != 0 {
			t.Errorf("%d objects are counted as left", left)
		}
	})
	return d, heard
}

func (d *Device) accelerator(half bool) Accelerator {
	target := d.Target(half)
	target.CheckRange = half
	return Accelerator{Device: d, Target: target}
}

// eachDevice runs test as a Pi's GPU in fp32, as an fp16 device without matrices, and in full.
func eachDevice(t *testing.T, test func(t *testing.T, a Accelerator)) {
	for _, limits := range []string{"pi", "fp16"} {
		t.Run(limits, func(t *testing.T) {
			d, _ := openValidated(t, limits)
			test(t, d.accelerator(limits == "fp16"))
		})
	}
	t.Run("full", func(t *testing.T) { onMatrixDevice(t, func(d *Device) { test(t, d.accelerator(true)) }) })
}

// turn numbers eachDevice's devices from 0, so that they can share work out.
func (a Accelerator) turn() int {
	if a.Matrix != nil {
		return 2
	} else if a.Half {
		return 1
	}
	return 0
}

// tolerance is a share of what a whole model may be off by.
func (a Accelerator) tolerance(share float64) enginetest.Tolerance {
	if a.Half {
		return enginetest.RelativeL2(1e-2 * share)
	}
	return enginetest.RelativeL2(1e-4 * share)
}
