package vulkan

import (
	"errors"
	"testing"

	"edged/engine/internal/enginetest"
)

// Of these types, shaders take float32 and uint8. The others must keep every digit, by staying on the CPU.
// A software driver compiles slowly, so the soak test has the other types and regimes.
func TestEveryOperatorOnLargeAndSpecialValues(t *testing.T) {
	checkEveryOperator(t, 0, "--types=float32,uint8,float64,int64", "--regimes=large,special,long")
}

func checkEveryOperator(t *testing.T, seed int, flags ...string) {
	d, _ := openValidated(t, "pi")
	enginetest.EachOperatorCase(t, seed, flags, func(c enginetest.OperatorCase) {
		c, isFair := c.FlushingSubnormals()
		if !isFair {
			return
		}
		// The CPU's test holds the list of refusals, which are the same on every back end.
		if err := c.Check(d.accelerator(false)); err != nil && !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("%s: %v", c.Name, err)
		}
	})
}
