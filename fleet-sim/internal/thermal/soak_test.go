//go:build soak

package thermal

import "testing"

func TestSoakTheWholeComparison(t *testing.T) { expectTargets(t, 540, 100, 166) }

func TestSoakTheWholeComparisonOnRandomBoards(t *testing.T) { expectRandomTargets(t, 200, 0.9, 0.75) }

func TestSoakTheWholeComparisonOfPowerBudgets(t *testing.T) { expectBudgets(t, 100) }
