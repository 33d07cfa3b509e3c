//go:build soak

package thermal

import "testing"

func TestSoakTheWholeComparison(t *testing.T) { expectTargets(t, 324, 100, leastOfOracle) }
