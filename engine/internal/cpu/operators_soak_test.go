//go:build soak

package cpu_test

import (
	"fmt"
	"testing"
)

func TestSoakEveryOperatorWithOtherSeeds(t *testing.T) {
	for seed := 1; seed <= 5; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { checkEveryOperator(t, seed) })
	}
}
