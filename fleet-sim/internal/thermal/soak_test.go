//go:build soak

package thermal

import "testing"

func TestSoakTheWholeComparison(t *testing.T) { expectTargets(t, 540, 100) }
